"""How often the default model's 95% band holds a new observation, by the number of training rows."""

from pathlib import Path

import numpy as np

from benchmarks import r_tables
from benchmarks.measure import table
from benchmarks.problems import public_table, simulate
from benchmarks.suites import PUBLIC, SIMULATORS
from sipreg import SIPRegressor

REPEATS = {10: 10, 30: 10, 100: 4, 1000: 1}


def run(data: Path) -> str:
    groups = {
        "public": [public_table(data, name) for name in PUBLIC],
        "simulators": [
            simulate(f, 1500, features, noise)[:2] for f, _, features in SIMULATORS for noise in (0, 0.1)
        ],
        "development": [r_tables.r_table(recipe) for recipe in r_tables.DEVELOPMENT],
        "held out": [r_tables.r_table(recipe) for recipe in r_tables.HELD_OUT],
    }
    random, rows = np.random.default_rng(1), []
    for size, repeats in REPEATS.items():
        shares: dict[str, list[float]] = {name: [] for name in groups}
        for name, problems in groups.items():
            for X, y in [problem for problem in problems if len(problem[1]) >= size + 15] * repeats:
                train, test = np.split(random.permutation(len(y))[: size + 500], [size])
                chances = SIPRegressor().fit(X[train], y[train]).predictive(X[test]).cdf(y[test])
                shares[name].append(float(np.mean(np.abs(chances - 0.5) <= 0.475)))
        columns = [*shares.values(), np.concatenate(list(shares.values()))]
        rows.append([f"{size:,}", *(f"{np.mean(column):.1%}" if len(column) else "" for column in columns)])
    return table(["Rows", *groups, "all"], rows)
