"""The paper's Table 1: RMSE of five-fold cross-validation, beside a tuned isotropic Gaussian process."""

from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import KFold

from benchmarks import peers
from benchmarks.measure import rmse, table
from benchmarks.problems import public_table
from sipreg import SIPRegressor
from sipreg.arrays import Array

PAPERS_BEST_SIP = {"marathon": 0.215, "diabetes": 54.23, "boston": 2.86, "energy 0": 0.62, "energy 1": 1.36}
PAPERS_BEST_GP = {"marathon": 0.219, "diabetes": 54.32, "boston": 2.83, "energy 0": 0.54, "energy 1": 1.32}
SHUFFLES = 5


def sip(X: Array, y: Array, Z: Array, **parameters: object) -> tuple[Array]:
    return (SIPRegressor(**parameters).fit(X, y).predict(Z),)


def run(data: Path) -> str:
    methods = {
        f"SIP, η = {eta}": partial(sip, regularity=eta, scaling="range", noise="constant")
        for eta in (0.5, 1.01, 1.5, 2.01, 2.5)
    }
    methods["SIP, default"] = sip
    methods |= {
        f"GP, Matérn {nu}": partial(peers.scikit_learn, nu=nu, isotropic=True) for nu in (0.5, 1.5, 2.5)
    }
    rows = []
    for name, method in methods.items():
        cells = []
        for X, y in (public_table(data, name) for name in PAPERS_BEST_SIP):
            errors = [
                np.mean(
                    [rmse(y[test], method(X[train], y[train], X[test])[0]) for train, test in folds.split(X)]
                )
                for folds in (KFold(5, shuffle=True, random_state=seed) for seed in range(SHUFFLES))
            ]
            cells.append(f"{np.mean(errors):#.3g} ± {np.std(errors, ddof=1):.2g}")
        rows.append([name, *cells])
    rows += [["Paper's best SIP", *PAPERS_BEST_SIP.values()], ["Paper's best GP", *PAPERS_BEST_GP.values()]]
    return table(["", *PAPERS_BEST_SIP], rows)
