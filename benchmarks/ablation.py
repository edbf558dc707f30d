"""What each ingredient of the automatic model earns: CRPS and time without it, over those with it."""

import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.stats import gmean

from benchmarks.accuracy import ours, scores
from benchmarks.measure import table
from benchmarks.suites import suite
from sipreg import SIPRegressor
from sipreg.selection import sip
from sipreg.selection.automatic import INGREDIENTS

NAMES = {
    "scales": "feature scales",
    "exponent": "learned exponent",
    "core": "smooth core",
    "bends": "warps",
    "trend": "shrunk trend",
    "waves": "additive part",
    "swell": "product amplitude",
    "noise": "varying noise",
}


def run(data: Path) -> str:
    groups = [[*suite("public", data), *suite("development", data)], [*suite("simulators", data)]]

    def measure(without: str) -> tuple[list[np.ndarray], float]:
        method = ours(partial(SIPRegressor, noise="constant" if without == "noise" else "auto"))
        start = time.perf_counter()
        with patch.object(sip, "INGREDIENTS", INGREDIENTS - {without}):
            results = [np.array([scores(method, splits)[0] for _, splits in group]) for group in groups]
        return results, time.perf_counter() - start

    (tables, simulators), seconds = measure("")
    rows = []
    for key, name in NAMES.items():
        (their_tables, their_simulators), their_seconds = measure(key)
        ratios = their_tables / tables, their_simulators / simulators
        figures = gmean(ratios[0]), gmean(ratios[1]), np.concatenate(ratios).max(), their_seconds / seconds
        rows.append([name, *(f"{figure:.2f}" for figure in figures)])
    return table(["Without", "Real tables", "Simulators", "Worst problem", "Time"], rows)
