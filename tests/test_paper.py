"""The paper's equations, written out literally. Numbers in parentheses are its own."""

from math import ceil, gamma, pi

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import green, monomials, paper_model, wavy
from scipy import stats
from scipy.integrate import quad
from scipy.interpolate import CubicSpline, RBFInterpolator

CASES = [(0.3, 1), (0.5, 3), (1.01, 2), (1.5, 1), (1.5, 2), (1.9, 2), (2.5, 2)]


def interpolant(X, y, eta):
    """(26), (27)"""
    G, M = green(X, X, eta), monomials(X, eta).T
    solution = np.linalg.solve(
        np.block([[G, M.T], [M, np.zeros((len(M),) * 2)]]), np.append(y, np.zeros(len(M)))
    )
    return solution[: len(y)], solution[len(y) :]


def conjectured_constant(eta, D):
    """(42)"""
    return (
        (-1) ** ceil(eta) * gamma(eta + 0.5) * pi ** ((D + 1) / 2) / (gamma(eta + D / 2) * gamma(2 * eta + 1))
    )


def norm_constant(eta, D):
    """The constant that makes (41) the integral (14)."""
    return (2 * pi) ** D * abs(np.sin(pi * eta)) / conjectured_constant(eta, D)


def squared_norm(X, a, eta):
    """(41)"""
    return norm_constant(eta, X.shape[1]) * a @ green(X, X, eta) @ a


def staircase_basis(X, eta):
    """(43), (44): one test function for each further point."""
    fewest = monomials(X, eta).shape[1]
    H = np.zeros((len(X), len(X) - fewest))
    for column, size in enumerate(range(fewest + 1, len(X) + 1)):
        a, _ = interpolant(X[:size], np.eye(size)[-1], eta)
        H[:size, column] = a / np.sqrt(squared_norm(X[:size], a, eta))
    return H


def design(X, Z, eta):
    """(47): the map from h* to values at Z."""
    return np.hstack([green(Z, X, eta) @ staircase_basis(X, eta), monomials(Z, eta)])


def bump_norms(X, Z, eta):
    """(33)-(36): the squared norm of the test function at each point of Z."""
    extended = [np.vstack([z, X]) for z in Z]
    return np.array([squared_norm(E, interpolant(E, np.eye(len(E))[0], eta)[0], eta) for E in extended])


@pytest.mark.parametrize(("eta", "D"), CASES)
def test_interpolation_is_the_t_process_of_equations_28_to_40(eta, D):
    X, y = wavy(14, D)
    Z = np.random.default_rng(1).uniform(-0.2, 1.2, (6, D))
    a, c = interpolant(X, y, eta)
    mean = green(Z, X, eta) @ a + monomials(Z, eta) @ c
    nu = len(X) - len(c)
    ratio = np.sqrt(squared_norm(X, a, eta) / bump_norms(X, Z, eta))
    expected = stats.t(nu, mean, ratio / np.sqrt(nu))

    model = paper_model(eta, noise=0).fit(X, y)
    f = model.posterior(Z)
    assert_allclose(f.mean, mean, rtol=1e-6)
    assert_allclose(f.std, ratio / np.sqrt(nu - 2), rtol=1e-6)
    assert_allclose(f.interpolation_std, f.std)
    assert_allclose(f.interval(0.9), expected.interval(0.9), rtol=1e-5)
    assert_allclose(f.cdf(mean + ratio / 3), expected.cdf(mean + ratio / 3), rtol=1e-5)
    assert_allclose(f.logpdf(mean - ratio), expected.logpdf(mean - ratio), rtol=1e-5)

    spline = model.spline()
    assert_allclose(spline.coefficients, a, rtol=1e-5)
    assert_allclose(spline(Z), mean, rtol=1e-6)
    assert spline.norm**2 == pytest.approx(squared_norm(X, a, eta), rel=1e-6)


@pytest.mark.parametrize(("eta", "D"), CASES)
def test_basis_is_orthonormal_and_spans_the_space_of_equation_43(eta, D):
    X, y = wavy(12, D)
    H, literal = paper_model(eta).fit(X, y).orthonormal_basis(), staircase_basis(X, eta)
    assert_allclose(norm_constant(eta, D) * H.T @ green(X, X, eta) @ H, np.eye(H.shape[1]), atol=1e-7)
    assert_allclose(H @ H.T, literal @ literal.T, atol=1e-6 * np.abs(H).max() ** 2)


def test_cubic_case_is_the_natural_spline_and_its_norm_is_the_bending_energy():
    X, y = wavy(12)
    X = 7 * np.sort(X, axis=0) + 3
    natural = CubicSpline(X[:, 0], y, bc_type="natural")
    model = paper_model(noise=0).fit(X, y)
    Z = np.linspace(X.min(), X.max(), 50)[:, None]
    assert_allclose(model.predict(Z), natural(Z[:, 0]), atol=1e-6)
    energy, _ = quad(lambda x: natural(x, 2) ** 2, X.min(), X.max(), points=X[:, 0])
    assert model.spline().norm ** 2 == pytest.approx(energy, rel=1e-5)


@pytest.mark.parametrize(
    ("eta", "name"), [(0.5, "linear"), (1, "thin_plate_spline"), (1.5, "cubic"), (2.5, "quintic")]
)
@pytest.mark.parametrize("rows", [40, 300])
def test_interpolant_matches_scipy(eta, name, rows):
    X, y = wavy(rows, 3)
    Z = np.random.default_rng(1).random((20, 3))
    expected = RBFInterpolator(X, y, kernel=name, degree=int(eta))(Z)
    model = paper_model(eta, noise=0).fit(X, y)
    for mean in (model.predict(Z), model.posterior(Z).mean, model.spline()(Z)):
        assert_allclose(mean, expected, atol=1e-5)


@pytest.mark.parametrize("integer", [1, 2])
def test_fit_and_norm_are_continuous_from_above_an_integer(integer):
    X, y = wavy(30, 2)
    at, near = (paper_model(integer + step).fit(X, y) for step in (0, 1e-12))
    assert_allclose(near.predict(X + 0.03, return_std=True), at.predict(X + 0.03, return_std=True), atol=1e-7)
    just_above = paper_model(integer + 1e-5).fit(X, y)
    assert just_above.spline().norm == pytest.approx(at.spline().norm, rel=1e-3)


def test_maximum_posterior_is_where_iteration_54_comes_to_rest():
    sigma, (X, y) = 0.1, wavy(25)
    E, n = design(X, X, 1.5), 23
    h = np.linalg.solve(E, y)
    for _ in range(500):
        penalty = np.diag(np.append(np.full(n, n / (h[:n] @ h[:n])), [0, 0]))
        h = np.linalg.solve(E.T @ E / sigma**2 + penalty, E.T @ y / sigma**2)
    estimate = paper_model(noise=sigma).fit(X, y).maximum_posterior()
    assert estimate.norm > 1
    assert_allclose(estimate(X), E @ h, atol=1e-6)


def test_maximum_posterior_with_unknown_noise_is_the_one_for_its_own_residuals():
    X, y = wavy(80)
    estimate = paper_model().fit(X, y).maximum_posterior()
    sigma = np.sqrt(np.sum((y - estimate(X)) ** 2) / 81)
    assert_allclose(estimate(X), paper_model(noise=sigma).fit(X, y).maximum_posterior()(X), atol=1e-7)


def test_maximum_posterior_of_faint_structure_is_the_polynomial_pole():
    X, y = wavy(25)
    estimate = paper_model(noise=2.0).fit(X, y).maximum_posterior()
    assert_allclose(estimate(X), np.polyval(np.polyfit(X[:, 0], y, 1), X[:, 0]), atol=1e-7)


@pytest.mark.parametrize("known", [True, False])
def test_quadrature_agrees_with_mcmc_on_posterior_52_and_58(known):
    """A Gibbs sampler on h*, with ‖h‖⁻ⁿ drawn as a normal of variance ‖h‖²/χ²."""
    eta, sigma, (X, y) = 1.5, 0.1, wavy(60)
    Z = np.linspace(-0.1, 1.1, 9)[:, None]
    E, n, random = design(X, X, eta), 58, np.random.default_rng(0)
    h, gram, draws, sigmas = np.linalg.solve(E, y), E.T @ E, [], []
    for _ in range(16_000):
        prior = np.append(np.full(n, random.chisquare(n) / (h[:n] @ h[:n])), [0, 0])
        root = np.linalg.cholesky(gram / sigma**2 + np.diag(prior))
        h = np.linalg.solve(root.T, np.linalg.solve(root, E.T @ y / sigma**2) + random.standard_normal(60))
        if not known:
            sigma = np.sqrt(np.sum((y - E @ h) ** 2) / random.chisquare(60))
        draws.append(h), sigmas.append(sigma)
    draws = np.array(draws[2000:])
    splines = draws @ design(X, Z, eta).T
    between = np.sqrt(np.mean(np.sum(draws[:, :n] ** 2, axis=1)) / (n - 2) / bump_norms(X, Z, eta))  # (62)

    model = paper_model(eta, noise=0.1 if known else "constant").fit(X, y)
    f = model.posterior(Z)
    assert (np.abs(f.mean - splines.mean(axis=0)) < 0.08 * f.std).all()
    assert_allclose(f.spline_std, splines.std(axis=0), rtol=0.04)
    assert_allclose(f.interpolation_std, between, rtol=0.05)
    if not known:
        quantiles = [0.05, 0.5, 0.95]
        assert_allclose(
            model.noise_posterior().ppf(quantiles), np.quantile(sigmas[2000:], quantiles), rtol=0.015
        )
