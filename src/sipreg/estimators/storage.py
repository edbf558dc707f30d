"""The model file: a ZIP archive of JSON and NumPy arrays, laid out in docs/model-file.md.

It holds the training rows and what was learned from them. Loading solves again, and never runs code.
"""

import json
import zipfile
import zlib
from dataclasses import dataclass, fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances import Matern, PowerLaw
from sipreg.covariances.learned import CoredPowerLaw, Learned, Multiquadric
from sipreg.covariances.noise import NoiseByOrder, NoiseTrend
from sipreg.covariances.power import BentPowerLaw
from sipreg.covariances.warps import Warp
from sipreg.data import Sites
from sipreg.estimators.training import Slopes, Training, Units
from sipreg.files import replacing
from sipreg.inference import Model, Scales

FORMAT = "sipreg model"
VERSION = 1
_HEADER = "model.json"


@dataclass(frozen=True)
class Labels:
    features: list[str] | None
    target: str | None
    dates: list[str]


@dataclass(frozen=True)
class SavedModel:
    estimator: str
    parameters: dict[str, Any]
    labels: Labels
    training: Training
    units: Units
    models: list[Model]


# The names of these records and of their fields are part of the format.
_RECORDS = {
    record.__name__: record
    for record in (
        *(SavedModel, Labels, Training, Slopes, Units, Model, Scales, Sites),
        *(
            PowerLaw,
            BentPowerLaw,
            Multiquadric,
            Matern,
            Learned,
            CoredPowerLaw,
            Warp,
            NoiseByOrder,
            NoiseTrend,
        ),
    )
}


def write(path: str | PathLike[str], saved: SavedModel) -> None:
    arrays: dict[str, Array] = {}

    def encode(value: Any) -> Any:
        if is_dataclass(value):
            return {"record": type(value).__name__, **{f.name: getattr(value, f.name) for f in fields(value)}}
        if isinstance(value, np.generic):
            return value.item()
        arrays[name := f"{len(arrays)}.npy"] = np.asarray(value)
        return {"array": name}

    header = json.dumps({"format": FORMAT, "version": VERSION, "content": saved}, default=encode, indent=1)
    with replacing(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_HEADER, header)
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read(path: str | PathLike[str]) -> SavedModel:
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                text = archive.read(_HEADER)
                header = json.loads(text)
                if header["format"] == FORMAT and header["version"] <= VERSION:
                    content = json.loads(text, object_hook=lambda entry: _decode(entry, archive))["content"]
                    return SavedModel(**vars(content))
                version = header["version"] if header["format"] == FORMAT else None
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            KeyError,
            OSError,
            RuntimeError,
            TypeError,
            ValueError,
        ):
            version = None
    if version is None:
        raise ValueError(f"{path} is not a sipreg model file, or it is damaged or cut short.")
    raise ValueError(
        f"{path} has format version {version}, newer than this sipreg reads ({VERSION}). Upgrade sipreg."
    )


def _decode(entry: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    if "record" in entry:
        return _RECORDS[entry.pop("record")](**entry)
    if "array" in entry:
        with archive.open(entry["array"]) as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    return entry
