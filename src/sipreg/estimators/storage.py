"""The model file: a ZIP archive of JSON and NumPy arrays, laid out in docs/model-file.md.

It holds the training rows and what was learned from them. Loading solves again, and never runs code.
"""

import json
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from datetime import timedelta
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances import RECORDS
from sipreg.data import Sites
from sipreg.data.tiling import Tiling
from sipreg.distributions import Bounds
from sipreg.encoding import Category, Columns, Globe
from sipreg.encoding.times import span_in_days
from sipreg.estimators.fitted import Fitted
from sipreg.estimators.training import Slopes, Training, Units
from sipreg.files import replacing
from sipreg.inference import Model, Scales
from sipreg.shelf import Shelf
from sipreg.solvers.season_terms import FixedSeasons
from sipreg.solvers.sums import Sums
from sipreg.solvers.tiled import Tiles

FORMAT = "sipreg model"
VERSION = 2
_HEADER = "model.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError)
"""What reading a damaged file may raise."""


@dataclass(frozen=True)
class SavedTarget:
    name: str | None
    training: Training
    bounds: Bounds | None
    units: Units
    models: list[Model]
    pooled_rows: int | None = None

    @classmethod
    def of(cls, name: str | None, fitted: Fitted) -> "SavedTarget":
        models = [fit.model for fit in fitted.posterior.fits]
        return cls(name, fitted.training, fitted.encoding.bounds, fitted.units, models, fitted.pooled_rows)


@dataclass(frozen=True)
class SavedEstimator:
    estimator: str
    parameters: dict[str, Any]
    features: list[str] | None
    columns: Columns
    targets: list[SavedTarget]


def _from_version_1(
    estimator: str,
    parameters: dict[str, Any],
    labels: dict[str, Any],
    training: Training,
    units: Units,
    models: list[Model],
) -> SavedEstimator:
    dates = [labels["features"].index(name) for name in labels["dates"]]
    units = replace(units, noise=units.spread**2 if training.noise_known else training.typical_variance)
    target = SavedTarget(labels["target"], training, None, units, models)
    return SavedEstimator(
        estimator, parameters, labels["features"], Columns(training.X.shape[1], dates), [target]
    )


# The names of these records and of their fields are part of the format.
_RECORDS: dict[str, Callable[..., Any]] = {
    record.__name__: record
    for record in (
        *(SavedEstimator, SavedTarget, Columns, Category, Globe, Bounds),
        *(Training, Slopes, Units, Model, Scales, Sites, FixedSeasons, Sums, Tiles, Tiling, *RECORDS),
    )
} | {"SavedModel": _from_version_1, "Labels": dict}


def write(path: str | PathLike[str], saved: SavedEstimator) -> None:
    arrays: dict[int, tuple[str, Array]] = {}  # By identity, so that targets share their features.
    shelves: list[Shelf] = []

    def encode(value: Any) -> Any:
        if is_dataclass(value):
            return {
                "record": type(value).__name__,
                **{f.name: encode(getattr(value, f.name)) for f in fields(value)},
            }
        if isinstance(value, Shelf):
            shelves.append(value)
            return {"shelf": f"shelf-{len(shelves)}", "keys": list(value)}
        if isinstance(value, dict):
            return {"items": [[encode(key), encode(entry)] for key, entry in value.items()]}
        if isinstance(value, list | tuple):
            return [*map(encode, value)] if isinstance(value, list) else {"tuple": [*map(encode, value)]}
        if isinstance(value, timedelta | np.timedelta64):
            return span_in_days(value)
        if value is None or isinstance(value, str | int | float | np.generic):
            return value.item() if isinstance(value, np.generic) else value
        if (array := np.asarray(value)).dtype.kind in "OU":
            return encode(array.tolist())
        return {"array": arrays.setdefault(id(array), (f"{len(arrays)}.npy", array))[0]}

    header = json.dumps({"format": FORMAT, "version": VERSION, "content": encode(saved)}, indent=1)
    with replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_HEADER, header)
        shelved = (
            (f"shelf-{index}/{key}.npy", shelf[key])
            for index, shelf in enumerate(shelves, 1)
            for key in shelf
        )
        for name, array in chain(arrays.values(), shelved):
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(path: str | PathLike[str]) -> SavedEstimator:
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                text = archive.read(_HEADER)
                header = json.loads(text)
                if header["format"] == FORMAT and header["version"] <= VERSION:
                    content = json.loads(text, object_hook=lambda entry: _decode(entry, archive))["content"]
                    return SavedEstimator(**vars(content))
                version = header["version"] if header["format"] == FORMAT else None
        except _DAMAGE:
            version = None
    if version is None:
        raise ValueError(f"{path} is not a sipreg model file, or it is damaged or cut short.")
    raise ValueError(
        f"{path} has format version {version}, newer than this sipreg reads ({VERSION}). Upgrade sipreg."
    )


def _decode(entry: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    if "record" in entry:
        return _RECORDS[entry.pop("record")](**entry)
    if "shelf" in entry:
        shelf = Shelf()
        for key in entry["keys"]:
            shelf[key] = _decode({"array": f"{entry['shelf']}/{key}.npy"}, archive)
        return shelf
    if "items" in entry:
        return dict(entry["items"])
    if "tuple" in entry:
        return tuple(entry["tuple"])
    if "array" in entry:
        with archive.open(entry["array"]) as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    return entry
