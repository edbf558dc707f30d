"""Properties that hold for any data."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_same_fit, wavy
from scipy.stats import special_ortho_group

from sipreg import SIPRegressor

seeds = st.integers(0, 10**6)
regularities = st.sampled_from(["auto", 0.2, 0.5, 1, 1.01, 1.5, 2, 2.5])
magnitudes = st.sampled_from([1e-9, 0.03, 1.0, 1e9])
TOLERANCE = 2e-3  # Two quadratures, each good to 0.001.


def case(seed, features=3):
    X, y = wavy(38, features, seed=seed)
    return X[:30], y[:30], X[30:]


def band(X, y, Z, sample_weight=None, **parameters):
    return SIPRegressor(**parameters).fit(X, y, sample_weight).predict(Z, return_std=True)


@given(seeds, regularities, st.lists(magnitudes, min_size=3, max_size=3), st.sampled_from([0, -3, 7e4]))
def test_units_and_offsets_of_features(seed, eta, units, offset):
    X, y, Z = case(seed)
    moved = band((X + offset) * units, y, (Z + offset) * units, regularity=eta)
    assert_same_fit(moved, band(X, y, Z, regularity=eta), TOLERANCE)


@given(seeds, regularities, magnitudes, st.sampled_from([-1, 1]), st.sampled_from([0, 1e3]))
def test_unit_and_offset_of_the_target(seed, eta, unit, sign, offset):
    X, y, Z = case(seed)
    mean, std = band(X, sign * unit * (y + offset), Z, regularity=eta)
    assert_same_fit((sign * mean / unit - offset, std / unit), band(X, y, Z, regularity=eta), TOLERANCE)


@given(seeds, regularities)
def test_order_of_rows_and_columns(seed, eta):
    X, y, Z = case(seed)
    rows, columns = (np.random.default_rng(seed).permutation(size) for size in X.shape)
    shuffled = band(X[rows][:, columns], y[rows], Z[:, columns], regularity=eta)
    assert_same_fit(shuffled, band(X, y, Z, regularity=eta), TOLERANCE)


@given(seeds, regularities.filter(lambda eta: eta != "auto"), magnitudes)
def test_rotation_and_common_factor_without_scaling(seed, eta, factor):
    X, y, Z = case(seed)
    turn = factor * special_ortho_group.rvs(3, random_state=seed)
    turned = band(X @ turn, y, Z @ turn, regularity=eta, scaling="none")
    assert_same_fit(turned, band(X, y, Z, regularity=eta, scaling="none"), TOLERANCE)


@given(seeds, st.sampled_from([0.5, 1, 1.5, 2.5]))
def test_a_flat_polynomial_passes_through(seed, eta):
    X, y, Z = case(seed)

    def polynomial(points):
        return 10 * (points @ [1, -2, 0.5] + 1) ** int(eta)

    mean, std = band(X, y + polynomial(X), Z, regularity=eta, scaling="range")
    assert_same_fit((mean - polynomial(Z), std), band(X, y, Z, regularity=eta, scaling="range"), TOLERANCE)


@given(seeds, regularities, magnitudes)
def test_weights_are_only_relative(seed, eta, factor):
    X, y, Z = case(seed)
    weights = np.random.default_rng(seed).uniform(0.2, 5, len(y))
    assert_same_fit(
        band(X, y, Z, factor * weights, regularity=eta), band(X, y, Z, weights, regularity=eta), TOLERANCE
    )


@given(seeds, regularities)
def test_bands_nest_and_covariances_are_valid(seed, eta):
    X, y, Z = case(seed)
    model = SIPRegressor(regularity=eta).fit(X, y)
    f = model.posterior(Z)
    np.testing.assert_allclose(np.hypot(f.spline_std, f.interpolation_std), f.std)
    assert (f.std < model.predictive(Z).std).all()
    assert np.linalg.eigvalsh(f.cov).min() > 0
