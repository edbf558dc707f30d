"""A categorical feature as columns of zeros and ones, in which all levels are about equally far apart.

A few levels get a column each. Many share 64 columns, of which each level marks half at random. Either way
every level's code has the same sum, and a level that was never seen lies off that plane, where no data are.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sipreg.arrays import TINY, Array

UNSEEN = -1
_MOST_COLUMNS = 64
_UNSEEN_DISTANCE = 0.6  # From the plane. It widens the band by about the target's standard deviation.


@dataclass(frozen=True)
class Category:
    feature: int
    levels: list[str]
    codes: Array
    """(levels, columns)"""

    @classmethod
    def of(cls, feature: int, levels: list[str]) -> "Category":
        if len(levels) <= _MOST_COLUMNS:
            return cls(feature, levels, np.eye(len(levels)))
        marks = np.tile(np.arange(_MOST_COLUMNS) % 2.0, (len(levels), 1))
        return cls(feature, levels, np.random.default_rng(0).permuted(marks, axis=1))

    def ranked(self, places: Array, others: Array) -> "Category":
        """With shared columns dealt out by what the other features hold, and so not by the order of the rows."""
        if len(self.levels) <= _MOST_COLUMNS:
            return self
        standardised = (others - others.mean(axis=0)) / (others.std(axis=0) + TINY)
        # A hash of each row that rounding hardly moves.
        marks = 1 + np.sin(standardised + 1).sum(axis=1) / np.pi
        keys = np.bincount(places.astype(np.intp), marks).round(6)
        return replace(self, codes=self.codes[keys.argsort(kind="stable").argsort()])

    def places(self, labels: list[str]) -> Array:
        """Each label's index among the levels, or `UNSEEN`."""
        return np.array([self._index.get(label, UNSEEN) for label in labels], float)

    def expand(self, places: Array) -> Array:
        unseen = self.codes.mean(axis=0) - _UNSEEN_DISTANCE / np.sqrt(self.codes.shape[1])
        return np.vstack([self.codes, unseen])[places.astype(np.intp)]

    @cached_property
    def _index(self) -> dict[str, int]:
        return {level: index for index, level in enumerate(self.levels)}
