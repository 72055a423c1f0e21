"""with_jax.py UNROLL: JAX's compiled loop round a hand-written step, and diffrax for the adaptive problem.

It answers study.py as worker.hpp does. The lattice is given as a stencil, which suits JAX best.
"""

import functools
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_enable_x64", True)

H = 0.01
OUTER_DRIFTS = (0.40518861839525227722, -0.28714404081652408900)
OUTER_KICKS = (-3 / 73, 17 / 59)
DRIFTS = (*OUTER_DRIFTS, *[0.5 - sum(OUTER_DRIFTS)] * 2, *OUTER_DRIFTS[::-1])
KICKS = (*OUTER_KICKS, 1 - 2 * sum(OUTER_KICKS), *OUTER_KICKS[::-1])
Fields = tuple[jax.Array, ...]


def uniform(first: int, count: int) -> Any:
    z = np.arange(first + 1, first + count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        z = (z ^ z >> np.uint64(shift)) * np.uint64(factor)
    return jnp.asarray(((z ^ z >> np.uint64(31)) >> np.uint64(11)) * 2.0**-53)


def lorenz(state: Fields, r: jax.Array) -> Fields:
    x, y, z = state
    return 10 * (y - x), r * x - y - x * z, x * y - 8 / 3 * z


def chain(state: Fields, omega: jax.Array) -> Fields:
    bonds = jnp.sin(jnp.diff(state[0]))
    return (omega + jnp.pad(bonds, (0, 1)) + jnp.pad(bonds, (1, 0)),)


def rk4(system: Callable[[Fields, jax.Array], Fields], x: Fields, given: jax.Array) -> Fields:
    slopes = [system(x, given)]
    for length in H / 2, H / 2, H:
        slopes.append(system(tuple(a + length * k for a, k in zip(x, slopes[-1], strict=True)), given))
    return tuple(a + H / 6 * (k + 2 * m + 2 * n + o) for a, k, m, n, o in zip(x, *slopes, strict=True))


def lattice_step(state: Fields, diagonal: jax.Array) -> Fields:
    (q, p), side = state, math.isqrt(len(diagonal))
    for drift, kick in zip(DRIFTS, KICKS, strict=False):
        q += H * drift * p
        near = sum(jnp.roll(q, distance) for distance in (1, -1, side, -side))
        p += H * kick * (diagonal * q + 0.1 * near - 0.01 * q**3)
    return q + H * DRIFTS[-1] * p, p


@functools.partial(jax.jit, static_argnums=(0, 1))
def take_steps(step: Callable[..., Fields], count: int, start: Fields, given: jax.Array) -> jax.Array:
    return jax.lax.fori_loop(0, count, lambda _, x: step(x, given), start, unroll=int(sys.argv[1]))[0]


def adaptive(size: int) -> Callable[[float], jax.Array]:
    import diffrax

    def one(r: jax.Array, tolerance: float) -> jax.Array:
        term = diffrax.ODETerm(lambda _, y, r: lorenz(y, r))
        control = diffrax.PIDController(rtol=tolerance, atol=tolerance)
        return diffrax.diffeqsolve(
            term, diffrax.Dopri5(), 0, 1, 1e-3, (1.0, 0.0, 0.0), r, stepsize_controller=control
        ).ys[0][0]

    return functools.partial(jax.jit(jax.vmap(one, (0, None))), jnp.linspace(0, 21, size))


def set_up(system: str, size: int) -> Callable[[float], jax.Array]:
    if system == "adaptive":
        return adaptive(size)
    if system == "lorenz":
        step, start, given = (
            functools.partial(rk4, lorenz),
            (jnp.full(size, 10.0),) * 3,
            jnp.linspace(0.1, 50, size),
        )
    elif system == "chain":
        step, start = functools.partial(rk4, chain), (2 * math.pi * uniform(0, size),)
        given = 6.0 * (size - jnp.arange(size)) / size**2
    else:
        step, start, given = (
            lattice_step,
            (uniform(0, size) - 0.5, jnp.zeros(size)),
            -uniform(size, size) - 0.4,
        )
    jax.block_until_ready((start, given))
    return lambda steps: take_steps(step, int(steps), start, given)


def main() -> None:
    solver_of = functools.lru_cache(1)(set_up)
    for line in sys.stdin:
        system, size, effort, runs, *file = line.strip().split(maxsplit=4)
        solve, times = solver_of(system, int(size)), []
        for _ in range(int(runs)):
            start = time.perf_counter()
            result = solve(float(effort)).block_until_ready()
            times.append(time.perf_counter() - start)
        if file:
            np.asarray(result).tofile(file[0])
        print(*times, flush=True)


if __name__ == "__main__":
    main()
