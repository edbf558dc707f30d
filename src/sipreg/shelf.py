"""Arrays that wait on disk, so that only those in use take memory."""

import io
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from sipreg.arrays import Array, Indices


class Shelf(Mapping[int, Array]):
    """It keeps them in a temporary file, which goes when the shelf does."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self._offsets: dict[int, int] = {}
        weakref.finalize(self, self._file.close)

    def __setitem__(self, key: int, array: Array) -> None:
        with self._lock:
            self._offsets[key] = self._file.seek(0, io.SEEK_END)
            np.save(self._file, array)

    def __getitem__(self, key: int) -> Array:
        with self._lock:
            self._file.seek(self._offsets[key])
            return np.load(self._file)

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._offsets))

    def __len__(self) -> int:
        return len(self._offsets)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shelf, (), None, None, iter(self.items())


class Bins:
    """Numbered tables that grow by a few rows at a time, in a temporary folder that goes with the `with` block."""

    def __init__(self) -> None:
        self._folder, self._lock, self._columns = tempfile.TemporaryDirectory(), threading.Lock(), 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._folder.cleanup()

    def add(self, batch: tuple[Array, Indices]) -> None:
        """From float64 rows in the order of their bins, and how many go to each."""
        table, counts = batch
        self._columns = table.shape[1]
        for index, rows in enumerate(np.split(table, counts.cumsum()[:-1])):
            with self._lock, self._path(index).open("ab") as file:
                file.write(rows.tobytes())

    def take(self, index: int) -> Array:
        """All its rows, in no particular order. That frees their room on the disk."""
        table = np.fromfile(self._path(index)).reshape(-1, self._columns)
        self._path(index).unlink()
        return table

    def _path(self, index: int) -> Path:
        return Path(self._folder.name, str(index))
