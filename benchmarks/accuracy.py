"""Cross-validated CRPS of the default model, over that of the best of three peers on each problem."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from joblib import Memory
from scipy.stats import gmean

from benchmarks import peers
from benchmarks.measure import crps, table
from benchmarks.problems import Split
from benchmarks.suites import SUITES, suite
from sipreg import MaternRegressor, SIPRegressor
from sipreg.arrays import Array

PEERS = ("scikit_learn", "libkriging", "botorch")


def ours(estimator: type) -> Callable[[Array, Array, Array], peers.Band]:
    return lambda X, y, Z: estimator().fit(X, y).predict(Z, return_std=True)


def scores(method: Callable[[Array, Array, Array], peers.Band], splits: list[Split]) -> tuple[float, float]:
    """CRPS, and the coverage of mean ± 1.96 std."""
    mean, std = np.hstack([method(X, y, Z) for X, y, Z, _ in splits])
    truth = np.concatenate([split[3] for split in splits])
    return crps(truth, mean, std), float(np.mean(np.abs(truth - mean) < 1.96 * std))


@Memory(".cache", verbose=0).cache  # The peers take a quarter of an hour.
def peer_scores(peer: str, splits: list[Split]) -> tuple[float, float]:
    try:
        return scores(getattr(peers, peer), splits)
    except RuntimeError:  # libKriging gives up on some tables.
        return np.inf, np.nan


def best_peer(splits: list[Split]) -> tuple[float, float]:
    return min(
        (peer_scores(peer, splits) for peer in PEERS), key=lambda score: np.nan_to_num(score[0], nan=np.inf)
    )


def run(data: Path) -> str:
    rows, notes, everything = [], [], {}
    for name in SUITES:
        results = {}
        for problem, splits in suite(name, data):
            best, (sip, coverage) = best_peer(splits), scores(ours(SIPRegressor), splits)
            results[problem] = (
                sip / best[0],
                scores(ours(MaternRegressor), splits)[0] / best[0],
                coverage,
                best[1],
            )
        rows.append(_row(name, results))
        notes.append(
            f"- {name}: " + "; ".join(f"{problem} {result[0]:.2f}" for problem, result in results.items())
        )
        everything |= results
    header = [
        "Suite",
        "Problems",
        "`SIPRegressor`",
        "Worst",
        "`MaternRegressor`",
        "Our coverage",
        "Best peer's",
    ]
    return table(header, [*rows, _row("all", everything)]) + "\n\n" + "\n".join(notes)


def _row(name: str, results: dict[str, tuple[float, ...]]) -> list[object]:
    sip, matern, coverage, theirs = np.array(list(results.values())).T
    ratios = [f"{ratio:.3f}" for ratio in (gmean(sip), sip.max(), gmean(matern))]
    return [name, len(sip), *ratios, f"{coverage.mean():.1%}", f"{theirs.mean():.1%}"]
