"""Learn a large map's covariance from a few small blocks of its rows, whose likelihoods add.

Neighbouring rows alone favour a smooth model, which then swings wildly across holes. So the blocks span
every scale, from the spacing to the extent. Where no one power law fits them all, a bent or cored one is taken.
Small blocks of very noisy rows show little, so those rows are first averaged over small cells.
"""

from dataclasses import replace

import numpy as np

from sipreg.covariances import Covariance, Matern
from sipreg.covariances.comparable import Comparable
from sipreg.data import Observations
from sipreg.data.extent import MAP_FEATURES
from sipreg.inference import Model, Scales
from sipreg.selection.blocks import blocks_at_all_scales, cell_means
from sipreg.selection.likelihood import RATIO, Problem
from sipreg.selection.noise import NoiseFamily
from sipreg.selection.rotated import BentPowerLaws, CoredLaws, PowerLaws, RotatedMatern
from sipreg.selection.search import Optimum, climb

_BEND_COST = 3.0  # In log evidence.
_CORE_COST_PER_ROW = 0.02  # A cored law may level off and so bridge holes worse, which blocks hardly show.
_LEAST_PER_CELL, _FEWEST_CELLS = 3, 1000
_NUS = (1.5, 0.5, 2.5)


def learn_map(
    regularity: float | None,
    noise: NoiseFamily,
    scales: Scales,
    observations: Observations,
    *,
    anisotropic: bool = True,
    metric: Covariance | None = None,
) -> Model:
    """A power law of this regularity. If that is None it is learned, and may change with distance.

    The blocks are round, or else shaped by an earlier `metric`.
    """
    blocks, features = blocks_at_all_scales(observations, metric), observations.sites.points.shape[1]
    distance = float(np.median([block.sites.points.std(axis=0).max() for block in blocks])) / 4 or 1.0

    def optimum(kind: type[PowerLaws], earlier: Optimum | None) -> Optimum:
        family = kind(
            features, distance, regularity, anisotropic=anisotropic, switches=_switches(observations)
        )
        return climb(Problem(family, noise, scales, observations), blocks, earlier)

    best = optimum(PowerLaws, None)
    if side := _cell_side(best, distance, observations):
        blocks = blocks_at_all_scales(cell_means(observations, side))
        best = optimum(PowerLaws, best)
    if regularity is None:
        others = [(optimum(BentPowerLaws, best), _BEND_COST)]
        if features <= MAP_FEATURES or not observations.noise.all():  # Else smooth means low-rank.
            cost = max(_BEND_COST, _CORE_COST_PER_ROW * sum(map(len, blocks)))
            others.append((optimum(CoredLaws, None), cost))
        for other, cost in others:
            best = other if other.log_evidence > best.log_evidence + cost else best
    # The levels' offsets were flat terms while the law was learned, and it leaves no room for them.
    return best.model() if _switches(observations) and regularity is None else _map_model(best)


def learn_matern_map(
    template: Matern,
    learned: set[str],
    noise: NoiseFamily,
    scales: Scales,
    observations: Observations,
    metric: Covariance | None = None,
) -> Model:
    """`learned` names what is not as in the template: "nu", "length", "lengths" and "variance"."""
    blocks = blocks_at_all_scales(observations, metric)
    optima: list[Optimum] = []
    for nu in _NUS if "nu" in learned else [template.nu]:
        problem = Problem(
            RotatedMatern(replace(template, nu=nu), learned, len(observations), _switches(observations)),
            noise,
            scales,
            observations,
        )
        optima.append(climb(problem, blocks, optima[0] if optima else None))
    return _map_model(max(optima, key=lambda optimum: optimum.log_evidence))


def _switches(observations: Observations) -> list[int]:
    columns = observations.sites.points[:: 1 + len(observations) // 997].T
    return [feature for feature, column in enumerate(columns) if len(np.unique(column)) <= 2]


def _cell_side(optimum: Optimum, distance: float, observations: Observations) -> float | None:
    """Of cells whose means are as noisy as the function's second differences are large. None if not worth it.

    The law is normalised so that those have the variance 2 (side / distance)^2η.
    """
    noise, widths = observations.noise, np.ptp(observations.sites.points, axis=0)
    if RATIO not in optimum.values or noise.ndim > 1 or not noise.all() or not widths.all():
        return None
    power = 2 * optimum.model().covariance.smoothness
    spacing = (widths.prod() / len(noise)) ** (1 / len(widths))
    excess = np.exp(optimum.values[RATIO][0]) * np.median(noise) / (2 * (spacing / distance) ** power)
    rows = min(excess ** (len(widths) / (len(widths) + power)), len(noise) / _FEWEST_CELLS)
    usable = rows >= _LEAST_PER_CELL and observations.sites.orders is None
    return float(spacing * rows ** (1 / len(widths))) if usable else None


def _map_model(optimum: Optimum) -> Model:
    model = optimum.model()
    if not isinstance(covariance := model.covariance, Comparable):
        return model
    log_ratio = None if model.log_ratio is None else model.log_ratio - float(np.log(covariance.factor))
    return replace(model, covariance=covariance.law, log_ratio=log_ratio)
