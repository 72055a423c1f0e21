"""Stencils that are written with slices, pads, tables and reductions: their values, and their bits."""

import numpy as np
import pytest

import separatrix as sx

RANDOM = np.random.default_rng(0)
GRID = RANDOM.random((37, 43))
MASK = RANDOM.random(GRID.shape) > 0.2
COLUMN = RANDOM.random((len(GRID), 1))
FACES = RANDOM.random(GRID.size - 1)
TIMES = np.sort(RANDOM.random(20))
SAMPLES = RANDOM.random(20)


def laplacian(u):
    return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u


def inner_laplacian(p):
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * p[1:-1, 1:-1]


def assigned_slices(t, u):
    rate = np.zeros_like(u)
    rate[1:-1, 1:-1] = inner_laplacian(u)
    rate[20:25, 18:] += COLUMN[:5] * np.sin(t)
    rate[9, 30] += np.interp(t, TIMES, SAMPLES)
    return np.where(MASK, rate, np.interp(u, TIMES, SAMPLES))


def wide_pads(t, u):
    p = np.pad(np.pad(u, ((2, 2), (0, 0)), "reflect"), ((0, 0), (2, 2)), "symmetric")
    return p[:-4, 2:-2] + p[4:, 2:-2] + p[2:-2, :-4] + p[2:-2, 4:] - 4 * u


def narrow_pads(t, u):
    wrapped, clamped, zeros = (inner_laplacian(np.pad(u, 1, mode)) for mode in ("wrap", "edge", "constant"))
    return 0.5 * wrapped + 0.25 * clamped + zeros


def ghost_cells(t, u):
    u = u.copy()
    u[0], u[-1] = u[1], u[-2]
    u[:, 0], u[:, -1] = 1, t
    return laplacian(u)


def no_neighbours(t, u):
    rate = -u
    rate[:3] = 0
    rate[:, -2:] = t
    return rate


def fluxes(t, u):
    rate = np.diff(FACES * np.diff(u) / (1 + u[1:] ** 2), prepend=0, append=np.cos(t))
    rate[0] += u[-1] - u[1]
    return rate


def distant_reads(t, u):
    return np.gradient(u, axis=0) + u[::-1] - u[5, 7] + np.roll(u[1:], 1, 0).mean(axis=0)


def stacked_fields(t, y):
    u, v = y
    return np.stack([v, laplacian(u)]) - 0.1 * np.roll(y, 1, axis=2)


def flattened_fields(t, y):
    u, v = (half.reshape(GRID.shape) for half in (y[: GRID.size], y[GRID.size :]))
    return np.concatenate([v.ravel(), inner_laplacian(np.pad(u, 1)).ravel()])


def fastest_wave(t, u):
    flux = u * u / (2 + np.cos(u)) + np.abs(u).max() * (np.roll(u, 1) - u)
    return np.roll(flux, -1) - flux - u[7]


PAIR = np.stack([GRID, GRID**2])
STARTS = {
    fluxes: GRID.ravel(),
    stacked_fields: PAIR,
    flattened_fields: PAIR.ravel(),
    fastest_wave: RANDOM.random(1 << 15),
}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("system", "device", "method"),
    [
        (assigned_slices, "cpu", "euler"),
        (flattened_fields, "cpu", "midpoint"),
        (fluxes, "reference,reference", "midpoint"),
        *(
            slow(system, device, "midpoint")
            for system in (assigned_slices, wide_pads, narrow_pads, ghost_cells, no_neighbours, distant_reads)
            for device in ("cpu", "cpu,cpu")
        ),
        slow(fluxes, "cpu", "midpoint"),
        slow(fastest_wave, "cpu", "euler"),
        slow(fastest_wave, "cpu,cpu", "euler"),
        slow(stacked_fields, "cpu", "midpoint"),
    ],
)
def test_gives_numpys_values_and_the_interpreters_bits(system, device, method):
    start = STARTS.get(system, GRID)
    step = 0.125
    expected = start
    for t in step * np.arange(5):
        slope = system(t, expected)
        if method == "midpoint":
            slope = system(t + step / 2, expected + step / 2 * slope)
        expected = expected + step * slope

    found, interpreted = (
        sx.solve(system, (0, 5 * step), start, method=method, dt=step, device=where).y.numpy()
        for where in (device, "reference")
    )
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-11)
    assert found.tobytes() == interpreted.tobytes()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["dopri5", "rkc"])
def test_adaptive_methods_take_a_flattened_state_apart(method):
    found, interpreted = (
        sx.solve(flattened_fields, (0, 0.2), PAIR.ravel(), method=method, rtol=1e-2, device=where)
        for where in ("cpu", "reference")
    )
    assert found.steps == interpreted.steps > 1
    assert found.y.numpy().tobytes() == interpreted.y.numpy().tobytes()


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric", "wrap"])
def test_pads_of_arrays_are_numpys(mode):
    x = GRID[:3, :4]
    for widths in (1, ((2, 0), (0, 3)), ((0, 1), (3, 2)), 5):
        padded = np.pad(sx.array(x, device="reference"), widths, mode)
        np.testing.assert_array_equal(padded.numpy(), np.pad(x, widths, mode))


def test_a_reduction_may_keep_its_axes():
    start = np.random.default_rng(0).random((200, 200))

    def rates(t, u):
        return np.roll(u, 1, 0) - u.mean(keepdims=True)

    end = sx.solve(rates, (0, 1), start, method="euler", dt=1, device="cpu").y
    np.testing.assert_allclose(end.numpy(), start + rates(0, start), atol=1e-14)


STRETCHED = np.cumsum(RANDOM.uniform(0.5, 1.5, 5000))
UNEVEN_STENCILS = {
    "first-order ends": lambda u: np.gradient(u, STRETCHED[: u.shape[1]], axis=1),
    "second-order ends": lambda u: np.gradient(u, STRETCHED[: len(u)], axis=0, edge_order=2),
    "odd reflection": lambda u: inner_laplacian(np.pad(u, 1, "reflect", reflect_type="odd")),
    "odd symmetry": lambda u: np.pad(u, ((0, 0), (2, 0)), "symmetric", reflect_type="odd")[:, :-2],
}


@pytest.mark.parametrize("name", UNEVEN_STENCILS)
def test_stretched_grids_and_extrapolated_ghost_cells_mean_what_they_do_in_numpy(name):
    stencil = UNEVEN_STENCILS[name]
    start = np.random.default_rng(0).random((4, 5000))
    end = sx.solve(lambda t, u: stencil(u), (0, 1), start, method="euler", dt=1, device="cpu").y
    np.testing.assert_allclose(end.numpy(), start + stencil(start), atol=1e-13)
