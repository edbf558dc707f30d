"""Spread a method over several targets, or over partitions of the queries."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, TypeVar, cast

import numpy as np

from sipreg.distributions.stacked import stack
from sipreg.estimators.inputs import is_partitioned

Method = TypeVar("Method", bound=Callable[..., Any])

_PER_ROW = ("sample_weight", "noise_std")


def stacked(method: Method) -> Method:
    """With several targets, the results get a last axis for the target."""
    return _for_each_target(method, stack)


def listed(method: Method) -> Method:
    """With several targets, the result is a list."""
    return _for_each_target(method, list)


def lazy_for_partitions(method: Method) -> Method:
    """If X is a Dask collection, so are the results."""

    @wraps(method)
    def wrapper(self: Any, X: Any, *arguments: Any, **options: Any) -> Any:
        if not is_partitioned(X):
            return method(self, X, *arguments, **options)
        from sipreg.estimators.partitions.predict import lazy_result

        named = signature(method).bind(self, X, *arguments, **options).arguments
        return lazy_result(named.pop("self"), method.__name__, named.pop("X"), named)

    return cast(Method, wrapper)


def for_target(options: dict[str, Any], index: int, targets: int) -> dict[str, Any]:
    """An option with a value for each row may have a column for each target."""
    chosen = dict(options)
    for name in _PER_ROW:
        if options.get(name) is not None and np.asarray(options[name]).shape[1:] == (targets,):
            chosen[name] = np.asarray(options[name])[:, index]
    return chosen


def _for_each_target(method: Method, combine: Callable[[list[Any]], Any]) -> Method:
    @wraps(method)
    def wrapper(self: Any, *arguments: Any, **options: Any) -> Any:
        if not (models := self._targets):
            return method(self, *arguments, **options)
        return combine(
            [
                method(model, *arguments, **for_target(options, index, len(models)))
                for index, model in enumerate(models)
            ]
        )

    return cast(Method, wrapper)
