"""The paper's model beside scikit-learn's isotropic Gaussian process: fit, and 1,000 predictions with std."""

import tracemalloc
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import duration, rmse, table, timed
from benchmarks.problems import circuit, friedman, hartmann, simulate
from sipreg import SIPRegressor
from sipreg.arrays import Array


def sip(X: Array, y: Array, Z: Array) -> peers.Band:
    return SIPRegressor(1.5, "range", "constant", "dense").fit(X, y).predict(Z, return_std=True)


def run(_: Path) -> str:
    rows = []
    for size in (100, 500, 2000):
        for function in (friedman, hartmann, circuit):
            X, y, Z, truth = simulate(function, size, 6, noise=0.1)
            ours, (mean, _) = timed(partial(sip, X, y, Z))
            theirs, (their_mean, _) = timed(partial(peers.scikit_learn, X, y, Z, 1.5, isotropic=True))
            error = rmse(truth, mean) / rmse(truth, their_mean)
            rows.append(
                [
                    f"{size:,}",
                    function.__name__,
                    duration(ours),
                    duration(theirs),
                    f"{theirs / ours:.1f}×",
                    f"{error:.2f}",
                ]
            )
    notes = []
    for size in (2000, 10_000):
        X, y, Z, _ = simulate(friedman, size, 6, noise=0.1)
        tracemalloc.start()
        seconds, _ = timed(partial(sip, X, y, Z))
        matrices = tracemalloc.get_traced_memory()[1] / (8 * size**2)
        notes.append(f"{size:,} rows take {duration(seconds)}, with a peak of {matrices:.1f} N × N matrices.")
        tracemalloc.stop()
    return (
        table(["Rows", "Function", "sipreg", "scikit-learn", "Speed-up", "RMSE ratio"], rows)
        + "\n\nTracing memory, "
        + " ".join(notes)
    )
