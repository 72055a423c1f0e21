"""Sweeps of networks, against SciPy, NumPy and closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

sx = pytest.importorskip("separatrix")
integrate = pytest.importorskip("scipy.integrate")
sparse = pytest.importorskip("scipy.sparse")

N = 35
RANDOM = np.random.default_rng(3)
FULL = RANDOM.normal(size=(N, N)) / N
# Its rows have very different degrees, and one has no edge.
SPARSE = 3 * FULL * (RANDOM.random((N, N)) < np.linspace(0, 0.9, N)[:, None])
LENGTHS = RANDOM.uniform(0, 2, (N, N))
START = RANDOM.random(N)
GAINS = np.array([0.5, 2.0])


def by_scipy(function, end, start, gains):
    options = {"rtol": 1e-11, "atol": 1e-12}
    return np.transpose(
        [integrate.solve_ivp(function, (0, end), start, args=(g,), **options).y[:, -1] for g in gains]
    )


def assign_then_sum(y, g):
    pairs = FULL * np.cos(y - g * y[:, None])
    pairs[0] = 1
    return pairs.sum(1)


def change_an_operand(y, g):
    copy = g * y
    pairs = FULL * copy
    copy[:] = 0
    return pairs.max(1) + (FULL * y).sum(1)


def scale_in_place(y, g):
    pairs = np.exp(1j * (y - y[:, None]))
    earlier = pairs.real + 0
    pairs *= FULL
    if y[0] > 0.05 * g:
        pairs.real *= 3
    return (pairs.real + pairs.imag - earlier / N).sum(1)


COUPLINGS = {
    "product": lambda y, g: g * (FULL @ y),
    "scaled matrix": lambda y, g: (g * FULL) @ np.tanh(y),
    "transposed": lambda y, g: g * (y @ FULL),
    "two layers": lambda y, g: FULL @ np.tanh(g * (FULL @ y)),
    "kuramoto": lambda y, g: g * (SPARSE * np.sin(y - y[:, None] - LENGTHS)).sum(1),
    "sparse pairs": lambda y, g: g * sparse.csr_array(SPARSE).multiply(np.sin(y - y[:, None])).sum(1),
    "by columns": lambda y, g: np.sum(SPARSE * np.tanh(g * np.subtract.outer(y, y)), axis=0),
    "mean field": lambda y, g: np.sin(y[None, :] - g * y[:, None]).mean(1) + y.mean(),
    "masked": lambda y, g: np.where(SPARSE > 0, np.exp(-g * (y - y[:, None]) ** 2), 0).sum(1) / N,
    "einsum": lambda y, g: np.einsum("ij,ij->i", FULL, np.sin(y - g * y[:, None])),
    "energy": lambda y, g: g * (FULL * np.cos(y - y[:, None])).sum() * y,
    "phasors": lambda y, g: g * (SPARSE * np.exp(1j * (y - y[:, None]) - LENGTHS)).sum(1).imag,
    "complex weights": lambda y, g: np.abs(((FULL + 1j * SPARSE) * (y + 1j * g * y[:, None])).sum(0)),
    "complex elements": lambda y, g: (1j * g * (y - y[:, None]) + 2)[3].real * y,
    "in place": scale_in_place,
    "assigned": assign_then_sum,
    "changed operand": change_an_operand,
}


@pytest.mark.parametrize("name", COUPLINGS)
def test_a_coupling_means_what_it_does_in_numpy(name):
    def rates(t, y, g):
        return COUPLINGS[name](y, g) - y

    result = sx.solve_ensemble(rates, (0, 0.5), START, args=[GAINS], method="euler", dt=0.5)
    assert_allclose(result.y.T, [START + 0.5 * rates(0, START, g) for g in GAINS], atol=1e-14)


def test_adaptive_steps_saves_observables_and_events_agree_with_scipy(device):
    def rates(t, y, g):
        v, w = y[:N], y[N:]
        return np.concatenate([v - v**3 / 3 - w + 0.5 + g * (FULL @ v), 0.08 * (v + 0.7 - 0.8 * w)])

    def crossing(t, y, g):
        return y[:N].mean() - 0.8

    start, gains = np.r_[START, START[::-1]], np.linspace(0, 2, 11)
    options = {
        "save_at": [1.5],
        "observe": {"top": sx.observe.max(3)},
        "events": [sx.Event(crossing, record=1)],
    }
    result = sx.solve_ensemble(rates, (0, 8), start, args=[gains], rtol=1e-9, device=device, **options)
    for member in 1, 10:
        exact = integrate.solve_ivp(
            rates,
            (0, 8),
            start,
            args=(gains[member],),
            rtol=1e-11,
            atol=1e-12,
            events=crossing,
            dense_output=True,
        )
        assert_allclose(result.y[:, member], exact.y[:, -1], atol=1e-7)
        assert_allclose(result.saved[:, member, 0], exact.sol(1.5), atol=1e-7)
        assert_allclose(
            result.observed["top"][member], exact.sol(np.linspace(0, 8, 4001))[3].max(), atol=1e-6
        )
        assert_allclose(result.events[0].t[member, 0], exact.t_events[0][0], atol=1e-7)


@pytest.mark.slow
def test_a_thousand_nodes_need_no_term_for_each_edge(device):
    nodes = 1000
    random = np.random.default_rng(0)
    full, start = random.normal(size=(nodes, nodes)) / nodes, random.random(nodes)
    few = sparse.random(nodes, nodes, 0.01, random_state=0, format="csr")

    def rates(t, y, g):
        return g * (full @ y) - few @ np.sin(y) + (full * np.sin(y - y[:, None])).sum(1)

    result = sx.solve_ensemble(rates, (0, 1), start, args=[GAINS], method="euler", dt=1, device=device)
    assert_allclose(result.y.T, [start + rates(0, start, g) for g in GAINS], atol=1e-13)
    with pytest.raises(
        sx.InputError, match="the method bdf needs a term for each edge.* there are 2010000 edges"
    ):
        sx.solve_ensemble(rates, (0, 1), start, args=[GAINS], method="bdf")


@pytest.mark.slow
@pytest.mark.parametrize("method", ["rosenbrock", "rkc", "adams", "bulirsch-stoer", "ssprk3"])
def test_every_kind_of_method_solves_a_network(device, method):
    def rates(t, y, g):
        return g * (FULL @ np.tanh(y)) - y

    result = sx.solve_ensemble(
        rates, (0, 1), START, args=[GAINS], method=method, dt=0.01, rtol=1e-8, device=device
    )
    assert_allclose(result.y, by_scipy(rates, 1, START, GAINS), atol=1e-5)


def test_a_network_has_sensitivities():
    def rates(t, y, g):
        return g * (FULL @ y)

    result = sx.solve_ensemble(rates, (0, 1), START, args=[0.5], method="euler", dt=1, sensitivities=["g"])
    assert_allclose(result.sensitivities["g"], FULL @ START, atol=1e-14)


def test_sums_see_non_negative_states_as_the_rates_do():
    start = START - 0.2
    result = sx.solve_ensemble(
        lambda t, y: 1 + FULL @ y, (0, 1), start, method="euler", dt=1, non_negative=True
    )
    assert_allclose(result.y, np.maximum(start, 0) + 1 + FULL @ np.maximum(start, 0), atol=1e-14)


def growing_mode(t, y, speed):
    """Each node's solution is START * exp(0.3 t), if that is its history too."""
    arriving = (SPARSE * np.exp(-0.3 * LENGTHS / speed)) @ START
    return (0.3 - arriving / START) * y + (SPARSE * sx.delay(y, LENGTHS / speed)).sum(1)


@pytest.mark.parametrize("method", ["stochastic-heun", pytest.param("rk4", marks=pytest.mark.slow)])
def test_delays_are_of_second_order_whether_longer_or_shorter_than_a_step(device, method):
    def errors(dt):
        result = sx.solve_ensemble(
            growing_mode, (0, 2.01), START, args=[np.array([0.7, 3, 100, np.inf, 10])], method=method, dt=dt,
            history=lambda t, speed: START * np.exp(0.3 * t), device=device,
        )  # fmt: skip
        return np.abs(result.y.T - START * np.exp(0.3 * 2.01)).max(1)

    for dt in 0.04, 0.005:
        assert (errors(dt) < 0.25 * dt**2).all()


def test_eulers_method_with_whole_lags_is_the_plain_recurrence():
    lags = RANDOM.integers(0, 5, (N, N))
    states = [START] * 5
    for _ in range(7):
        past = np.array(states)[-1 - lags, np.arange(N)]
        states.append(states[-1] + 0.25 * (SPARSE * np.sin(past - states[-1][:, None])).sum(1))

    def rates(t, y):
        return (SPARSE * np.sin(sx.delay(y, 0.25 * lags) - y[:, None])).sum(1)

    assert_allclose(
        sx.solve_ensemble(rates, (0, 1.75), START, method="euler", dt=0.25).y, states[-1], atol=1e-14
    )


def delayed(t, y, speed):
    return (SPARSE * sx.delay(y, LENGTHS / speed)).sum(1)


def test_a_member_with_bad_lags_fails_alone():
    options = {"method": "euler", "dt": 0.5}
    result = sx.solve_ensemble(delayed, (0, 1), START, args=[np.array([-1, 1, np.nan, 0, 1e-12])], **options)
    assert result.status.tolist() == ["bad_lag", "ok", "bad_lag", "history_full", "history_full"]
    assert_array_equal(result.y[:, 1], sx.solve_ensemble(delayed, (0, 1), START, args=[1.0], **options).y)
    short = sx.solve_ensemble(delayed, (0, 1), START, args=[np.array([0.1, 1])], history_size=16, **options)
    assert short.status.tolist() == ["history_full", "ok"]


def test_an_adaptive_method_is_refused_many_delays():
    weights = np.ones((200, 200))
    with pytest.raises(sx.InputError, match="dopri5 with delays, unlike euler, rk4 or stochastic-heun"):
        sx.solve_ensemble(lambda t, y: (weights * sx.delay(y, weights)).sum(1), (0, 1), np.ones(200))


def test_a_noisy_linear_network_has_the_covariance_of_lyapunovs_equation(device):
    linalg = pytest.importorskip("scipy.linalg")

    def rates(t, y, path):
        return 4 * (FULL @ y) - y + 0.5 * sx.white_noise(range(N))

    paths = np.zeros(4000)
    result = sx.solve_ensemble(
        rates, (0, 12), 0 * START, args=[paths], method="stochastic-heun", dt=0.2, device=device
    )
    exact = linalg.solve_continuous_lyapunov(4 * FULL - np.eye(N), -0.25 * np.eye(N))
    # With this step, Euler-Maruyama's variances are a tenth too large.
    assert_allclose(np.trace(np.cov(result.y)), np.trace(exact), rtol=0.025)
    assert_allclose(np.cov(result.y), exact, atol=0.1 * exact.max())


def test_stochastic_heun_keeps_itos_mean(device):
    paths = np.zeros(40000)
    options = {"method": "stochastic-heun", "dt": 0.02, "device": device}
    result = sx.solve_ensemble(
        lambda t, y, path: y * (0.6 * sx.white_noise() - 1), (0, 1), [1], args=[paths], **options
    )
    # Stratonovich's would be a fifth larger.
    assert_allclose(result.y.mean(), np.exp(-1), rtol=0.015)


def test_a_study_in_chunks_gives_the_bits_of_one_solve():
    options = {"method": "stochastic-heun", "dt": 0.5}
    study = sx.solve_ensemble(delayed, (0, 1), START, args=[1.0], sweep={"speed": (1, 3, 3)}, **options)
    assert_array_equal(
        study.y, sx.solve_ensemble(delayed, (0, 1), START, args=[np.array([1.0, 2, 3])], **options).y
    )


def test_a_lattice_that_is_rolled_into_loops_keeps_its_meaning():
    gains = RANDOM.random((9, 9))

    def rates(t, y, g):
        u = y[:81].reshape(9, 9)
        lattice = gains * np.roll(u, 1, 0) * sx.shift(u, -2, 1, "periodic") - g * u * y[81] + np.cos(t)
        return np.append(lattice.ravel(), u.sum())

    start = RANDOM.random(82)
    result = sx.solve_ensemble(rates, (0, 1), start, args=[GAINS], method="euler", dt=1)
    assert_allclose(result.y.T, [start + rates(0, start, g) for g in GAINS], atol=1e-13)


def test_a_condition_on_each_edge_stays_a_loop_in_single_precision():
    # With a term for each edge, this would be over the limit on operations.
    weights, start = np.random.default_rng(0).random((200, 200)), np.arange(200) / 256

    def rates(t, y):
        return (weights * (y > y[:, None])).sum(1)

    result = sx.solve_ensemble(rates, (0, 1), start, method="euler", dt=1, dtype=np.float32)
    assert_allclose(result.y, start + rates(0, start), rtol=1e-5)


def test_a_complex_sum_needs_no_term_for_each_edge():
    nodes = 400
    weights = np.random.default_rng(0).random((nodes, nodes)) / nodes
    start = np.linspace(0, 3, nodes)

    def rates(t, y, g):
        pairs = np.exp(1j * (y - y[:, None]))
        pairs *= weights
        return g * pairs.sum(1).imag

    end = sx.solve_ensemble(rates, (0, 1), start, args=(GAINS,), method="euler", dt=1, device="cpu").y
    assert_allclose(np.transpose(end), [start + rates(0, start, g) for g in GAINS], rtol=1e-12)


def test_a_product_may_read_interleaved_states(device):
    start = START + 1j * START[::-1]

    def rates(t, z, g):
        return (1j - abs(z) ** 2) * z + g * (FULL @ z)

    end = sx.solve_ensemble(rates, (0, 1), start, args=(GAINS,), method="euler", dt=1, device=device).y
    assert_allclose(np.transpose(end), [start + rates(0, start, g) for g in GAINS], rtol=1e-12)
