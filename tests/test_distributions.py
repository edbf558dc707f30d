import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from sipreg.distributions import KnownMarginals, Mixture
from sipreg.distributions.student import student_cdf


def random_mixture(seed, dof):
    random = np.random.default_rng(seed)
    weights = random.dirichlet(np.full(4, 0.5))[:, None]
    locations, scales = random.normal(0, 5, (4, 6)), np.exp(random.normal(0, 2, (4, 6)))
    return Mixture(weights, locations, scales, np.full((4, 1), dof))


@given(
    st.integers(0, 10**6),
    st.sampled_from([1, 2, 5.0, 200, 1e5, np.inf]),
    st.sampled_from([1e-9, 0.02, 0.5, 0.8]),
)
def test_quantiles_invert_scipys_cdf(seed, dof, probability):
    mixture = random_mixture(seed, dof)
    law = KnownMarginals(mixture)
    values = law.quantile(probability)
    parts = stats.t(dof, mixture.locations, mixture.scales)
    assert_allclose((mixture.weights * parts.cdf(values)).sum(axis=0), probability, rtol=1e-7)
    assert_allclose(law.sf(values), 1 - probability, rtol=1e-7)
    assert_allclose(np.exp(law.logpdf(values)), (mixture.weights * parts.pdf(values)).sum(axis=0), rtol=1e-9)


def test_points_and_unbounded_quantities_give_no_nan():
    law = KnownMarginals(
        Mixture(np.full((2, 1), 0.5), np.full((2, 2), 3.0), np.array([[0, np.inf]] * 2), np.ones((2, 1)))
    )
    assert law.std.tolist() == [0, np.inf]
    assert np.array(law.interval()).tolist() == [[3, -np.inf], [3, np.inf]]
    assert law.quantile(0.5).tolist() == [3, 3]
    assert law.cdf(4).tolist() == [1, 0.5]
    assert law.logpdf(4).tolist() == [-np.inf, -np.inf]


def test_one_quantity_takes_many_arguments():
    law = KnownMarginals(Mixture(np.ones((1, 1)), np.zeros((1, 1)), np.ones((1, 1)), np.full((1, 1), np.inf)))
    assert_allclose(law.quantile([0, 0.1, 0.9, 1]), stats.norm.ppf([0, 0.1, 0.9, 1]))


@pytest.mark.parametrize(("method", "argument"), [("interval", 95), ("quantile", -0.1), ("cdf", np.zeros(4))])
def test_bad_arguments_are_refused(method, argument):
    with pytest.raises(ValueError, match=r"between 0 and 1|one number or 6"):
        getattr(KnownMarginals(random_mixture(0, 3)), method)(argument)


@pytest.mark.parametrize("dof", [1.0, 2.5, 7.0, 60.0, 5000.0, 1e30])
def test_the_quick_cdf_of_many_values_is_scipys(dof):
    values = np.append(np.linspace(-12, 12, 3001), [-np.inf, np.inf])
    assert_allclose(student_cdf(np.array([dof]), values), stats.t.cdf(values, dof), rtol=1e-10)
