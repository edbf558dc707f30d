"""Everything learned, beside the peers: fit, and 1,000 predictions with std, on six features."""

import tracemalloc
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.accuracy import ours
from benchmarks.measure import crps, duration, table, timed
from benchmarks.problems import circuit, friedman, hartmann, simulate
from sipreg import MaternRegressor, SIPRegressor

METHODS = {
    "`SIPRegressor`": ours(SIPRegressor),
    "`MaternRegressor`": ours(MaternRegressor),
    "libKriging": peers.libkriging,
    "scikit-learn": peers.scikit_learn,
    "BoTorch": peers.botorch,
}
CASES = [(size, f) for size in (100, 1000) for f in (friedman, hartmann, circuit)] + [(3000, friedman)]


def run(_: Path) -> str:
    rows = []
    for size, function in CASES:
        X, y, Z, truth = simulate(function, size, 6, noise=0.1)
        methods = list(METHODS.values())[: 3 if size > 1000 else None]
        results = [timed(partial(method, X, y, Z)) for method in methods]
        first = crps(truth, *results[0][1])
        cells = [f"{duration(seconds)} ({crps(truth, *band) / first:.2f})" for seconds, band in results]
        rows.append([f"{size:,}", function.__name__, *cells, *[""] * (len(METHODS) - len(cells))])
    return "\n\n".join([table(["Rows", "Function", *METHODS], rows), _by_features(), _by_nu()])


def _by_features() -> str:
    times, peaks, counts = [], [], (6, 12, 25, 50, 100)
    for features in counts:
        work = partial(ours(SIPRegressor), *simulate(friedman, 1000, features, noise=0.1)[:3])
        times.append(duration(timed(work)[0]))
        tracemalloc.start()
        work()
        peaks.append(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
        tracemalloc.stop()
    return table(["Features, at 1,000 rows", *map(str, counts)], [["Time", *times], ["Peak memory", *peaks]])


def _by_nu() -> str:
    X, y, Z, _ = simulate(friedman, 1000, 6, noise=0.1)
    nus = (1.5, 1.7, 2.3, 2.5)
    times = [duration(timed(partial(ours(partial(MaternRegressor, nu)), X, y, Z))[0]) for nu in nus]
    return table(["Fixed ν, at 1,000 rows", *map(str, nus)], [["Time", *times]])
