import numpy as np

import separatrix as sx

swept = sx.solve_ivp(
    lambda t, y, rate: -rate * y, (0, 1), [1], args=(np.linspace(0, 1, 1000),), rtol=1e-9, atol=0
)
print(f"{swept.y[0, -1, -1]:.6f}")
