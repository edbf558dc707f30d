"""Predictions at partitioned queries. They are lazy."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from operator import attrgetter, getitem, methodcaller
from typing import TYPE_CHECKING, Any, NoReturn

import dask
import dask.array as da
import numpy as np

from sipreg.arrays import Array
from sipreg.estimators.partitions.origins import naming_partition
from sipreg.estimators.partitions.sending import on_workers
from sipreg.estimators.partitions.tasks import beside_frame, in_rows, partitions, task

if TYPE_CHECKING:
    from sipreg.estimators.base import ProcessRegressor

_JOINT = "Covariances, draws and weights join rows, so they need X in memory and not as a Dask collection."


class LazyDistribution:
    """As `Distribution`, with a Dask array for each result, or a series if X is a frame and there is one target.

    An argument is one number, or is partitioned as X is.
    """

    def __init__(self, model: "ProcessRegressor", X: Any, method: str, options: Mapping[str, Any]) -> None:
        self._model, self._X, self._method = model, X, method
        self._per_row = {name: options[name] for name in ("noise_std", "sample_weight") if name in options}
        self._options = {name: value for name, value in options.items() if name not in self._per_row}

    @property
    def mean(self) -> Any:
        return self._moments[0]

    @property
    def std(self) -> Any:
        return self._moments[1]

    def interval(self, level: float = 0.95) -> tuple[Any, ...]:
        return self._results(methodcaller("interval", level), 2)

    def quantile(self, probability: Any) -> Any:
        return self._results(partial(_at, "quantile"), 1, probability)[0]

    def cdf(self, value: Any) -> Any:
        return self._results(partial(_at, "cdf"), 1, value)[0]

    def sf(self, value: Any) -> Any:
        return self._results(partial(_at, "sf"), 1, value)[0]

    def logpdf(self, value: Any) -> Any:
        return self._results(partial(_at, "logpdf"), 1, value)[0]

    @property
    def cov(self) -> NoReturn:
        raise ValueError(_JOINT)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> NoReturn:
        raise ValueError(_JOINT)

    @cached_property
    def _moments(self) -> tuple[Any, ...]:
        return self._results(attrgetter("mean", "std"), 2)

    def _results(self, ask: Callable[..., Sequence[Array]], count: int, *arguments: Any) -> tuple[Any, ...]:
        work = partial(_ask, ask, self._method, self._options, list(self._per_row))
        return lazily(self._model, work, count, self._X, *self._per_row.values(), *arguments)


def lazy_result(model: "ProcessRegressor", method: str, X: Any, options: dict[str, Any]) -> Any:
    """What the model's `method` gives, but for partitions."""
    if options.get("return_cov") or options.get("weights") is not None:
        raise ValueError(_JOINT)
    model.estimators_[0]._check_query(*map(options.get, ("derivative", "part", "per")))
    if method in ("posterior", "predictive"):
        return LazyDistribution(model, X, method, options)
    if method == "outside":
        return lazily(model.estimators_[0], partial(_call, method, options), 1, X, dtype=bool)[0]
    results = lazily(model, partial(_call, method, options), 1 + bool(options.get("return_std")), X)
    return results if options.get("return_std") else results[0]


def lazily(
    model: "ProcessRegressor",
    work: Callable[..., Sequence[Array]],
    count: int,
    X: Any,
    *others: Any,
    dtype: type = float,
) -> tuple[Any, ...]:
    """The `count` results of work(model, X, *others) on each partition."""
    if X.ndim != 2 or X.shape[1] != model.n_features_in_:
        raise ValueError(f"X must have a column for each of the model's {model.n_features_in_} features.")
    X, stand_in = in_rows(X), on_workers(model)
    trailing = (len(model.estimators_),) * (len(model.estimators_) > 1)
    if not isinstance(X, da.Array) and not trailing:
        return _series(partial(_on_partition, work, (count, 0)), stand_in, count, X, others, dtype)
    parts = partitions(X, *others)
    results = [
        task(_on_partition, work, (count, 0, *trailing), index, stand_in, *part)
        for index, part in enumerate(parts)
    ]
    sizes = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(parts)
    return tuple(
        da.concatenate(
            [
                da.from_delayed(task(getitem, each, index), (size, *trailing), dtype)
                for each, size in zip(results, sizes, strict=True)
            ],
            allow_unknown_chunksizes=True,
        )
        for index in range(count)
    )


def _series(
    work: Callable[..., Any], stand_in: Any, count: int, X: Any, others: Sequence[Any], dtype: type
) -> tuple[Any, ...]:
    """Made from X itself, so that Dask knows that their rows are X's, whatever its index holds."""
    import pandas as pd

    meta = pd.DataFrame(index=X._meta.index, columns=[*map(str, range(count))], dtype=dtype)
    frame = X.map_partitions(
        partial(_as_frame, work, meta),
        dask.delayed(stand_in),
        *(beside_frame(each, X) for each in others),
        meta=meta,
        enforce_metadata=False,
    )
    return tuple(frame[name].rename(None) for name in meta.columns)


def _as_frame(
    work: Callable[..., Any], meta: Any, X: Any, model: Any, *others: Any, partition_info: Any = None
) -> Any:
    results = work(partition_info["number"], model, X, *others)
    return type(meta)(np.transpose(results), X.index, meta.columns).astype(meta.dtypes)


def _on_partition(
    work: Callable[..., Any], empty_shape: tuple[int, ...], index: int, model: Any, X: Any, *others: Any
) -> Any:
    with naming_partition(index):
        return work(model, X, *others) if len(X) else np.empty(empty_shape)


def _call(method: str, options: Mapping[str, Any], model: Any, X: Any) -> list[Array]:
    result = getattr(model, method)(X, **options)
    return list(result) if isinstance(result, tuple) else [result]


def _ask(
    ask: Any, method: str, options: Mapping[str, Any], per_row: list[str], model: Any, X: Any, *others: Any
) -> Any:
    return ask(
        getattr(model, method)(X, **options, **dict(zip(per_row, others, strict=False))),
        *others[len(per_row) :],
    )


def _at(method: str, distribution: Any, argument: Any) -> list[Array]:
    return [getattr(distribution, method)(argument)]
