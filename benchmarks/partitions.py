"""Fits to Dask arrays on a cluster of local processes: error, time by rows and workers, and memory."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from benchmarks.measure import duration, rmse, table
from benchmarks.problems import friedman, hills, terrain
from sipreg import SIPRegressor
from sipreg.arrays import Array

PARTITION_ROWS = 250_000
_SIZES, _MOST_ROWS = (10**6, 4 * 10**6, 16 * 10**6), 125 * 10**6
Function = Callable[[Array], Array]


def quick_terrain(X: Array) -> Array:
    """As rough as `terrain`, from so few waves that making the rows costs little."""
    frequencies = np.geomspace(2, 20_000, 16, dtype=np.float32)
    angles = 2.4 * np.arange(16, dtype=np.float32)
    return (
        np.cos(X.astype(np.float32) @ (frequencies * [np.cos(angles), np.sin(angles)]) + angles)
        @ frequencies**-0.6
    )


def run(data: Path) -> str:
    # First, while this process is still small.
    beyond_memory = [_beyond_memory(name, function) for name, function in _WAYS.items()]
    with _cluster(2):
        errors = [_error(name, *problem) for name, problem in _PROBLEMS.items()]
    return "\n\n".join(
        [
            table(
                ["10⁶ rows", "Solver", "RMSE over one machine's", "Against the true function", "Coverage"],
                errors,
            ),
            table(
                [
                    "Fit, 2-D",
                    *(f"{rows // 10**6} million rows" for rows in _SIZES),
                    "The last, on one worker",
                ],
                [_times(name, function) for name, function in _WAYS.items()],
            ),
            table(
                [f"{_MOST_ROWS // 10**6} million rows", "Time", "A worker's peak", "The client's", "RMSE"],
                beyond_memory,
            ),
        ]
    )


def _times(name: str, function: Function) -> list[str]:
    seconds = []
    for workers, sizes in ((2, _SIZES), (1, _SIZES[-1:])):
        with _cluster(workers):
            _fit(function, 2, 2 * PARTITION_ROWS)  # Loads the libraries on the workers.
            seconds += [duration(_fit(function, 2, rows)[0]) for rows in sizes]
    return [name, *seconds]


def _beyond_memory(name: str, function: Function) -> list[str]:
    with _cluster(2, "500 MB") as client:
        seconds, model = _fit(function, 2, _MOST_ROWS)
        peaks = max(client.run(_peak_bytes).values()), _peak_bytes()
    Z = 0.5 + np.random.default_rng(1).random((2000, 2)) / 20
    error = rmse(function(Z), model.predict(Z))
    return [name, duration(seconds), *(f"{peak / 1e9:.2f} GB" for peak in peaks), f"{error:.1e}"]


_WAYS = {"hills, by sums": hills, "terrain, by tiles": quick_terrain}
_PROBLEMS = {"hills, 2-D": (hills, 2), "terrain, 2-D": (terrain, 2), "friedman, 5-D": (friedman, 5)}


@contextmanager
def _cluster(workers: int, memory: str = "4 GB") -> Iterator[Client]:
    options = {
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": 40,
    }
    with (
        LocalCluster(n_workers=workers, memory_limit=memory, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def _rows(function: Function, features: int, rows: int) -> tuple[Any, Any]:
    """They are made on the workers, afresh in each pass."""
    random = da.random.default_rng(0)
    X = random.random((rows, features), chunks=(PARTITION_ROWS, features))
    return X, X.map_blocks(function, drop_axis=1, dtype=float) + 0.1 * random.standard_normal(
        rows, chunks=PARTITION_ROWS
    )


def _fit(function: Function, features: int, rows: int) -> tuple[float, SIPRegressor]:
    start, model = time.perf_counter(), SIPRegressor()
    model.fit(*_rows(function, features, rows))
    return time.perf_counter() - start, model


def _error(name: str, function: Function, features: int) -> list[str]:
    X, y = (part.persist() for part in _rows(function, features, 10**6))
    model, whole, random = (
        SIPRegressor().fit(X, y),
        SIPRegressor().fit(*da.compute(X, y)),
        np.random.default_rng(1),
    )
    truth = function(Z := random.random((10_000, features)))
    observed, prediction, mean = truth + random.normal(0, 0.1, len(Z)), model.predictive(Z), whole.predict(Z)
    ratios = [f"{rmse(target, prediction.mean) / rmse(target, mean):.3f}" for target in (observed, truth)]
    return [name, model.solver_, *ratios, f"{np.mean(np.abs(prediction.cdf(observed) - 0.5) < 0.475):.1%}"]


def _peak_bytes() -> int:
    [line] = [line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM")]
    return 1024 * int(line.split()[1])
