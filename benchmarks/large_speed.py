"""Default fits to many rows beside the peers: fit, and 1,000 predictions with std."""

import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.accuracy import ours
from benchmarks.measure import duration, rmse, table, timed
from benchmarks.problems import chirp, friedman, hills, simulate, terrain
from sipreg import SIPRegressor

CASES = [
    (chirp, 2000, 1, "auto", "`make_smoothing_spline`", peers.smoothing_spline),
    (chirp, 2000, 1, "auto", "celerite2", peers.celerite),
    (terrain, 2000, 2, "auto", "GPBoost", peers.gpboost),
    (chirp, 10**4, 1, "auto", "`make_smoothing_spline`", peers.smoothing_spline),
    (chirp, 10**6, 1, "auto", "celerite2", peers.celerite),
    (chirp, 10**6, 1, 1.5, "celerite2", peers.celerite),
    (hills, 10**5, 2, "auto", "GPBoost", peers.gpboost),
    (terrain, 10**5, 2, "auto", "GPBoost", peers.gpboost),
    (friedman, 10**5, 5, "auto", "GPBoost", peers.gpboost),
]
GROWTH = [
    (chirp, 1, (10**5, 10**6, 10**7)),
    *((f, d, (10**5, 10**6)) for f, d in ((hills, 2), (terrain, 2), (friedman, 5))),
]


def run(_: Path) -> str:
    rows = []
    for function, size, features, regularity, name, peer in CASES:
        X, y, Z, _ = simulate(function, size, features, noise=0.1)
        if peer is peers.smoothing_spline:  # It fails on randomly spaced points.
            even = np.linspace(0, 1, size)[:, None]
            X, y = even, y - function(X) + function(even)
        method = ours(partial(SIPRegressor, regularity))
        method(X[:6000], y[:6000], Z)  # Loads the compiled code.
        (seconds, band), (theirs, their_band) = (timed(partial(each, X, y, Z)) for each in (method, peer))
        error = rmse(function(Z), band[0]) / rmse(function(Z), their_band[0])
        problem = f"{function.__name__}, {features}-D" + (
            f", η = {regularity}" if regularity != "auto" else ""
        )
        rows.append(
            [
                problem,
                f"{size:,}",
                duration(seconds),
                name,
                duration(theirs),
                f"{theirs / seconds:.{0 if theirs > 10 * seconds else 2}f}×",
                f"{error:.2f}",
            ]
        )
    header = ["Problem", "Rows", "sipreg", "Peer", "Its time", "Speed-up", "RMSE ratio"]

    growth = []
    for function, features, sizes in GROWTH:
        for size in sizes:
            with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
                growth.append(pool.submit(_alone, function, size, features).result())
    return (
        table(header, rows)
        + "\n\n"
        + table(["Problem", "Rows", "Solver", "Time", "Peak memory of the process"], growth)
    )


def _alone(function: object, size: int, features: int) -> list[str]:
    X, y, Z, _ = simulate(function, size, features, noise=0.1)
    model = SIPRegressor().fit(X[:6000], y[:6000])
    seconds, _ = timed(lambda: model.fit(X, y).predict(Z, return_std=True), budget=1e-9)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return [
        f"{function.__name__}, {features}-D",
        f"{size:,}",
        model.solver_,
        duration(seconds),
        f"{peak:.2f} GB",
    ]
