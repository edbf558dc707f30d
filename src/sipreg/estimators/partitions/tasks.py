"""Dask collections as lists of partitions, and the ways to run work on those."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, repeat
from operator import getitem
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
    inputs = [X, *(_aligned(each, X) for each in others)]
    lazy = [each for each in inputs if dask.is_dask_collection(each)]
    parts = iter(_together(lazy) if _are_of_one_frame(*lazy) else map(as_stored, lazy))
    columns = [next(parts) if dask.is_dask_collection(each) else repeat(each) for each in inputs]
    return list(zip(*columns, strict=False))


def beside_frame(collection: Any, X: Any) -> Any:
    """As an argument for `X.map_partitions`."""
    collection = _aligned(collection, X)
    return collection.to_dask_dataframe(index=X.index) if isinstance(collection, da.Array) else collection


def _are_of_one_frame(*collections: Any) -> bool:
    """Whether all are selections or elementwise results of one Dask data frame."""
    if not all(hasattr(each, "map_partitions") for each in collections):
        return False
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return bool(are_co_aligned(*(each.expr for each in collections)))


def _aligned(collection: Any, X: Any) -> Any:
    if collection is None or np.isscalar(collection):
        return collection
    if isinstance(X, da.Array) and not np.isnan(X.shape[0]) and not hasattr(collection, "to_dask_array"):
        collection = da.asarray(collection)
        if not np.isnan(collection.shape[0]):
            if len(collection) != len(X):
                raise ValueError(f"X has {len(X)} rows but another input has {len(collection)}.")
            collection = collection.rechunk({0: X.chunks[0]})
    if not dask.is_dask_collection(collection) or in_rows(collection).npartitions != X.npartitions:
        raise ValueError("Beside a Dask X, all that has a value for each row must be partitioned as X is.")
    return in_rows(collection)


def _together(frames: Sequence[Any]) -> list[list[Any]]:
    """As one expression, so that only their columns are read, and small files are joined alike for all."""
    bundles = frames[0].map_partitions(_bundle, *frames[1:], meta=("part", object), enforce_metadata=False)
    parts = bundles.to_delayed()
    return [[task(getitem, part, index) for part in parts] for index in range(len(frames))]


def _bundle(*parts: Any) -> tuple[Any, ...]:
    return parts


def as_stored(collection: Any) -> list[Any]:
    """The delayed partitions. Dask's optimiser would join small files, and differently for each collection."""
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
