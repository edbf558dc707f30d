"""The dense solver's quick routes give what its general one does."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from sipreg import MaternRegressor, SIPRegressor
from sipreg.linalg import reduce_pencil

MODELS = {
    "default": SIPRegressor(),
    "paper": SIPRegressor(2.5, "range"),
    "exact": SIPRegressor(1.5, "range", noise=0),
    "Matérn": MaternRegressor(),
    "no flat term": MaternRegressor(1.5, 0.5, 1.0, 0.0),
}


def fitted(name, rows, features=2):
    random = np.random.default_rng(rows)
    X = random.random((rows, features))
    y = np.exp(X[:, 0]) * np.sin(4 * X[:, -1]) + random.normal(0, 0.05, rows)
    return MODELS[name].fit(X, y, random.uniform(1, 3, rows)), random.uniform(-0.1, 1.1, (2100, features))


@pytest.mark.parametrize("rows", [40, 300])
@pytest.mark.parametrize("name", MODELS)
def test_single_rows_and_large_batches_have_the_moments_of_the_whole_mixture(name, rows):
    model, queries = fitted(name, rows)
    expected = model.posterior(queries[:100])
    singles = [model.predict(row[None], True, include_noise=False) for row in queries[:20]]
    assert_allclose(np.hstack(singles), [expected.mean[:20], expected.std[:20]], rtol=1e-6, atol=1e-8)
    batch = [*model.predict(queries, True, include_noise=False), *model.posterior(queries).interval()]
    assert_allclose(np.array(batch)[:, :100], [expected.mean, expected.std, *expected.interval()], 1e-6, 1e-8)


def test_a_few_rows_get_the_same_digits_whatever_was_asked_before():
    model, queries = fitted("default", 300)
    before = model.predict(queries[:5], True)
    model.predict(queries, True)
    assert_array_equal(model.predict(queries[:5], True), before)


def test_a_single_row_off_the_span_of_the_features_has_no_bound():
    x = np.linspace(0, 1, 30)
    model = SIPRegressor(1.5, "range").fit(np.column_stack([x, x]), np.sin(5 * x) + 0.1 * np.cos(91 * x))
    assert [np.isinf(model.predict([row], True)[1][0]) for row in ([0.3, 0.3], [0.3, 0.6])] == [False, True]


@pytest.mark.parametrize("rows", [12, 300])
def test_draws_at_each_ratio_have_its_covariance(rows):
    model, queries = fitted("paper", rows, features=1)
    conditional, query = model._fitted.posterior.leader.conditional, model.posterior(queries[:4])._query
    for node, weights in enumerate(np.eye(len(conditional.ratios))):
        expected = conditional.covariance(query, weights)
        stds = np.sqrt(expected.diagonal())
        draws = conditional.draw(query, node, 8000, np.random.default_rng(0))
        assert_allclose((np.cov(draws) - expected) / np.outer(stds, stds), 0, atol=0.05)


@pytest.mark.parametrize("library", [pd, pl])
def test_spans_of_time_beside_numbers_keep_their_unit(library):
    hours = np.arange(30)
    frame = library.DataFrame({"age": (3600_000 * hours).astype("m8[ms]"), "x": np.cos(hours)})
    model = SIPRegressor().fit(frame, hours + np.cos(hours))
    assert_allclose(model.predict(frame[:3]), hours[:3] + np.cos(hours[:3]), atol=1e-3)


@pytest.mark.parametrize("noise", [0.05, 1e-4])
def test_a_covariance_of_low_rank_gives_the_textbook_process(noise):
    random = np.random.default_rng(0)
    X, queries = random.random((400, 1)), random.uniform(-0.2, 1.2, (50, 1))
    y = np.sin(6 * X[:, 0]) + random.normal(0, noise, 400)
    model = MaternRegressor(np.inf, 0.2, 1.0, 0.0, noise).fit(X[:-1], y[:-1])
    assert model._fitted.posterior.leader.solver.pencil.is_thin
    peer = GaussianProcessRegressor(RBF(0.2), alpha=noise**2, optimizer=None).fit(X, y)
    mean, std = peer.predict(queries, return_std=True)
    ours = model.partial_fit(X[-1:], y[-1:]).posterior(queries)
    assert_allclose((ours.mean - mean) / std, 0, atol=1e-3)
    assert_allclose(ours.std, std, rtol=1e-3)


def test_the_tiny_bands_of_an_exact_fit_survive_a_large_batch():
    X = np.random.default_rng(0).random((2800, 3))
    model = SIPRegressor(noise=0).fit(X[:300], np.sin(3 * X[:300, 0]) * np.exp(X[:300, 2]))
    assert_allclose(model.predict(X[300:], True)[1][:500], model.predict(X[300:800], True)[1], rtol=0.25)


@pytest.mark.parametrize("seed", range(4))
def test_a_root_that_is_rough_with_rounding_is_covered_by_the_nugget(seed):
    random = np.random.default_rng(seed)
    x, errors = random.random(300), 10.0 ** (seed - 16) * random.standard_normal((300, 300))
    matrix = np.exp(-((x - x[:, None]) ** 2) / 0.1) + errors + errors.T
    pencil = reduce_pencil(matrix.copy(), None, 1e-15)
    values = np.sin(5 * x)[:, None]
    coefficients = pencil.rotate_back(pencil.solve(0.0, pencil.rotate(values.copy())))
    assert_allclose(matrix @ coefficients, values, atol=1e-5)
