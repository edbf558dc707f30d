import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import assert_same_fit, paper_model, wave, wavy
from scipy.integrate import quad
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from sipreg import MaternRegressor, load
from sipreg.covariances import Matern

WORKED_X = np.array([[-1.1], [0], [1], [1.5], [2], [2.5]])
WORKED_Y = np.array([2.2, 1.9, 1.1, 1.75, 2, 2.2])


def worked_model(**changes):
    return MaternRegressor(nu=1.5, length_scale=5, amplitude=3, mean_std=2, noise=4e-4).set_params(**changes)


def test_worked_example():
    f = worked_model().fit(WORKED_X, WORKED_Y).posterior([[-2], [0.5], [1.25], [4]])
    assert_allclose(f.mean, [2.065603, 1.284594, 1.400269, 2.419750], atol=1e-6)
    assert_allclose(f.std, [0.635927, 0.121500, 0.047594, 0.987825], atol=1e-6)
    omega, r = np.array([0, 0.3, 2]), np.array([0, 1, 7.5])
    assert_allclose(worked_model().spectral_density(omega), 935.3 / (25 * omega**2 + 3) ** 2, rtol=1e-4)
    assert_allclose(
        worked_model().autocovariance(r), 1.039 * np.exp(-0.3464 * r) * (3 * r + 8.66) + 4, rtol=5e-4
    )


def test_third_derivative_of_the_worked_mean_is_nearly_piecewise_constant():
    model, knots = worked_model().fit(WORKED_X, WORKED_Y), WORKED_X[:, 0]
    pieces = np.linspace(knots[:-1], knots[1:], 12)[1:-1]
    third = model.predict(pieces.reshape(-1, 1), derivative=3).reshape(pieces.shape)
    assert np.ptp(third, axis=0).max() < 0.1 * np.abs(np.diff(third.mean(axis=0))).mean()


@pytest.mark.parametrize("nu", [0.05, 0.5, 1, 1.5, 2.3, 4.5, 12.5, 300])
def test_profile_and_its_derivatives_against_mpmath(nu):
    squares = np.geomspace(1e-18, 400, 13)
    for order in range(3):
        with mpmath.workdps(30):
            v = mpmath.mpf(nu)
            expected = [
                (-v) ** order
                * 2 ** (1 - v)
                / mpmath.gamma(v)
                * z ** (v - order)
                * mpmath.besselk(v - order, z)
                for z in (mpmath.sqrt(2 * v * s) for s in squares)
            ]
        assert_allclose(
            Matern(nu, np.ones(1)).profile(squares.copy(), order), np.array(expected, float), 1e-12, 1e-14
        )


@pytest.mark.parametrize("nu", [0.5, 0.8, 1.5, 2, 2.5, np.inf])
@pytest.mark.parametrize("lengths", [0.7, [0.5, 20.0]])
def test_fixed_parameters_match_scikit_learn(nu, lengths):
    (X, y), Z = wavy(30, 2), np.random.default_rng(1).random((5, 2))
    X[25:], y = X[:5], y + 3
    kernel = kernels.ConstantKernel(4.0) * kernels.Matern(lengths, nu=nu) + kernels.ConstantKernel(9.0)
    theirs = GaussianProcessRegressor(kernel, alpha=0.01, optimizer=None).fit(X, y)
    ours = MaternRegressor(nu, lengths, amplitude=2, mean_std=3, noise=0.1).fit(X, y)
    for mine, expected in zip(
        ours.predict(Z, return_cov=True, include_noise=False), theirs.predict(Z, return_cov=True), strict=True
    ):
        assert_allclose(mine, expected, atol=1e-7)
    assert ours.log_marginal_likelihood_ == pytest.approx(theirs.log_marginal_likelihood_value_, rel=1e-6)
    solved = 9 * np.linalg.solve(kernel(X) + 0.01 * np.eye(30), np.ones(30))
    assert_allclose([ours.level_, ours.level_std_], [solved @ y, np.sqrt(9 - 9 * solved.sum())], rtol=1e-6)


@pytest.mark.parametrize("width", [300, 1e9])
def test_a_flat_level_is_the_limit_of_a_wide_one(width):
    flat, wide = (worked_model(mean_std=std).fit(WORKED_X, WORKED_Y) for std in ("auto", width))
    assert_same_fit(*(model.predict([[-9], [0.3]], return_std=True) for model in (flat, wide)), 1e-3)
    assert_allclose([flat.level_, flat.level_std_], [wide.level_, wide.level_std_], rtol=1e-3)
    restricted = wide.log_marginal_likelihood_ + np.log(width * np.sqrt(2 * np.pi))
    assert flat.log_marginal_likelihood_ == pytest.approx(restricted, abs=1e-3)


@pytest.mark.parametrize("nu", [0.7, 2.5, np.inf])
def test_spectral_density_is_the_fourier_transform(nu):
    model = MaternRegressor(nu, [1.0, 2.0], amplitude=1.5)
    expected = 2 * quad(lambda r: model.autocovariance(r, feature=1), 0, 80, weight="cos", wvar=0.9)[0]
    assert model.spectral_density(0.9, feature=1) == pytest.approx(expected, rel=1e-6)


def test_prior_before_any_data():
    model, Z = worked_model(prior_mean=lambda X: 2 * X[:, 0]), np.array([[0.0], [1], [6]])
    mean, covariance = model.predict(Z, return_cov=True, include_noise=False)
    assert_allclose(mean, [0, 2, 12])
    assert_allclose(model.predict(Z), mean)
    assert_allclose(covariance, model.autocovariance(Z - Z.T))
    assert_allclose(model.posterior(Z).interval()[1], mean + 1.959964 * np.sqrt(13), rtol=1e-6)
    assert_allclose(np.cov(model.sample_y(Z, 20_000)), covariance, rtol=0.05)
    assert not hasattr(model, "n_features_in_")
    with pytest.raises(NotFittedError, match="fix amplitude"):
        worked_model(amplitude="auto").sample_y(Z)


def test_prior_mean_is_subtracted_and_added_back(tmp_path):
    X, y = wavy(25)
    with_mean = MaternRegressor(prior_mean=lambda X: 30 * X**2).fit(X, y + 30 * X[:, 0] ** 2)
    plain = MaternRegressor().fit(X, y)
    assert_allclose(with_mean.predict(2 * X), plain.predict(2 * X) + 120 * X[:, 0] ** 2, atol=1e-6)
    assert_allclose(with_mean.leave_one_out().mean, plain.leave_one_out().mean + 30 * X[:, 0] ** 2, atol=1e-6)
    with pytest.raises(ValueError, match="cannot be saved"):
        with_mean.save(tmp_path / "m")


@pytest.mark.parametrize(
    ("nu", "lengths"), [(0.5, (10, 1000)), (0.8, (10, 1000)), (1.5, (10, 1000)), (2.5, (3, 60))]
)
def test_long_length_scales_tend_to_the_scale_invariant_mean(nu, lengths):
    X, y = np.linspace(0, 1, 8)[:, None] ** 1.2, np.sin(np.arange(8))
    Z = np.linspace(0, 1, 41)[:, None]
    spline = paper_model(nu, noise=0).fit(X, y).predict(Z)
    near, far = (
        np.abs(MaternRegressor(nu, length, noise=0).fit(X, y).predict(Z) - spline).max() for length in lengths
    )
    assert far < min(near / 3, 5e-3)


@pytest.mark.parametrize(
    "fixed", [{}, {"amplitude": 2}, {"mean_std": 5}, {"mean_std": 0}, {"noise": 0.1}, {"nu": 1.7}]
)
def test_parameters_of_a_drawn_process_are_recovered(fixed, tmp_path):
    random = np.random.default_rng(0)
    X = random.random((300, 2)) * [10, 1000]
    y = MaternRegressor(1.5, [1.5, 500], 2, 0, 0.1).sample_y(X, random_state=1, include_noise=True)[:, 0]
    model = MaternRegressor(**fixed).fit(X, y)
    assert model.nu_ == fixed.get("nu", 1.5)
    assert_allclose(np.log([*model.length_scale_, model.amplitude_]), np.log([1.5, 500, 2]), atol=0.5)
    assert model.noise_std_ == pytest.approx(0.1, rel=0.2)
    model.save(tmp_path / "m")
    assert load(tmp_path / "m").summary() == model.summary()


def test_one_shared_length_scale_is_in_the_users_units():
    X, y = wavy(40, 2)
    lengths = MaternRegressor(length_scale="shared").fit(X * [1, 3], y).length_scale_
    assert lengths[0] == pytest.approx(lengths[1])


@pytest.mark.parametrize(("rows", "waves"), [(40, 4), (150, 20), (900, 120)])
def test_quick_waves_are_not_taken_for_noise(rows, waves):
    random = np.random.default_rng(0)
    X = random.random((rows, 1))
    truth = np.sin(2 * np.pi * waves * X[:, 0]) + X[:, 0]
    assert (
        np.std(MaternRegressor().fit(X, truth + 0.1 * random.standard_normal(rows)).predict(X) - truth) < 0.1
    )


def test_units_do_not_matter():
    X, y = wavy(50, 2)
    moved = MaternRegressor().fit(X * [1e-9, 100] + [0, 7e6], 1e6 * y + 1e9)
    mean, std = moved.predict(X * [0.9e-9, 90] + [0, 7e6], return_std=True)
    assert_same_fit(
        ((mean - 1e9) / 1e6, std / 1e6), MaternRegressor().fit(X, y).predict(0.9 * X, return_std=True), 1e-3
    )


def test_noise_free_points_stay_inside_a_narrow_band():
    X, y = wavy(300, noise=0)
    f = MaternRegressor().fit(X, y).posterior(X * 0.99 + 0.005)
    assert np.mean(np.abs(f.mean - wave(X * 0.99 + 0.005)) < 2 * f.std) > 0.9
    assert f.std.max() < 1e-4
