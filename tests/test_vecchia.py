"""The nearest-neighbour solver against the dense one."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from sipreg import SIPRegressor, progress
from sipreg.covariances import Matern, PowerLaw
from sipreg.covariances.power import BentPowerLaw
from sipreg.data import Observations, Query, Sites
from sipreg.data.observations import Repeats
from sipreg.errors import BreakdownError
from sipreg.solvers import DenseSolver
from sipreg.solvers.vecchia import VecchiaSolver, passes
from sipreg.solvers.vecchia.neighbours import earlier_neighbours
from sipreg.solvers.vecchia.ordering import coarse_to_fine

LENGTHS = np.array([0.3, 0.5])
ROTATION = np.array([[0.8, -0.6], [0.6, 0.8]])
COVARIANCES = [
    PowerLaw(0.5),
    PowerLaw(1.0),
    PowerLaw(1.5, LENGTHS, ROTATION),
    PowerLaw(2.5),
    BentPowerLaw(0.9, 0.2, 0.1),
    Matern(1.5, LENGTHS),
    Matern(2.5, LENGTHS, level_variance=2.0),
    Matern(0.8, LENGTHS, level_variance=0.0),
]


def uniform(random, size, features=2):
    return random.uniform(-0.5, 0.5, (size, features))


def clusters(random, size):
    labels = random.integers(0, 12, size)
    spreads = np.geomspace(0.001, 0.05, 12)[labels, None]
    return uniform(random, 12)[labels] + spreads * random.standard_normal((size, 2))


def tracks(random, size):
    """Straight, and with a few strays beside them."""
    points = np.column_stack(
        [random.uniform(-0.5, 0.5, size), random.choice(np.linspace(-0.5, 0.5, 7), size)]
    )
    points[:10, 1] += 1e-4
    return points


def grid(random, size):
    axis = np.linspace(-0.5, 0.5, int(np.sqrt(size)))
    return np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)


def near_ties(random, size):
    points = uniform(random, size // 2)
    gaps = 10 ** random.uniform(-10, -4, (len(points), 1))
    return np.vstack([points, points + gaps * random.standard_normal(points.shape)])


def holes(random, size):
    points = uniform(random, 2 * size)
    return points[cdist(points, [[-0.2, 0.1], [0.25, -0.2]]).min(axis=1) > 0.2][:size]


def truth(points):
    return np.sin(6 * points[:, 0]) * np.cos(4 * points[:, -1]) + points.sum(axis=1)


def observe(points, random, std=0.1, noise=None):
    noise = np.ones(len(points)) if noise is None else noise
    values = truth(points) + std * np.sqrt(noise) * random.standard_normal(len(points))
    return Observations(Sites(points), values, noise, Repeats.none(len(points)))


def compare(covariance, observations, ratio, query):
    """The errors of the means in standard deviations, the ratios of those, and the error in log likelihood."""
    ratios = np.array([ratio])
    dense, solver = DenseSolver(covariance, observations), VecchiaSolver(covariance, observations)
    exact, (log_det, quadratic) = dense.evidence(ratios), solver.terms(ratios)
    exact_means, exact_variances = dense.condition(ratios).moments(query)
    means, variances = solver.condition(ratios).moments(query)
    errors = (means - exact_means) / np.sqrt(exact_variances * exact.quadratic / dense.dof)
    deviance = log_det - exact.log_det + dense.dof * np.log(quadratic / exact.quadratic)
    return np.sqrt(np.mean(errors**2)), np.sqrt(variances / exact_variances)[0], abs(deviance[0]) / 2


@pytest.mark.parametrize("covariance", COVARIANCES, ids=lambda c: f"{type(c).__name__}-{c.smoothness}")
@pytest.mark.parametrize("on_a_line", [False, True])
def test_all_neighbours_give_the_dense_solution(covariance, on_a_line):
    random = np.random.default_rng(0)
    points, asked = uniform(random, 50), uniform(random, 9)
    if on_a_line:
        points[:, 1], asked[:5, 1] = 0.3 * points[:, 0] + 0.1, 0.3 * asked[:5, 0] + 0.1
    observations, ratios = observe(points, random, noise=random.uniform(0.5, 2, 50)), np.array([0.1, 1e-4])
    dense, solver = (
        DenseSolver(covariance, observations),
        VecchiaSolver(covariance, observations, neighbours=50),
    )
    assert_allclose(solver.terms(ratios), dense.evidence(ratios)[:2], rtol=1e-7)

    queries = [Query(Sites(asked)), Query(Sites(asked[:5]), random.standard_normal((3, 5)))]
    if covariance.smoothness > 1:
        mixed = Sites(asked, np.eye(3, 2, dtype=np.intp)[np.arange(9) % 3])
        queries += [Query(Sites.of_order(asked, (0, 1))), Query(mixed)]
    exact, conditional, weights = dense.condition(ratios), solver.condition(ratios), np.array([0.3, 0.7])
    for query in queries:
        (means, variances), (exact_means, exact_variances) = conditional.moments(query), exact.moments(query)
        bounded = np.isfinite(exact_variances)
        assert_allclose(variances, exact_variances, rtol=1e-6)
        assert_allclose(means[bounded], exact_means[bounded], atol=1e-6)
        assert_allclose(conditional.mean(query, weights), weights @ means, atol=1e-12)
        if bounded.all():
            assert_allclose(
                conditional.covariance(query, weights), exact.covariance(query, weights), atol=1e-7
            )


def test_the_mean_has_derivatives_beyond_the_smoothness():
    random = np.random.default_rng(0)
    observations, one = observe(uniform(random, 40), random), np.ones(1)
    query = Query(Sites.of_order(uniform(random, 5), (2, 1)))
    solvers = VecchiaSolver(PowerLaw(1.5), observations, 40), DenseSolver(PowerLaw(1.5), observations)
    assert_allclose(*(solver.condition(0.01 * one).mean(query, one) for solver in solvers), rtol=1e-6)


@pytest.mark.parametrize("layout", [uniform, clusters, tracks, grid, near_ties, holes])
@pytest.mark.parametrize(
    ("covariance", "ratio"), [(PowerLaw(0.5), 0.01), (PowerLaw(1.5), 0.003), (Matern(2.5, LENGTHS), 0.01)]
)
def test_few_neighbours_come_close(layout, covariance, ratio):
    random = np.random.default_rng(1)
    observations = observe(layout(random, 900), random)
    error, widths, likelihood = compare(covariance, observations, ratio, Query(Sites(uniform(random, 300))))
    assert error < 0.15
    assert np.quantile(widths, 0.05) > 0.94
    assert np.quantile(widths, 0.95) < (1.2 if layout is tracks else 1.06)
    assert likelihood < 2


@pytest.mark.parametrize("features", [1, 3, 6])
def test_other_numbers_of_features(features):
    random = np.random.default_rng(2)
    observations = observe(uniform(random, 800, features), random)
    error, widths, _ = compare(
        PowerLaw(1.5), observations, 0.01, Query(Sites(uniform(random, 200, features)))
    )
    assert error < (0.2 if features <= 3 else 0.6)
    assert_allclose(np.median(widths), 1, atol=0.1)


def test_slopes_averages_and_close_differences():
    random = np.random.default_rng(3)
    observations, asked = observe(holes(random, 900), random), uniform(random, 200)
    patch = np.array([-0.2, 0.1]) + 0.02 * uniform(random, 200)
    weights = np.vstack([np.full(200, 1 / 200), np.diff(np.eye(200), axis=0)[:20]])
    for query in (
        Query(Sites.of_order(asked, (1, 0))),
        Query(Sites(asked), weights),
        Query(Sites(patch), weights),
    ):
        error, widths, _ = compare(PowerLaw(1.5), observations, 0.003, query)
        assert error < 0.2
        assert_allclose(widths, 1, atol=0.1)


def test_draws_have_the_dense_covariance():
    random = np.random.default_rng(4)
    observations, ratios = observe(holes(random, 600), random), np.array([1.0, 0.003])
    asked = np.column_stack([np.linspace(-0.5, 0.5, 80), np.full(80, 0.1)])
    query, only = Query(Sites(np.vstack([asked, asked[:1]]))), np.array([0.0, 1.0])
    exact = DenseSolver(PowerLaw(1.5), observations).condition(ratios).covariance(query, only)
    conditional = VecchiaSolver(PowerLaw(1.5), observations).condition(ratios)
    draws, scales = conditional.draw(query, 1, 4000, random), np.sqrt(np.outer(*[exact.diagonal()] * 2))
    assert_allclose(draws @ draws.T / 4000 / scales, exact / scales, atol=0.16)
    assert_allclose(draws[0], draws[-1], atol=1e-6)
    covariance = conditional.covariance(query, only)
    assert_allclose(covariance / scales, exact / scales, atol=0.12)
    assert_allclose(covariance.diagonal(), conditional.moments(query)[1][1])


@pytest.mark.parametrize("covariance", [PowerLaw(0.5), PowerLaw(2.5), Matern(2.5, LENGTHS)])
@pytest.mark.parametrize("layout", [holes, near_ties])
def test_no_noise_interpolates(covariance, layout):
    random = np.random.default_rng(5)
    points = layout(random, 600)
    conditional = VecchiaSolver(covariance, observe(points, random, std=0)).condition(np.zeros(1))
    means, variances = conditional.moments(Query(Sites(points)))
    assert_allclose(means[0], truth(points), atol=1e-6)
    assert ((variances > 0) & (variances < 1e-12)).all()


def test_the_squared_exponential_is_stable():
    random = np.random.default_rng(0)
    observations, query = observe(uniform(random, 300, 1), random), Query(Sites(uniform(random, 100, 1)))
    error, widths, _ = compare(Matern(np.inf, LENGTHS[:1]), observations, 0.001, query)
    assert error < 0.05
    assert_allclose(widths, 1, atol=0.05)


def test_exact_rows_are_hit_and_very_noisy_ones_ignored():
    random = np.random.default_rng(6)
    points, noise = uniform(random, 700), np.geomspace(1e-3, 1e3, 700)
    noise[:20], noise[-1] = 0.0, 1e20
    observations = observe(points, random, noise=noise)
    observations.values[-1] = 1e3
    conditional = VecchiaSolver(PowerLaw(1.5), observations).condition(np.array([0.01]))
    assert_allclose(conditional.mean(Query(Sites(points[:20])), np.ones(1)), truth(points[:20]), atol=1e-7)
    assert compare(PowerLaw(1.5), observations, 0.01, Query(Sites(uniform(random, 100))))[0] < 0.15


@pytest.mark.parametrize("size", [3, 4, 200])
def test_a_plane_is_fitted_exactly(size):
    random = np.random.default_rng(7)
    points, asked = uniform(random, size), uniform(random, 5)
    solver = VecchiaSolver(PowerLaw(1.5), replace(observe(points, random), values=points @ [1, 2] + 3))
    assert solver.flat_fits
    assert solver.terms(np.ones(1))[1] == 0
    assert_allclose(solver.condition(np.ones(1)).mean(Query(Sites(asked)), np.ones(1)), asked @ [1, 2] + 3)


def test_a_constant_feature_changes_nothing_but_leaves_no_bound_off_it():
    random = np.random.default_rng(8)
    points, asked = (np.insert(p, 1, 0.0, axis=1) for p in (holes(random, 600), uniform(random, 50)))
    observations = observe(points, random)
    assert compare(PowerLaw(1.5), observations, 0.003, Query(Sites(asked)))[0] < 0.1
    conditional = VecchiaSolver(PowerLaw(1.5), observations).condition(np.ones(1))
    means, variances = conditional.moments(Query(Sites(asked + 0.1)))
    assert np.isfinite(means).all()
    assert np.isinf(variances).all()


@pytest.mark.parametrize("layout", [grid, clusters])
def test_row_order_query_splits_and_pickling_change_nothing(layout):
    random = np.random.default_rng(9)
    observations, ratios = observe(layout(random, 900), random), np.array([0.01])
    query = Query(Sites(uniform(random, 2500)))
    whole = VecchiaSolver(PowerLaw(1.5), observations).condition(ratios).moments(query)
    shuffled = VecchiaSolver(PowerLaw(1.5), observations.subset(random.permutation(900)))
    conditional = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(shuffled)).condition(ratios)))
    parts = [conditional.moments(query[part]) for part in (slice(0), slice(1), slice(1, None))]
    assert_allclose(np.concatenate(parts, axis=2), whole, rtol=1e-7, atol=1e-9)


def test_a_breakdown_is_cured_by_more_links_or_else_refused(monkeypatch):
    random = np.random.default_rng(0)
    observations, query = observe(clusters(random, 1500), random), Query(Sites(uniform(random, 100)))
    error, widths, _ = compare(PowerLaw(2.5), observations, 1e-6, query)
    assert error < 0.15
    assert_allclose(np.median(widths), 1, atol=0.05)
    monkeypatch.setattr(passes, "_WIDEST", 0)
    with pytest.raises(BreakdownError, match="too smooth"):
        VecchiaSolver(PowerLaw(2.5), observations).condition(np.array([1e-6]))


def test_an_interrupt_stops_the_work():
    def interrupt(stage, done, total):
        if stage == "finding neighbours":
            raise KeyboardInterrupt

    random = np.random.default_rng(0)
    with progress.listen(interrupt), pytest.raises(KeyboardInterrupt):
        VecchiaSolver(PowerLaw(0.5), observe(uniform(random, 2000), random))


def test_the_order_starts_max_min_and_neighbours_are_the_nearest_earlier():
    points = clusters(np.random.default_rng(0), 700)
    order = coarse_to_fine(points, np.array([5]))
    assert order[0] == 5
    assert_allclose(np.sort(order), np.arange(700))
    distances = cdist(points[order], points[order])
    for place in range(1, 64):
        assert distances[:place].min(axis=0).argmax() == place
    distances[np.triu_indices(700)] = np.inf
    assert (earlier_neighbours(points[order], 10)[10:] == distances.argsort(axis=1)[10:, :10]).all()


def test_small_fits_do_not_import_numba():
    code = "import sys, sipreg; sipreg.SIPRegressor().fit([[0], [1], [3]], [0, 1, 0]); print('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_a_law_too_smooth_for_the_solver_gives_way_to_a_rougher_one(monkeypatch):
    monkeypatch.setattr("sipreg.solvers.vecchia.passes._WIDEST", 30)  # It then gives up sooner.
    x = np.arange(20_000.0)[:, None]
    truth = np.sin(x[:, 0] / 80_000) + 0.3 * np.sin(x[:, 0] * 2 * np.pi / 24)
    model = SIPRegressor(solver="vecchia").fit(x, truth + np.random.default_rng(0).normal(0, 0.1, len(x)))
    assert model.regularity_ == 1.5
    assert np.std(model.predict(x[:2000]) - truth[:2000]) < 0.08
