"""The quadrature and the dense solver, against a fine grid of plain matrix inverses."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import BruteForce, assert_same_fit, kriging, paper_model, wave, wavy
from scipy import stats

from sipreg.linalg import pencils


@pytest.fixture(params=["diagonal", "tridiagonal"])
def _reduction(request, monkeypatch):
    if request.param == "tridiagonal":
        monkeypatch.setattr(pencils, "LARGEST_DIAGONALISED", 2)


def queries(features, count=7):
    return np.random.default_rng(5).uniform(-0.2, 1.2, (count, features))


def assert_matches(prediction, mean, covariance):
    std = np.sqrt(np.diag(covariance))
    assert_same_fit((prediction.mean, prediction.std), (mean, std), 1e-3)
    assert_allclose(prediction.cov / np.outer(std, std), covariance / np.outer(std, std), atol=2e-3)


@pytest.mark.usefixtures("_reduction")
@pytest.mark.parametrize(
    ("rows", "features", "eta", "noise"),
    [
        (8, 1, 1.5, 0.3),
        (20, 1, 0.5, 0.1),
        (25, 2, 1, 0.1),
        (40, 3, 2.5, 0.05),
        (90, 1, 1.5, 0.2),
        (30, 2, 1.5, 5),
    ],
)
def test_unknown_noise(rows, features, eta, noise):
    (X, y), Z = wavy(rows, features, noise), queries(features)
    model, brute = paper_model(eta).fit(X, y), BruteForce(X, y, eta)
    assert_matches(model.posterior(Z), *brute.moments(Z))
    observation = model.predictive(Z)
    assert_matches(observation, *brute.moments(Z, noise=1))
    assert_allclose(model.predict(Z), observation.mean, atol=1e-9)
    for probability in (0.001, 0.3, 0.975):
        values = observation.quantile(probability)
        assert_allclose(brute.mixed("cdf", Z, values, noise=1), probability, rtol=0.01)
        assert_allclose(np.log(brute.mixed("pdf", Z, values, noise=1)), observation.logpdf(values), atol=0.01)


@pytest.mark.usefixtures("_reduction")
@pytest.mark.parametrize("kind", ["constant", "rows", "correlated", "some exact", "weights", "tied"])
def test_noise_of_every_shape(kind):
    (X, y), Z = wavy(30, 2), queries(2)
    stds = np.random.default_rng(2).uniform(0.03, 0.3, 30)
    if kind == "tied":
        X[20:] = X[:10]
        y[20:] = y[:10] + 0.1 * np.cos(np.arange(10))
    stds[:5] *= kind != "some exact"
    shape = np.diag(stds**2)
    if kind == "constant":
        shape, model = 0.01 * np.eye(30), paper_model(noise=0.1).fit(X, y)
    elif kind == "correlated":
        shape = np.outer(stds, stds) * 0.7 ** np.abs(np.subtract.outer(np.arange(30), np.arange(30)))
        model = paper_model().fit(X, y, noise_cov=shape)
    elif kind in ("weights", "tied"):
        model = paper_model().fit(X, y, sample_weight=5 / stds**2)
    else:
        model = paper_model().fit(X, y, noise_std=stds)
    brute = BruteForce(X, y, 1.5, shape, known=kind not in ("weights", "tied"))
    assert_matches(model.posterior(Z), *brute.moments(Z))
    assert_matches(model.predictive(Z), *brute.moments(Z, noise=np.median(np.diag(shape))))
    assert_allclose(model.predict(Z), model.posterior(Z).mean, atol=1e-9)


def test_an_error_shared_by_all_rows_shifts_the_whole_curve():
    (X, y), Z = wavy(15, noise=0), queries(1)
    shifted = paper_model().fit(X, y, noise_cov=np.full((15, 15), 0.25)).posterior(Z)
    exact = paper_model(noise=0).fit(X, y).posterior(Z)
    assert_same_fit((shifted.mean, shifted.std), (exact.mean, np.hypot(exact.std, 0.5)), 2e-3)


@pytest.mark.parametrize("sigma", [1e-7, 1e-14])
def test_tiny_known_noise_is_interpolation(sigma):
    (X, y), Z = wavy(20, 2), queries(2)
    fits = [paper_model(noise=noise).fit(X, y).predict(Z, return_std=True) for noise in (sigma, 0)]
    assert_same_fit(*fits, 1e-3)


def test_wide_and_narrow_queries_agree_in_the_tridiagonal_form():
    (X, y), Z = wavy(330, 2), queries(2, 700)
    model = paper_model().fit(X, y)
    mean, std = model.predict(Z, return_std=True, include_noise=False)
    assert_same_fit(model.predict(Z[:5], return_std=True, include_noise=False), (mean[:5], std[:5]), 1e-9)
    assert len(model.posterior(Z).nodes.weights) <= 9


def test_weights_give_averages_and_differences():
    (X, y), Z = wavy(40, 2), queries(2, 30)
    W = np.vstack([np.full(30, 1 / 30), np.eye(30)[0] - np.eye(30)[1], 3 * np.eye(30)[4]])
    mean, covariance = BruteForce(X, y + 50, 1.5).moments(Z)
    assert_matches(paper_model().fit(X, y + 50).posterior(Z, weights=W), W @ mean, W @ covariance @ W.T)


@pytest.mark.parametrize("include_noise", [False, True])
def test_draws_have_the_joint_distribution(include_noise):
    (X, y), Z = wavy(14), queries(1, 5)
    model = paper_model().fit(X, y)
    law = model.predictive(Z) if include_noise else model.posterior(Z)
    draws = model.sample_y(Z, 40_000, random_state=1, include_noise=include_noise)
    assert_allclose(np.cov(draws / law.std[:, None]), law.cov / np.outer(law.std, law.std), atol=0.06)
    for probability in (0.02, 0.5, 0.9):
        assert_allclose((draws < law.quantile(probability)[:, None]).mean(axis=1), probability, atol=0.008)
    assert (draws == model.sample_y(Z, 40_000, random_state=1, include_noise=include_noise)).all()


def test_known_noise_of_new_rows_adds_to_the_variance():
    (X, y), Z = wavy(30), queries(1, 3)
    model = paper_model().fit(X, y)
    assert_allclose(model.predictive(Z, noise_std=[0, 1, 2]).std, np.hypot(model.posterior(Z).std, [0, 1, 2]))
    noise = model.predictive(Z).std ** 2 - model.posterior(Z).std ** 2
    assert_allclose(model.predictive(Z, sample_weight=4).std ** 2, model.posterior(Z).std ** 2 + noise / 4)


@pytest.mark.usefixtures("_reduction")
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("noise", ["learned", "known", "some exact"])
def test_held_out_predictions_equal_refits(grouped, noise):
    X, y = wavy(36, 2)
    X[28:], y[28:] = X[:8], y[:8] + 0.1 * np.cos(np.arange(8))
    stds = np.random.default_rng(3).uniform(0.05, 0.2, 36)
    stds[6:12] *= noise != "some exact"
    name, given = ("sample_weight", stds**-2.0) if noise == "learned" else ("noise_std", stds)
    groups = (
        np.minimum(np.arange(36) % 13, 9 + np.arange(36)) + 20 * (np.arange(36) == 5)
        if grouped
        else np.arange(36)
    )
    held_out = paper_model().fit(X, y, **{name: given}).leave_one_out(groups if grouped else None)
    for group in np.unique(groups)[::3]:
        out = groups == group
        refit = (
            paper_model()
            .fit(X[~out], y[~out], **{name: given[~out]})
            .predictive(X[out], **{name: given[out]})
        )
        # A refit also changes the prior of λ a little.
        assert_same_fit((held_out.mean[out], held_out.std[out]), (refit.mean, refit.std), 0.04)


def test_held_out_interpolation_is_exact():
    X, y = wavy(12, 2)
    held_out = paper_model(noise=0).fit(X, y).leave_one_out()
    for row in range(12):
        refit = paper_model(noise=0).fit(np.delete(X, row, 0), np.delete(y, row)).posterior(X[[row]])
        assert_allclose(np.array(held_out.interval())[:, row], np.ravel(refit.interval()), rtol=1e-7)


def test_a_row_or_group_that_alone_shows_a_feature_has_no_held_out_bound():
    X, y = wavy(20, 2)
    X[:, 1] = np.arange(20) == 3
    assert np.isinf(paper_model().fit(X, y).leave_one_out().std).nonzero()[0].tolist() == [3]
    X[4, 1] = 1
    groups = np.arange(20) // 5
    assert np.isinf(paper_model().fit(X, y).leave_one_out(groups).std).nonzero()[0].tolist() == [3, 4]


def test_rows_of_weight_zero_are_left_out_and_predicted():
    X, y = wavy(20)
    weights = (np.arange(20) % 5 > 0) * 1.0
    model, rest = (
        paper_model().fit(X, y + 99 * (1 - weights), weights),
        paper_model().fit(X[weights > 0], y[weights > 0]),
    )
    assert_same_fit(model.predict(X, return_std=True), rest.predict(X, return_std=True))
    assert_allclose(model.leave_one_out().std[::5], rest.predictive(X[::5]).std)


def test_ill_conditioned_interpolation_against_60_digits():
    X = np.sort(np.random.default_rng(0).random(25))[:, None]
    X[10] = X[9] + 1e-4
    y, Z = wave(X), np.array([[0.013], [0.47], [0.9], [1.1]])
    with mpmath.workdps(60):
        x = [mpmath.mpf(value) for value in X[:, 0]]

        def border(z):
            return [-(abs(z - u) ** 5) for u in x] + [z**power for power in range(3)]

        inverse = (
            mpmath.matrix([border(u) for u in x] + [[u**p for u in x] + [0] * 3 for p in range(3)]) ** -1
        )
        values, rights = mpmath.matrix([*y, 0, 0, 0]), [mpmath.matrix(border(mpmath.mpf(z))) for z in Z[:, 0]]
        means = [float((b.T * inverse * values)[0]) for b in rights]
        variances = [float(-(b.T * inverse * b)[0] * (values.T * inverse * values)[0] / 20) for b in rights]
    assert_same_fit(
        paper_model(2.5, noise=0).fit(X, y).predict(Z, return_std=True), (means, np.sqrt(variances)), 0.1
    )


def test_effective_degrees_of_freedom_are_the_trace_of_the_smoother():
    X, y = wavy(30)
    brute = BruteForce(X, y, 1.5)
    traces = [np.trace(kriging(X, np.eye(30), X, 1.5, ratio * np.eye(30))[0]) for ratio in brute.ratios]
    assert paper_model().fit(X, y).edf_ == pytest.approx(brute.weights @ traces, rel=1e-3)


def test_bands_cover_new_observations_from_ten_rows():
    chances = []
    for seed in range(300):
        X, y = wavy(30, noise=0.3, seed=seed)
        chances.append(paper_model().fit(X[:10], y[:10]).predictive(X[10:]).cdf(y[10:]))
    assert 0.92 < np.mean(np.abs(np.array(chances) - 0.5) < 0.475) < 0.97


def test_noise_posterior_of_replicates_is_the_classical_one():
    random = np.random.default_rng(0)
    X = np.repeat([[0.0], [1.0], [2.0], [3.0]], 50, axis=0)
    y = np.repeat([0, 30, -20, 50], 50) + random.standard_normal(200)
    squares = y.reshape(4, 50).var(axis=1).sum() * 50
    expected = np.sqrt(squares / stats.chi2(196).ppf([0.975, 0.025]))
    assert_allclose(paper_model().fit(X, y).noise_posterior().interval(0.95), expected, rtol=2e-3)
