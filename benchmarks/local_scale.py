"""Functions whose smoothness varies: the error against the truth, over that of the best stationary process.

The peer is whichever of scikit-learn's tuned Matérn 1/2, 3/2, 5/2 and RBF processes has the least mean error.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

from benchmarks.measure import rmse, table
from sipreg import SIPRegressor
from sipreg.arrays import Array

NOISE = 0.1
REPEATS = 8
QUERIES = 4000


def doppler(x: Array) -> Array:
    return np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05))


# The function of the features' columns, their number, and the numbers of rows.
PROBLEMS: dict[str, tuple[Callable[..., Array], int, tuple[int, ...]]] = {
    "step": (lambda x: 1.0 * (x > 0.4), 1, (100, 400)),
    "step on a sine": (lambda x: np.sin(2 * np.pi * x) + (x > 0.6), 1, (400,)),
    "heavisine": (
        lambda x: (4 * np.sin(4 * np.pi * x) - np.sign(x - 0.3) - np.sign(0.72 - x)) / 3,
        1,
        (400,),
    ),
    "Doppler": (doppler, 1, (100, 400)),
    "narrow peak": (lambda x: np.sin(3 * x) + np.exp(-(((x - 0.4) / 0.02) ** 2)), 1, (400,)),
    "kink": (lambda x: 3 * np.abs(x - 0.4), 1, (400,)),
    "oblique step, 2-D": (lambda a, b: np.sin(3 * a) + (a + 0.6 * b > 0.75), 2, (400,)),
    "disc, 2-D": (lambda a, b: 1.0 * (np.hypot(a - 0.45, b - 0.55) < 0.3), 2, (400,)),
    "radial Doppler, 2-D": (lambda a, b: doppler(np.hypot(a, b) / 1.415), 2, (400,)),
}


def run(data: Path) -> str:
    rows = []
    for name, (function, features, sizes) in PROBLEMS.items():
        for size in sizes:
            scores = np.mean([_scores(function, features, size, seed) for seed in range(REPEATS)], axis=0)
            covered, ours, best = scores[0], scores[1], scores[2:].min()
            rows.append([name, size, f"{ours:.3f}", f"{best:.3f}", f"{ours / best:.2f}", f"{covered:.1%}"])
    return table(["Function", "Rows", "RMSE", "Best stationary", "Ratio", "Coverage"], rows)


def _scores(function: Callable[..., Array], features: int, size: int, seed: int) -> list[float]:
    """The share of new observations in the 95% band, our error, and each peer's."""
    random = np.random.default_rng(seed)
    X, queries = random.random((size, features)), random.random((QUERIES, features))
    y, truth = function(*X.T) + NOISE * random.standard_normal(size), function(*queries.T)
    ours = SIPRegressor().fit(X, y)
    chances = ours.predictive(queries).cdf(truth + NOISE * random.standard_normal(QUERIES))
    kernels = [1.0 * Matern([0.1] * features, nu=nu) + WhiteKernel(0.1) for nu in (0.5, 1.5, 2.5, np.inf)]
    peers = [GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y) for kernel in kernels]
    errors = [rmse(truth, model.predict(queries)) for model in (ours, *peers)]
    return [float(np.mean(np.abs(chances - 0.5) <= 0.475)), *errors]
