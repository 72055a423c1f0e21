"""Gray-Scott and 3-D heat by RK4 in JAX's jitted loop.

Prints the seconds for a step and the final sum of squares of each: the arguments of compare_stencils_gpu.
"""

import statistics
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)

STEPS = 200
Fields = tuple[jax.Array, ...]
System = Callable[[Fields], Fields]


def laplacian(u: jax.Array) -> jax.Array:
    return sum(jnp.roll(u, distance, axis) for axis in range(u.ndim) for distance in (1, -1)) - 2 * u.ndim * u


def gray_scott(x: Fields) -> Fields:
    u, v = x
    return 0.16 * laplacian(u) - u * v * v + 0.035 * (1 - u), 0.08 * laplacian(v) + u * v * v - 0.095 * v


def heat(x: Fields) -> Fields:
    return (laplacian(x[0]),)


def rk4(system: System, x: Fields, dt: float) -> Fields:
    def along(slope: Fields, length: float) -> Fields:
        return tuple(field + length * rate for field, rate in zip(x, slope, strict=True))

    k1 = system(x)
    k2 = system(along(k1, dt / 2))
    k3 = system(along(k2, dt / 2))
    k4 = system(along(k3, dt))
    return along(tuple(a + 2 * b + 2 * c + d for a, b, c, d in zip(k1, k2, k3, k4, strict=True)), dt / 6)


def ripples(side: int, rank: int) -> jax.Array:
    return (jnp.arange(side**rank) % 1009 / 1009).reshape((side,) * rank)


def measure(system: System, start: Fields) -> None:
    solve = jax.jit(lambda x: jax.lax.fori_loop(0, STEPS, lambda _, y: rk4(system, y, 0.1), x))
    end = jax.block_until_ready(solve(start))
    times = []
    for _ in range(3):
        began = time.perf_counter()
        jax.block_until_ready(solve(start))
        times.append(time.perf_counter() - began)
    print(statistics.median(times) / STEPS, float(jnp.sum(end[0] ** 2)))


if __name__ == "__main__":
    measure(gray_scott, (ripples(2048, 2), ripples(2048, 2) / 4))
    measure(heat, (ripples(256, 3),))
