"""A sample of partitioned rows, drawn in one pass.

Each row gets a random key, and the least keys stay. So do each column's extremes and a row of each level,
since the ranges and the categories must be those of all rows.
"""

from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sipreg.arrays import Array, Indices
from sipreg.encoding import cells
from sipreg.estimators.partitions.origins import naming_origins
from sipreg.estimators.partitions.tasks import reduce, task

_MOST_LEVELS = 5000  # A column with more is refused in any case.


class Sample(NamedTuple):
    inputs: tuple[Any, ...]
    """X, y, and whatever else has a value for each row."""
    keys: Array
    origins: Indices
    """(rows, 2): each row's partition, and its place there."""
    total: int
    """How many rows it was drawn from."""


def draw_sample(parts: list[tuple[Any, ...]], size: int, labelled: Collection[int]) -> Sample:
    """`labelled` are the numeric columns that are categories."""
    thin = partial(_thin, size=size, labelled=labelled)
    samples = [task(thin, task(_whole, index, *part)) for index, part in enumerate(parts)]
    return reduce(thin, samples)


def _whole(index: int, *inputs: Any) -> Sample:
    size = len(inputs[0])
    if any(np.ndim(each) and len(each) != size for each in inputs):
        raise ValueError(f"In partition {index}, X and another input have different numbers of rows.")
    origins = np.column_stack([np.full(size, index), np.arange(size)])
    return Sample(inputs, np.random.default_rng(index).random(size), origins, size)


def _thin(*samples: Sample, size: int, labelled: Collection[int]) -> Sample:
    inputs = tuple(map(_joined, zip(*(sample.inputs for sample in samples), strict=True)))
    keys, origins = (
        np.concatenate(parts) for parts in zip(*((s.keys, s.origins) for s in samples), strict=True)
    )
    total = sum(sample.total for sample in samples)
    if len(keys) <= size:
        return Sample(inputs, keys, origins, total)
    y = np.asarray(inputs[1], float).reshape(len(keys), -1)
    kept = [keys.argpartition(size)[:size], y.argmin(axis=0), y.argmax(axis=0)]
    with naming_origins(origins.__getitem__):
        for index, column in enumerate(cells.split(inputs[0]) or ()):
            if index in labelled or (kind := column.kind()) == "label":
                kept.append(np.unique(column.labels()[1], return_index=True)[1][:_MOST_LEVELS])
            else:
                numbers = column.numbers(dates=kind == "date")
                kept.append(np.array([numbers.argmin(), numbers.argmax()]))
    rows = np.unique(np.concatenate(kept))
    inputs = tuple(getattr(each, "iloc", each)[rows] if np.ndim(each) else each for each in inputs)
    return Sample(inputs, keys[rows], origins[rows], total)


def _joined(parts: tuple[Any, ...]) -> Any:
    if len(parts) == 1 or not np.ndim(parts[0]):
        return parts[0]
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    from dask.dataframe.dispatch import concat  # It keeps a categorical type.

    return concat(list(parts), ignore_index=True)
