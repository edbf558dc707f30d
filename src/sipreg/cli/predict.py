"""`sipreg predict`: write each query's cells with its prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from sipreg import ProcessRegressor, load, progress
from sipreg.cli.grid import grid_queries
from sipreg.cli.outputs import check_csv_name, check_outputs, is_terminal, open_output
from sipreg.cli.progress_bar import showing_progress
from sipreg.cli.queries import Block, Queries, table_queries
from sipreg.cli.terminal import tell
from sipreg.tables import ReadOptions, name_key, read_table, write_csv
from sipreg.tables.features import as_queries, feature_names


@dataclass(frozen=True)
class _Predictor:
    model: ProcessRegressor
    level: float
    function: bool
    above: float | None
    slopes: list[int]

    @property
    def names(self) -> list[str]:
        names = ["mean", "std", "lower", "upper", "outside", *([] if self.above is None else ["p_above"])]
        features = [feature_names(self.model)[feature] for feature in self.slopes]
        return names + [
            f"slope_{name}{part}" for name in features for part in ("", "_std", "_lower", "_upper")
        ]

    def columns(self, block: Block) -> list[pl.Series]:
        """One for each of `names`, null in the rows that have an empty cell."""
        complete = ~np.isnan(block.points).any(axis=1)
        if block.noise_std is not None:
            complete &= ~np.isnan(block.noise_std)
        if not complete.any():
            return [pl.Series([None] * len(block.points)) for _ in self.names]
        X = as_queries(self.model, block.points[complete])
        noise_std = None if block.noise_std is None else block.noise_std[complete]
        spread = self.model.posterior(X) if self.function else self.model.predictive(X, noise_std=noise_std)
        chance = [] if self.above is None else [spread.sf(self.above)]
        results = [spread.mean, spread.std, *spread.interval(self.level), self.model.outside(X), *chance]
        for order in np.eye(self.model.n_features_in_, dtype=int)[self.slopes]:
            slope = self.model.posterior(X, derivative=order)
            results += [slope.mean, slope.std, *slope.interval(self.level)]
        positions = pl.Series(complete.cumsum() - 1).scatter(np.flatnonzero(~complete), None)
        return [pl.Series(values).gather(positions) for values in results]


def run_predict(
    *,
    model_path: str,
    queries: str | None,
    output: Path,
    grid: Sequence[str],
    level: float,
    function: bool,
    above: float | None,
    slopes: Sequence[str],
    noise_std: str | None,
    reading: ReadOptions,
) -> None:
    check_outputs([output], inputs=[model_path, queries])
    check_csv_name(output)
    with showing_progress(enabled=not is_terminal(output)):
        progress.report("loading the model")
        model = load(model_path)
        if queries is None:
            rows = grid_queries(model, grid)
        else:
            rows = table_queries(model, read_table(queries, reading, feature_names(model)), noise_std)
        predictor = _Predictor(model, level, function, above, _feature_positions(model, slopes))
        headers = clear_of(predictor.names, rows.headers)
        with open_output(output) as write:
            write_csv(write, [*headers, *predictor.names], _output_blocks(predictor, rows))
    dated = [
        name
        for index, name in enumerate(feature_names(model))
        if index in predictor.slopes and name in model.date_features_
    ]
    for note in (*rows.notes, *(f"The slope along '{name}' is per day." for name in dated)):
        tell(note)
    for old, new in zip(rows.headers, headers, strict=True):
        if old != new:
            tell(f"The input column '{old}' is called '{new}' in the output.")


def _feature_positions(model: ProcessRegressor, names: Sequence[str]) -> list[int]:
    known = feature_names(model)
    positions = {name_key(name): index for index, name in enumerate(known)}
    for name in names:
        if name_key(name) not in positions:
            raise ValueError(f"the model has no feature '{name}'; it has {', '.join(known)}")
    return list(dict.fromkeys(positions[name_key(name)] for name in names))


def clear_of(reserved: list[str], headers: list[str]) -> list[str]:
    """The headers, with a prefix on those that the output's own columns would hide."""
    taken = {name_key(name) for name in (*reserved, *headers)}

    def renamed(header: str) -> str:
        return renamed(f"input_{header}") if name_key(header) in taken else header

    return [renamed(header) if name_key(header) in map(name_key, reserved) else header for header in headers]


def _output_blocks(predictor: _Predictor, rows: Queries) -> Iterator[pl.DataFrame]:
    done = 0
    for block in rows.blocks:
        progress.report("predicting", done, rows.rows)
        with progress.listen(lambda *_: None):  # The library would count within the block.
            columns = [*block.carried, *predictor.columns(block)]
        done += len(block.points)
        yield pl.DataFrame({str(index): column for index, column in enumerate(columns)})
