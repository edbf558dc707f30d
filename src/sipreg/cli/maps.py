"""`sipreg predict` for maps: a grid as a raster, and a table's rows averaged by area. Each returns its notes."""

from pathlib import Path

import numpy as np
import polars as pl

from sipreg.cli.grid import Axes, axis_labels
from sipreg.cli.outputs import write_results
from sipreg.cli.predictor import Predictor
from sipreg.cli.queries import is_complete, read_features
from sipreg.cli.terminal import count
from sipreg.cli.wording import reworded
from sipreg.maps import area_averages
from sipreg.maps.rasters import Raster
from sipreg.tables import Table, name_key
from sipreg.tables.categories import literal_levels
from sipreg.tables.features import columns_as_queries, feature_names

_EAST = ("x", "lon", "long", "lng", "longitude", "east", "easting")
_NORTH = ("y", "lat", "latitude", "north", "northing")


def write_raster(output: Path, predictor: Predictor, axes: Axes, crs: str | None) -> list[str]:
    model, names = predictor.model, feature_names(predictor.model)

    def northness(feature: int) -> int:
        return (name_key(names[feature]) in _NORTH) - (name_key(names[feature]) in _EAST)

    held = [feature for feature, values in axes.items() if len(values) == 1]
    grid = {
        feature: axes[feature][0] if feature in held else axes[feature].to_numpy()
        for feature in sorted(axes, key=northness)
    }
    raster = Raster(model, grid, crs)
    raster.write(output, predictor.names(outside=False), lambda X: predictor.at(X, outside=False))
    system = f"in {raster.crs.name}" if raster.crs else "in no reference system; give one with --crs"
    return [
        f"The raster has '{raster.east_name}' running east and '{raster.north_name}' north, {system}.",
        *(f"Held '{names[feature]}' at {axis_labels(model, feature, axes[feature])[0]}." for feature in held),
    ]


def write_averages(
    output: Path, predictor: Predictor, table: Table, label_name: str, weight_name: str | None
) -> list[str]:
    """One row for each area, in the order of their first cells."""
    model, label_column = predictor.model, table.column(label_name)
    features, notes = read_features(model, table)
    labels = literal_levels(table, label_column)
    weights = None if weight_name is None else table.amounts(table.column(weight_name))
    kept = is_complete([labels, *features, weights])
    if not kept.any():
        raise ValueError(f"{table.source} has no complete row with a value for '{label_column.name}'")
    if unlabelled := labels.null_count():
        notes.append(f"Left out {count(unlabelled, 'row')} with no '{label_column.name}'.")
    if incomplete := len(table) - int(kept.sum()) - unlabelled:
        notes.append(f"Left out of the averages {count(incomplete, 'row')} with an empty cell.")

    X = columns_as_queries(model, [values.filter(kept) for values in features])
    sizes = None if weights is None else weights.filter(kept).to_numpy()
    cells = pl.DataFrame({"label": labels.filter(kept), "outside": model.estimators_[0].outside(X)})
    with reworded(table.rows(kept)):
        averages = [
            area_averages(one, X, cells["label"], sizes, part=predictor.part) for one in model.estimators_
        ]
    areas = cells.group_by("label", maintain_order=True).agg(pl.col("outside").any(), cells=pl.len())
    order = np.searchsorted(averages[0][0], areas["label"].to_numpy())
    outside = areas["outside"].to_numpy()[order.argsort()]
    results = predictor.describe([spread for _, spread in averages], outside)
    columns = [areas["label"], areas["cells"], *(pl.Series(values[order]) for values in results)]
    return notes + write_results(output, [label_column.header], ["cells", *predictor.names()], [columns])
