"""On a GPU: a default fit and 1,000 predictions with std, beside GPyTorch's exact GP; and a larger exact fit."""

import gc
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.accuracy import ours
from benchmarks.measure import crps, duration, table
from benchmarks.problems import friedman, hartmann, simulate
from sipreg import SIPRegressor
from sipreg.arrays import Array
from sipreg.linalg import open_device

WARM_UP_ROWS = 6000  # CUDA loads each routine on first use, and both sides take other routines for few rows.


def run(_: Path, device: str = "cuda", compared_rows: int = 20_000, exact_rows: int = 50_000) -> str:
    try:
        opened = open_device(device)
    except ValueError as error:
        return f"Not measured: {error}"
    import torch

    assert opened is not None
    place, on_gpu = opened.place, opened.is_gpu

    def measure(method: Callable[[Array, Array, Array], peers.Band], function: Callable, size: int) -> list:
        """Results come back as NumPy arrays, so the device has finished by then."""
        X, y, Z, truth = simulate(function, size, 6, noise=0.1)
        method(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS], Z)
        gc.collect()  # GPyTorch's models hold their matrices in cycles.
        if on_gpu:
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(place)
        start = time.perf_counter()
        band = method(X, y, Z)
        seconds = time.perf_counter() - start
        memory = f"{torch.cuda.max_memory_allocated(place) / 2**30:.1f} GiB" if on_gpu else ""
        return [seconds, crps(truth, *band), memory]

    def compare(function: Callable, seconds: float, score: float) -> list[str]:
        try:
            peer_seconds, peer_score, _ = measure(
                partial(peers.gpytorch, place=place), function, compared_rows
            )
        except torch.cuda.OutOfMemoryError:
            return ["out of memory", "", ""]
        return [duration(peer_seconds), f"{peer_seconds / seconds:.1f}×", f"{score / peer_score:.3f}"]

    rows = []
    for function in (friedman, hartmann):
        seconds, score, memory = measure(ours(partial(SIPRegressor, device=device)), function, compared_rows)
        comparison = compare(function, seconds, score)
        rows.append(
            [f"{compared_rows:,}", function.__name__, duration(seconds), memory, f"{score:.4g}", *comparison]
        )
    exact = ours(partial(SIPRegressor, solver="dense", device=device))
    seconds, score, memory = measure(exact, friedman, exact_rows)
    rows.append([f"{exact_rows:,}", "friedman", duration(seconds), memory, f"{score:.4g}", "", "", ""])
    header = [
        "Rows",
        "Function",
        "sipreg",
        "Peak memory",
        "CRPS",
        "GPyTorch",
        "Speed-up",
        "CRPS over GPyTorch's",
    ]
    return f"On {torch.cuda.get_device_name(place) if on_gpu else 'the CPU'}.\n\n{table(header, rows)}"
