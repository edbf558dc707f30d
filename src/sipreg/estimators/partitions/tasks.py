"""Dask collections as lists of partitions, and the ways to run work on those."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, as_completed, get_client

from sipreg import progress
from sipreg.arrays import blocks

_FAN_IN = 4


def current_client() -> Client | None:
    with suppress(ValueError):
        return get_client()
    return None


def in_rows(collection: Any) -> Any:
    """With every partition holding whole rows."""
    return (
        collection.rechunk({1: -1})
        if isinstance(collection, da.Array) and collection.ndim == 2
        else collection
    )


def partitions(X: Any, *others: Any) -> list[tuple[Any, ...]]:
    """For each partition of X, the delayed parts of all. None and single numbers go to every partition."""
    X = in_rows(X)
    count = X.npartitions
    return list(zip(*(_aligned(each, X, count) for each in (X, *others)), strict=True))


def _aligned(collection: Any, X: Any, count: int) -> list[Any]:
    if collection is None or np.isscalar(collection):
        return [collection] * count
    if isinstance(X, da.Array) and not np.isnan(X.shape[0]) and not hasattr(collection, "to_dask_array"):
        collection = da.asarray(collection)
        if not np.isnan(collection.shape[0]):
            if len(collection) != len(X):
                raise ValueError(f"X has {len(X)} rows but another input has {len(collection)}.")
            collection = collection.rechunk({0: X.chunks[0]})
    if not dask.is_dask_collection(collection) or (collection := in_rows(collection)).npartitions != count:
        raise ValueError("Beside a Dask X, all that has a value for each row must be partitioned as X is.")
    # Dask's optimiser would join small files, and differently for each selection of columns.
    delayed = collection.to_delayed(optimize_graph=False)
    return delayed.ravel().tolist() if isinstance(collection, da.Array) else delayed


def shared(value: Any) -> Any:
    """A stand-in that all tasks can take, so that the value goes to each worker once."""
    return dask.delayed(value, traverse=False, pure=False)


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    return dask.delayed(function, pure=False)(*arguments)


def reduce(combine: Callable[..., Any], parts: Sequence[Any]) -> Any:
    """By a fixed tree, so that the result does not depend on which worker does what."""
    while len(parts) > 1:
        parts = [task(combine, *parts[group]) for group in blocks(len(parts), _FAN_IN)]
    return parts[0].compute()


def one_by_one(tasks: Sequence[Any], take: Callable[[Any], None], stage: str) -> None:
    """Run the tasks together, and hand their results to `take` in this process without ever holding them all."""
    progress.report(stage)
    if (client := current_client()) is None:
        dask.compute([task(take, each) for each in tasks], scheduler="threads")
        return
    for done, future in enumerate(as_completed(client.compute(list(tasks))), 1):
        take(future.result())
        progress.report(stage, done, len(tasks))


def in_order(tasks: Iterable[Any]) -> Iterator[Any]:
    """The results of independent tasks, with only a few under way at a time."""
    client, tasks = current_client(), iter(tasks)
    while group := list(islice(tasks, 2 if client is None else 2 * max(sum(client.nthreads().values()), 1))):
        yield from dask.compute(*group)
