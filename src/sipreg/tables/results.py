"""The columns, or bands, in which predictions are written."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sipreg.arrays import Array
from sipreg.tables.features import target_names

if TYPE_CHECKING:
    from sipreg import Distribution, ProcessRegressor

SPREAD_NAMES = ("mean", "std", "lower", "upper")


def spread_columns(distribution: "Distribution", level: float) -> list[Array]:
    """One for each of `SPREAD_NAMES`."""
    return [distribution.mean, distribution.std, *distribution.interval(level)]


def for_each_target(model: "ProcessRegressor", names: Sequence[str]) -> list[str]:
    """The names or, for several targets, each one's own, such as `a_mean`."""
    targets = target_names(model)
    return [f"{target}_{name}" if targets[1:] else name for target in targets for name in names]
