"""The search's derivatives, against differences of its own likelihood; and that against the solver's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import wavy

from sipreg import SIPRegressor
from sipreg.covariances import Matern
from sipreg.data import Rows, Sites
from sipreg.inference import Fit, Scales
from sipreg.inference.scales import evaluate
from sipreg.selection.automatic import INGREDIENTS, AutomaticFamily
from sipreg.selection.layout import Layout
from sipreg.selection.likelihood import RATIO, Likelihood, Problem
from sipreg.selection.noise import VaryingNoise
from sipreg.selection.search import Optimum
from sipreg.selection.stretched import MaternFamily, StretchedPowerLaw

FAMILIES = {
    "automatic": lambda layout: AutomaticFamily(layout, INGREDIENTS),
    "power law": lambda _: StretchedPowerLaw(1.3, 3),
    "rough power law": lambda _: StretchedPowerLaw(0.4, 3),
    "matern": lambda _: MaternFamily(Matern(1.2, np.ones(3), 1.0, 2.0), {"length", "lengths", "variance"}),
}


@pytest.fixture(params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


@pytest.fixture(params=[Scales(), Scales(noise=1.0), Scales(amplitude=1.0)], ids=repr)
def likelihood(request, family):
    X, y = wavy(40, 3)
    X[34:] = X[:6]
    observations = Rows.link(Sites(X**2 - 0.5), y, np.linspace(0.5, 2, 40)).merged
    layout = Layout(observations, isotropic=False)
    problem = Problem(family(layout), VaryingNoise(layout, {}, optional=False), request.param, observations)
    return Likelihood(problem, observations)


def vectors(likelihood):
    return 0.4 * np.random.default_rng(0).standard_normal((2, len(likelihood.problem.parameters)))


def test_gradient(likelihood):
    vector = vectors(likelihood)[0]
    differences = [
        (likelihood.at(vector + step).log_likelihood - likelihood.at(vector - step).log_likelihood) / 2e-5
        for step in 1e-5 * np.eye(len(vector))
    ]
    assert_allclose(likelihood.at(vector).slope().gradient, differences, rtol=1e-3, atol=1e-3)


def test_analytic_derivatives_equal_the_generic_ones(likelihood):
    family, sites = likelihood.problem.family, likelihood.observations.sites
    values = likelihood.problem.parameters.unpack(vectors(likelihood)[0])
    random = np.random.default_rng(1)
    sensitivity, alpha = np.cov(random.standard_normal((len(sites), 5))), random.standard_normal(len(sites))
    fast, slow = (
        family.expand(values, s) for s in (sites, Sites(sites.points, np.zeros(sites.points.shape, int)))
    )
    assert_allclose(fast.matrix, slow.matrix, atol=1e-9)
    derivatives = fast.differentiate(sensitivity.copy(), alpha)
    for name, expected in slow.differentiate(sensitivity, alpha).items():
        assert_allclose(derivatives[name], expected, atol=1e-4 * np.abs(expected).max(), err_msg=name)


def test_likelihood_is_the_dense_solvers(likelihood):
    gaps = []
    for vector in vectors(likelihood):
        values = likelihood.problem.parameters.unpack(vector)
        fit = Fit(Optimum(likelihood.problem, values, 0, 0).model(), likelihood.observations)
        solved = evaluate(fit.solver, fit.scales, np.exp(values[RATIO])).log_likelihood[0]
        gaps.append(likelihood.at(vector).log_likelihood - solved)
    assert gaps[0] == pytest.approx(gaps[1], abs=1e-6)


def test_a_search_may_have_no_active_parameter(capfd):
    """Exact rows and a fixed regularity leave only the optional anisotropy."""
    X = np.random.default_rng(0).random((60, 2))
    y = np.sin(3 * X.sum(axis=1))
    model = SIPRegressor(1.5, noise=0, solver="vecchia").fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-4)
    assert not any(capfd.readouterr())


def test_targets_with_nothing_to_learn_from_are_fitted_as_if_alone():
    X, y = np.eye(2), np.array([[1.0, 5.0], [2.0, 3.0]])
    alone = [SIPRegressor().fit(X, column).predict([[0.3, 0.4]]) for column in y.T]
    np.testing.assert_allclose(SIPRegressor().fit(X, y).predict([[0.3, 0.4]]), np.transpose(alone))
