"""The problems on which accuracy is measured, each as a few splits into training and test rows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold

from benchmarks import problems, r_tables
from benchmarks.problems import Split, public_table, simulate
from sipreg.arrays import Array

SUITES = ("public", "simulators", "development", "held out")
MOST_ROWS = 600  # The peers take minutes on more.
PUBLIC = [
    *("marathon", "mcycle", "meuse", "yacht", "diabetes", "boston"),
    *("energy 0", "energy 1", "concrete", "power", "kin8nm", "protein"),
]
SIMULATORS = [
    (problems.branin, 40, 2),
    (problems.ishigami, 150, 3),
    (problems.sobol, 150, 5),
    (problems.circuit, 60, 6),
    (problems.hartmann, 250, 6),
    (problems.borehole, 80, 8),
    (problems.friedman, 200, 10),
]


def folds(X: Array, y: Array) -> list[Split]:
    rows = np.random.default_rng(0).permutation(len(y))[:MOST_ROWS]
    X, y = X[rows], y[rows]
    return [(X[train], y[train], X[test], y[test]) for train, test in KFold(5).split(X)]


def suite(name: str, data: Path) -> Iterator[tuple[str, list[Split]]]:
    if name == "public":
        yield from ((table, folds(*public_table(data, table))) for table in PUBLIC)
    elif name == "simulators":
        for function, rows, features in SIMULATORS:
            for noise in (0, 0.1):
                splits = [simulate(function, rows, features, noise, seed) for seed in range(3)]
                yield function.__name__ + ", noisy" * bool(noise), splits
    else:
        recipes = {"development": r_tables.DEVELOPMENT, "held out": r_tables.HELD_OUT}[name]
        yield from ((recipe.split(":")[0], folds(*r_tables.r_table(recipe))) for recipe in recipes)
