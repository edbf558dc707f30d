"""Objectives on the unit cube whose least value is 0. Each seed shifts and rotates them anew."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.stats import special_ortho_group
from sklearn.datasets import load_diabetes
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVR

from benchmarks import problems
from sipreg.arrays import Array


class Objective(NamedTuple):
    function: Callable[[Array], float]
    """Of the offset from the optimum, rotated; or, if not `moved`, of the point itself."""
    size: int
    evaluations: int
    moved: bool = True
    noise: float = 0.0
    levels: tuple[int, ...] = ()
    """The last parameters are an integer and a category, with this many values."""

    def placed(self, seed: int) -> Callable[[Array], float]:
        random = np.random.default_rng([seed, self.size])
        if not self.moved:  # These are defined on the cube alone, so they are only mirrored and permuted.
            reals = self.size - len(self.levels)
            order, mirrored = random.permutation(reals), random.random(reals) < 0.5
            return lambda x: self.function(
                np.append(np.where(mirrored, 1 - x[:reals][order], x[:reals][order]), x[reals:])
            )
        optimum, rotation = (
            random.uniform(0.2, 0.8, self.size),
            special_ortho_group.rvs(self.size, random_state=random),
        )
        return lambda x: self.function(rotation @ (x - optimum))


def _rosenbrock(z: Array) -> float:
    z = 4 * z + 1
    return np.sum(100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2)


def _ackley(z: Array) -> float:
    z = 20 * z
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(z**2))) - np.exp(np.mean(np.cos(2 * np.pi * z)))


def _levy(z: Array) -> float:
    w = 5 * z
    ripples = 1 + 10 * np.sin(np.pi * (w[:-1] + 1) + 1) ** 2
    return (
        np.sin(np.pi * w[0]) ** 2 + w[:-1] ** 2 @ ripples + w[-1] ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)
    )


def _styblinski(x: Array) -> float:
    z = 10 * x - 5
    return np.sum((z**4 - 16 * z**2 + 5 * z) / 2 + 39.16616570377142)


def _mixed(x: Array) -> float:
    centre, penalty = [(0.3, 0.4), (0.7, 0.15), (0.35, 0.0), (0.6, 0.6)][int(x[4])]
    return (
        penalty
        + 4 * (x[0] - centre) ** 2
        + (x[1] - x[0] - 0.3) ** 2
        + np.sin(3 * (x[2] - 0.2)) ** 2
        + (x[3] - 7) ** 2 / 50
    )


@cache
def _diabetes() -> tuple[Array, Array]:
    X, y = load_diabetes(return_X_y=True)
    return X[:300] / X.std(axis=0), y[:300] / y.std()


def _tuning(x: Array) -> float:
    """The cross-validated error of a support vector machine, over the least that any search has found."""
    model = SVR(C=10 ** (4 * x[0] - 2), gamma=10 ** (4 * x[1] - 4), epsilon=10 ** (3 * x[2] - 3))
    return -cross_val_score(model, *_diabetes(), cv=3, scoring="neg_mean_squared_error").mean()


OBJECTIVES = {
    "Branin, 2": Objective(lambda x: problems.branin(x[None])[0] - 0.39788735772973816, 2, 50, moved=False),
    "ellipsoid, 5": Objective(lambda z: np.geomspace(1, 1e4, 5) @ z**2, 5, 60),
    "Rosenbrock, 4": Objective(_rosenbrock, 4, 70),
    "smooth bowl, 12": Objective(lambda z: np.sum(np.exp(2 * z) - 2 * z - 1), 12, 80),
    "kinks, 4": Objective(lambda z: np.abs(z) @ [1, 2, 3, 4], 4, 60),
    "Ackley, 5": Objective(_ackley, 5, 80),
    "Levy, 3": Objective(_levy, 3, 60),
    "Rastrigin, 2": Objective(lambda z: np.sum((6 * z) ** 2 + 10 - 10 * np.cos(12 * np.pi * z)), 2, 60),
    "Styblinski-Tang, 4": Objective(_styblinski, 4, 70, moved=False),
    "Hartmann, 6": Objective(lambda x: problems.hartmann(x[None])[0] + 3.322368011415515, 6, 90, moved=False),
    "3 of 10 matter": Objective(
        lambda x: 1 - np.exp(-4 * np.sum((x[:3] - [0.3, 0.75, 0.6]) ** 2 * [1, 2, 3])), 10, 50, moved=False
    ),
    "noisy bowl, 4": Objective(lambda z: np.log1p(8 * np.sum(z**2 * [1, 2, 3, 4])), 4, 60, noise=0.05),
    "mixed types, 5": Objective(_mixed, 5, 50, moved=False, levels=(12, 4)),
    "SVR tuning, 3": Objective(_tuning, 3, 50, moved=False),
}
