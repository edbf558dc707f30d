"""The results that `sipreg predict` is asked for, at any queries."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from sipreg import Distribution, ProcessRegressor, progress
from sipreg.arrays import Array, Mask
from sipreg.cli.queries import Block, Queries, is_complete
from sipreg.cli.wording import reworded
from sipreg.tables.features import columns_as_queries, feature_names
from sipreg.tables.results import SPREAD_NAMES, for_each_target, spread_columns


@dataclass(frozen=True)
class Predictor:
    model: ProcessRegressor
    level: float
    function: bool
    above: float | None
    slopes: list[int]
    part: str | None
    per: str | None

    def __post_init__(self) -> None:
        if self.per and not self._dated_slopes:
            raise ValueError("--per goes with a --slope along a date")
        if self.part and not self.model.periods_:
            raise ValueError("--part needs a model with a season; fit one with --period")

    def without_model(self) -> Callable[[ProcessRegressor], "Predictor"]:
        """A function that makes this predictor again from its model."""
        return partial(Predictor, **{name: value for name, value in vars(self).items() if name != "model"})

    def names(self, *, outside: bool = True) -> list[str]:
        features = [feature_names(self.model)[feature] for feature in self.slopes]
        slopes = [f"slope_{name}{end}" for name in features for end in ("", "_std", "_lower", "_upper")]
        return [
            *for_each_target(self.model, SPREAD_NAMES),
            *["outside"] * outside,
            *for_each_target(self.model, [] if self.above is None else ["p_above"]),
            *for_each_target(self.model, slopes),
        ]

    @property
    def notes(self) -> list[str]:
        names = feature_names(self.model)
        return [
            f"The slope along '{names[feature]}' is per {self.per or 'day'}."
            for feature in self._dated_slopes
        ]

    def blocks(self, rows: Queries) -> Iterator[list[pl.Series]]:
        """For each block, the carried columns and then one for each of `names`."""
        done = 0
        for block in rows.blocks:
            progress.report("predicting", done, rows.rows)
            with progress.muted():  # The library would count within the block.
                columns = [*block.carried, *self._results(block)]
            done += len(columns[0])
            yield columns

    def at(self, X: Any, noise_std: Array | None = None, *, outside: bool = True) -> list[Any]:
        """One column for each of `names`."""
        models = self.model.estimators_
        with reworded():
            spreads = [
                model.posterior(X, part=self.part)
                if self.function or self.part
                else model.predictive(X, noise_std=noise_std)
                for model in models
            ]
            columns = self.describe(spreads, models[0].outside(X) if outside else None)
            for model in models:
                for feature in self.slopes:
                    columns += spread_columns(self._slope(model, X, feature), self.level)
        return columns

    def describe(self, spreads: Sequence[Distribution], outside: Mask | None) -> list[Any]:
        """The columns other than slopes, from each target's distribution."""
        return [
            *(column for spread in spreads for column in spread_columns(spread, self.level)),
            *([] if outside is None else [outside]),
            *(spread.sf(self.above) for spread in spreads if self.above is not None),
        ]

    def _results(self, block: Block) -> list[pl.Series]:
        """Null in the rows that have an empty cell."""
        complete = is_complete([*block.features, block.noise_std])
        if not complete.any():
            types = (pl.Boolean if name == "outside" else pl.Float64 for name in self.names())
            return [pl.repeat(None, len(complete), dtype=dtype, eager=True) for dtype in types]
        X = columns_as_queries(self.model, [values.filter(complete) for values in block.features])
        noise_std = None if block.noise_std is None else block.noise_std.filter(complete).to_numpy()
        positions = (complete.cum_sum().cast(pl.Int64) - 1).set(~complete, None)
        return [pl.Series(values).gather(positions) for values in self.at(X, noise_std)]

    def _slope(self, model: ProcessRegressor, X: Any, feature: int) -> Distribution:
        order = np.eye(model.n_features_in_, dtype=int)[feature]
        per = self.per if feature in self._dated_slopes else None
        return model.posterior(X, derivative=order, part=self.part, per=per)

    @property
    def _dated_slopes(self) -> list[int]:
        names = feature_names(self.model)
        return [feature for feature in self.slopes if names[feature] in self.model.date_features_]
