"""Arrays that wait on disk, so that only those in use take memory."""

import io
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sipreg.arrays import Array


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
