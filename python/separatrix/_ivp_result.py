"""What solve_ivp gives back."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _tables
from ._sweep import Sweep

OK, STOPPED = _core.statuses.index("ok"), _core.statuses.index("stopped")

_MESSAGES = {
    "ok": "The solver reached the end of the interval.",
    "stopped": "A terminal event occurred.",
    "non_finite": "The solution blew up, or left a function's domain.",
    "step_too_small": "The step became too small; the solution may be singular there.",
    "too_many_steps": "The solver took too many steps; raise max_steps, or loosen the tolerances.",
    "stiff": "The equations are stiff; try method='Radau'.",
    "cancelled": "The progress function cancelled the solve.",
}


def _message_for(code: int) -> str:
    return _MESSAGES.get(_core.statuses[code], f"The solver failed: {_core.statuses[code]}.")


class DenseOutput:
    """The solution at any times within the interval. Each call solves again, so ask for many at once."""

    def __init__(self, at: Callable[[list[float]], NDArray[Any]], first: float, last: float) -> None:
        self._at = at
        self._is_rising = first <= last
        self.t_min, self.t_max = min(first, last), max(first, last)

    def __call__(self, t: ArrayLike) -> NDArray[Any]:
        times = np.asarray(t, float)
        if times.ndim > 1 or not np.all((times >= self.t_min) & (times <= self.t_max)):
            raise _core.InputError(f"the times must be a number or a list, from {self.t_min} to {self.t_max}")
        distinct, places = np.unique(times.reshape(-1), return_inverse=True)
        step = 1 if self._is_rising else -1
        values = self._at(distinct[::step].tolist())[..., ::step][..., places]
        return values if times.ndim else values[..., 0]


class OdeResult(dict[str, Any], _tables.Tabular):
    """SciPy's fields, as attributes and as keys. In a sweep, the members' axes follow that of the states."""

    __module__ = "separatrix"

    t: NDArray[Any]
    y: NDArray[Any]
    sol: DenseOutput | None
    t_events: list[NDArray[Any]] | None
    y_events: list[NDArray[Any]] | None
    nfev: Any
    njev: Any
    nlu: Any
    status: Any
    message: str
    success: bool
    _sweep: Sweep

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def _conclude(self, codes: Any, attempts: Any, method: str) -> None:
        _, is_implicit, stages = _core.describe_method(method)
        self.update(nfev=1 + stages * attempts, njev=is_implicit * attempts, nlu=is_implicit * attempts)
        if isinstance(codes, int):
            status = 0 if codes == OK else 1 if codes == STOPPED else -1
            self.update(status=status, message=_message_for(codes), success=status >= 0)
            return
        statuses = np.select([codes == OK, codes == STOPPED], [0, 1], -1)
        counts = zip(*np.unique(codes, return_counts=True), strict=True)
        message = " ".join(f"{count} of {codes.size}: {_message_for(code)}" for code, count in counts)
        self.update(status=statuses, message=message, success=bool((statuses >= 0).all()))

    def _table(self) -> _tables.Table:
        table = _tables.Table(self._sweep, self.y.shape[1:-1])
        table.axes = {"t": self.t}
        for i, values in enumerate(self.y):
            table.add(f"y{i}", values, "t")
        table.add("status", np.asarray(self.status))
        return table

    def __repr__(self) -> str:
        with np.printoptions(threshold=6, edgeitems=2, precision=4):
            return "\n".join(
                f"{name:>9}: " + str(x).replace("\n", "\n" + " " * 11) for name, x in self.items()
            )
