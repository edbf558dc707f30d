"""The large solvers against the dense one, on the satellite data, and beside GPBoost on whole tables."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.measure import crps, duration, rmse, table, timed
from benchmarks.problems import Split, chirp, friedman, hills, public_table, simulate, terrain
from sipreg import SIPRegressor
from sipreg.arrays import Array


def run(data: Path) -> str:
    return "\n\n".join([_against_dense(), _real_data(data)])


def _coverage(truth: Array, mean: Array, std: Array) -> str:
    return f"{np.mean(np.abs(truth - mean) < 1.96 * std):.1%}"


def _against_dense() -> str:
    rows = []
    for function, features, solver in (
        (chirp, 1, "auto"),
        (terrain, 2, "auto"),
        (hills, 2, "auto"),
        (friedman, 5, "lowrank"),
    ):
        splits = [simulate(function, 4000, features, noise=0.1, seed=seed) for seed in range(2)]
        truth, exact = (
            np.concatenate([split[3] for split in splits]),
            np.concatenate([function(split[2]) for split in splits]),
        )
        models = [
            [SIPRegressor(solver=name).fit(X, y) for X, y, _, _ in splits] for name in (solver, "dense")
        ]
        large, dense = (
            np.hstack([m.predict(s[2], return_std=True) for m, s in zip(row, splits, strict=True)])
            for row in models
        )
        ratios = [f"{rmse(values, large[0]) / rmse(values, dense[0]):.3f}" for values in (truth, exact)]
        rows.append(
            [
                f"{function.__name__}, {features}-D",
                models[0][0].solver_,
                *ratios,
                _coverage(truth, *large),
                _coverage(truth, *dense),
            ]
        )
    return table(
        [
            "4,000 rows",
            "Solver",
            "RMSE over dense",
            "Against the true function",
            "Coverage",
            "Dense coverage",
        ],
        rows,
    )


def _real_data(data: Path) -> str:
    def split(name: str) -> Split:
        X, y = public_table(data, name)
        test, train = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) // 10])
        return X[train], y[train], X[test], y[test]

    problems = {name: split(name) for name in ("power", "kin8nm", "protein")}
    problems["satellite"] = (*public_table(data, "heaton_train"), *public_table(data, "heaton_test"))
    rows, model = [], SIPRegressor()
    for name, (X, y, Z, truth) in problems.items():
        seconds, band = timed(lambda X=X, y=y, Z=Z: model.fit(X, y).predict(Z, return_std=True))
        row = [
            name,
            f"{len(y):,}",
            model.solver_,
            duration(seconds),
            f"{rmse(truth, band[0]):.3g}",
            _coverage(truth, *band),
            f"{crps(truth, *band):.3g}",
        ]
        if name == "satellite":
            rows.append([*row, "", ""])
        else:
            theirs, their_band = timed(partial(peers.gpboost, X, y, Z, isotropic=False))
            rows.append([*row, f"{crps(truth, *their_band):.3g}", duration(theirs)])
    return table(
        ["Data", "Rows", "Solver", "Time", "RMSE", "Coverage", "CRPS", "GPBoost's CRPS", "Its time"], rows
    )
