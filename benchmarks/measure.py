"""Timing, scores and tables."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy.stats import norm

from sipreg.arrays import Array


def timed(work: Callable[[], Any], budget: float = 1.0) -> tuple[float, Any]:
    """The median seconds of as many runs as fit in `budget`, and the last result."""
    time.sleep(0.3)  # Lets the threads of the library that ran last go to sleep.
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return float(np.median(times)), result


def rmse(truth: Array, mean: Array) -> float:
    return float(np.sqrt(np.mean((truth - mean) ** 2)))


def crps(truth: Array, mean: Array, std: Array) -> float:
    """Of the normal with this mean and std, so that every library is scored from the same two numbers."""
    z = (truth - mean) / np.maximum(std, 1e-300)
    z = np.clip(z, -40, 40)
    return float(np.mean((truth - mean) * (2 * norm.cdf(z) - 1) + std * (2 * norm.pdf(z) - np.pi**-0.5)))


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(
        "| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows]
    )
