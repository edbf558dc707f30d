"""Compiled loops release the GIL, so that plain threads can run them and NumPy's steps side by side."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar, cast

import numba

from sipreg import progress

Function = TypeVar("Function", bound=Callable[..., Any])
Task = TypeVar("Task")
Result = TypeVar("Result")

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def compiler(**options: Any) -> Callable[[Function], Function]:
    return cast(Any, numba.njit(cache=True, nogil=True, error_model="numpy", **options))


def compiled(function: Function) -> Function:
    """Sums may be reordered, so that they vectorise. Infinities keep their meaning."""
    return compiler(fastmath={"reassoc", "contract"})(function)


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task], stage: str) -> list[Result]:
    """The results in order. An interrupt waits only for the tasks that have begun."""
    results: list[Result] = []
    for result in _pool(os.getpid()).map(work, tasks) if len(tasks) > 1 else map(work, tasks):
        results.append(result)
        progress.report(stage, len(results), len(tasks))
    return results


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(THREADS)
