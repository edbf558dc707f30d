"""What a suggestion is made from: the results so far, and what the last suggestion handed on."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from sipreg.arrays import Array, Mask
from sipreg.selection.parameters import Values


class History(NamedTuple):
    codes: Array
    values: Array
    """(N,) to be minimised; NaN where the evaluation failed."""
    constraints: Array
    """(N, K), each to be at most 0; NaN where unknown."""
    pending: Array

    @property
    def feasible(self) -> Mask:
        return np.isfinite(self.values) & (self.constraints <= 0).all(axis=1)


@dataclass
class Memory:
    hyperparameters: dict[str, Values] = field(default_factory=dict)
    """Warm starts, by the model's name."""
    turn: str = "whole"
    best: float | None = None
    promise: float = 1.0
    """What the best basin last had left to give, as a share of the objective's spread."""
    finished: list[int] = field(default_factory=list)
    """The points at the bottom of lesser basins that have nothing left to give."""
