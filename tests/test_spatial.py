"""Rotated and bent covariances, and learning them for large maps."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sipreg.covariances import Matern, PowerLaw
from sipreg.covariances.power import BentPowerLaw
from sipreg.data import Observations, Query, Sites
from sipreg.data.observations import Repeats
from sipreg.inference import Scales
from sipreg.selection.noise import NoiseLevels
from sipreg.selection.spatial import learn_map, learn_matern_map
from sipreg.solvers.vecchia import VecchiaSolver

ROTATION = np.array([[0.8, -0.6], [0.6, 0.8]])
LENGTHS = np.array([2.0, 0.5])
CONSTANT_NOISE = NoiseLevels([], 2)


def simulate(covariance, std, features=2, size=6000, seed=0):
    """A draw from the prior, with its flat terms pinned by a few rows; and noise on it."""
    random = np.random.default_rng(seed)
    sites = Sites(random.uniform(-0.5, 0.5, (size, features)))
    pins = Observations(sites[:4], np.zeros(4), np.ones(4), Repeats.none(4))
    values = VecchiaSolver(covariance, pins).condition(np.ones(1)).draw(Query(sites), 0, 1, random)[:, 0]
    return Observations(sites, values + std * random.standard_normal(size), np.ones(size), Repeats.none(size))


def metric(covariance, features=2):
    scaled = covariance.scaled(np.eye(features))
    return scaled @ scaled.T


@pytest.mark.parametrize(
    "covariance",
    [
        PowerLaw(2.5, LENGTHS, ROTATION),
        Matern(2.5, LENGTHS, rotation=ROTATION),
        BentPowerLaw(0.8, 0.3, 0.4, LENGTHS, ROTATION),
    ],
)
@pytest.mark.parametrize(("first", "second"), [((0, 0), ()), ((0, 1), ()), ((1, 0), (0, 1))])
def test_derivatives_pass_through_the_rotation(covariance, first, second):
    left, right = np.random.default_rng(0).uniform(-1, 1, (2, 6, 2))
    step, lower = np.array([1e-6, 0]), first if any(first) else ()
    above, below = (covariance.block(left + s, right, lower, second) for s in (step, -step))
    derivative = covariance.block(left, right, (first[0] + 1, first[1]), second)
    assert_allclose(derivative, (above - below) / 2e-6, rtol=1e-5, atol=1e-7)


def test_a_bent_law_has_both_exponents():
    squares = np.array([1e-20, 1e-18, 1e40, 1e42])
    logs = np.log10(-BentPowerLaw(0.9, 0.2, 0.1).profile(squares))
    assert_allclose(np.diff(logs)[::2] / 2, [0.9, 0.2], atol=1e-6)


@pytest.mark.parametrize(("regularity", "std"), [(0.4, 0.2), (0.95, 0.01), (1.4, 0.002)])
@pytest.mark.parametrize("given", [False, True])
def test_a_rotated_power_law_is_recovered(regularity, std, given):
    truth = PowerLaw(regularity, LENGTHS, ROTATION)
    observations = simulate(truth, std)
    model = learn_map(regularity if given else None, CONSTANT_NOISE, Scales(), observations)
    assert isinstance(model.covariance, PowerLaw)
    assert model.covariance.regularity == pytest.approx(regularity, abs=0.1)
    assert_allclose(metric(model.covariance), metric(truth), rtol=0.25)
    if given:
        assert model.log_ratio == pytest.approx(2 * np.log(std), abs=1)


def test_a_field_that_is_smooth_only_at_short_range_gets_a_bent_law():
    observations = simulate(Matern(1.5, np.full(2, 0.03)), 0.01)
    covariance = learn_map(None, CONSTANT_NOISE, Scales(), observations).covariance
    assert isinstance(covariance, BentPowerLaw)
    assert covariance.regularity > 0.8 > 0.2 > covariance.far_regularity


def test_three_features_and_known_noise():
    truth = PowerLaw(0.7, np.array([2.0, 1.0, 0.5]), np.linalg.qr(np.vander([1.0, 2, 3]))[0])
    observations = simulate(truth, 0.05, features=3)
    model = learn_map(None, NoiseLevels([], 3), Scales(noise=0.05), observations)
    assert_allclose(metric(model.covariance, 3), metric(truth, 3), atol=0.6)
    assert model.log_ratio == pytest.approx(2 * np.log(0.05), abs=0.7)


def test_a_rotated_matern_is_recovered():
    truth = Matern(1.5, 0.1 * LENGTHS, rotation=ROTATION)
    template, learned = Matern(0.5, np.ones(2)), {"nu", "length", "lengths"}
    model = learn_matern_map(template, learned, CONSTANT_NOISE, Scales(), simulate(truth, 0.02))
    assert model.covariance.nu == 1.5
    assert_allclose(metric(model.covariance), metric(truth), rtol=0.35)


def test_what_is_fixed_stays_and_row_order_does_not_matter():
    observations = simulate(PowerLaw(0.5, LENGTHS, ROTATION), 0.0, size=2000)
    model = learn_map(0.5, CONSTANT_NOISE, Scales(noise=0), observations, anisotropic=False)
    assert (model.covariance, model.log_ratio) == (PowerLaw(0.5), None)
    shuffled = observations.subset(np.random.default_rng(0).permutation(2000))
    first, second = (learn_map(None, CONSTANT_NOISE, Scales(), rows) for rows in (observations, shuffled))
    assert_allclose(metric(first.covariance), metric(second.covariance))


def test_pure_noise_and_a_constant():
    observations = simulate(PowerLaw(0.5), 1e6, size=2000)
    assert learn_map(None, CONSTANT_NOISE, Scales(), observations).log_ratio > 3
    model = learn_map(None, CONSTANT_NOISE, Scales(), replace(observations, values=np.zeros(2000)))
    assert isinstance(model.covariance, PowerLaw)


def test_a_faint_smooth_field_is_seen_through_heavy_noise():
    truth = PowerLaw(1.5, LENGTHS, ROTATION)
    model = learn_map(None, CONSTANT_NOISE, Scales(), simulate(truth, 0.1, size=30000))
    assert model.covariance.regularity == pytest.approx(1.5, abs=0.25)
    assert_allclose(metric(model.covariance), metric(truth), rtol=0.4)
    assert model.log_ratio == pytest.approx(2 * np.log(0.1), abs=1)
