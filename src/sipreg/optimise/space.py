"""Where the search may go. A point is a dictionary of values; its code is a row of (C,) numbers in [0, 1]."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np
from scipy.optimize import linprog

from sipreg.arrays import Array, Mask
from sipreg.optimise.dimensions import Dimension, Integer, Real

Point = dict[str, Any]

_MOST_ENUMERATED = 5000
_MOST_STEPPED = 50
_SLACK = 1e-9  # Of a linear constraint, relative to its terms.
_PROJECTIONS = 60


@dataclass(frozen=True)
class Linear:
    """lower ≤ Σ weights[name] · value[name] ≤ upper"""

    weights: Mapping[str, float]
    lower: float = -np.inf
    upper: float = np.inf


@dataclass(frozen=True)
class Space:
    dimensions: Mapping[str, Dimension]
    fixed: Point = field(default_factory=dict)
    linear: Sequence[Linear] = ()
    candidates: Sequence[Point] | None = None

    def __post_init__(self) -> None:
        if not self.dimensions:
            raise ValueError("There are no parameters to search over.")
        for name in (*self.fixed, *(name for constraint in self.linear for name in constraint.weights)):
            if name not in self.dimensions:
                raise ValueError(f"There is no parameter '{name}'; there are {', '.join(self.dimensions)}.")
        for constraint in self.linear:
            if not all(isinstance(self.dimensions[name], Real) for name in constraint.weights):
                raise ValueError("A linear constraint cannot involve a categorical parameter.")
        _ = self._held, self.linear and self._corners  # Both refuse what cannot be.
        for name, value in self.fixed.items():
            if isinstance(self.dimensions[name], Integer) and value % 1:
                raise ValueError(f"Parameter '{name}' must be fixed at a whole number, not {value}.")

    @cached_property
    def columns(self) -> dict[str, slice]:
        ends = np.cumsum([dimension.width for dimension in self.dimensions.values()]).tolist()
        return {
            name: slice(end - d.width, end)
            for (name, d), end in zip(self.dimensions.items(), ends, strict=True)
        }

    @property
    def width(self) -> int:
        return sum(dimension.width for dimension in self.dimensions.values())

    @cached_property
    def movable(self) -> Mask:
        """The columns of the free numeric parameters."""
        return self._mask([name for name, d in self._free.items() if isinstance(d, Real) and d.count > 1])

    @cached_property
    def smooth(self) -> Mask:
        """Those with so many values that a gradient may be followed."""
        return self.movable & self._mask([name for name, d in self._free.items() if d.count > _MOST_STEPPED])

    @cached_property
    def stepless(self) -> Mask:
        return self._mask([name for name, dimension in self.dimensions.items() if dimension.count == np.inf])

    @property
    def discrete(self) -> bool:
        return any(dimension.count < np.inf for dimension in self._free.values())

    def encode(self, points: Sequence[Point]) -> Array:
        parts = []
        for name, dimension in self.dimensions.items():
            try:
                parts.append(dimension.encode([point[name] for point in points]))
            except KeyError:
                raise ValueError(f"A point lacks the parameter '{name}'.") from None
            except ValueError as error:
                raise ValueError(f"Parameter '{name}' {error}.") from None
        return np.hstack(parts)

    def decode(self, code: Array) -> Point:
        if self.candidates is not None:
            return dict(self.candidates[int(np.abs(self._candidate_codes - code).sum(axis=1).argmin())])
        values = {name: d.decode(code[None, self.columns[name]])[0] for name, d in self.dimensions.items()}
        return values | self.fixed

    @cached_property
    def all_codes(self) -> Array | None:
        """Every allowed code, if they are listed or few."""
        if self.candidates is not None:
            codes, (columns, held) = self._candidate_codes, self._held
            codes = codes[(np.abs(codes[:, columns] - held) < 1e-12).all(axis=1)]
        elif prod(dimension.count for dimension in self._free.values()) <= _MOST_ENUMERATED:
            rows = product(*(dimension.values() for dimension in self._free.values()))
            codes = self.encode([dict(zip(self._free, row, strict=True)) | self.fixed for row in rows])
        else:
            return None
        return codes[self.satisfies(codes)]

    def allow(self, codes: Array) -> Array:
        """Allowed codes near these. Those for which none is found are left out."""
        codes = self._snap(codes)
        if self.linear:
            codes = self._settle(codes)
            # Projections stall between nearly parallel constraints.
            if (stuck := ~self.satisfies(codes)).any():
                codes[stuck] = self._settle(self._among_corners(codes[stuck]))
            codes = codes[self.satisfies(codes)]
        return codes

    def holds(self, codes: Array) -> Mask:
        """Which codes are allowed."""
        return (np.abs(self._snap(codes) - codes) < 1e-9).all(axis=1) & self.satisfies(codes)

    def satisfies(self, codes: Array) -> Mask:
        return (self.margins(codes) >= -_SLACK).all(axis=1)

    def margins(self, codes: Array) -> Array:
        """(M, bounds): by how much each finite bound of a linear constraint is kept, relative to its terms."""
        if not self.linear:
            return np.empty((len(codes), 0))
        matrix, bounds = self._inequalities
        return bounds - self._numbers(codes) @ matrix.T

    @cached_property
    def _free(self) -> dict[str, Dimension]:
        return {name: dimension for name, dimension in self.dimensions.items() if name not in self.fixed}

    @cached_property
    def _held(self) -> tuple[Mask, Array]:
        """The fixed parameters' columns and codes."""
        some = {
            name: dimension.decode(np.zeros((1, dimension.width)))[0]
            for name, dimension in self._free.items()
        }
        columns = self._mask(list(self.fixed))
        return columns, self.encode([some | self.fixed])[0, columns]

    @cached_property
    def _candidate_codes(self) -> Array:
        return self.encode(self.candidates or [])

    @cached_property
    def _constrained(self) -> dict[str, Real]:
        named = {name for constraint in self.linear for name in constraint.weights}
        return {name: d for name, d in self.dimensions.items() if name in named and isinstance(d, Real)}

    @cached_property
    def _inequalities(self) -> tuple[Array, Array]:
        """A and b in A · numbers ≤ b, each row in units of the range that it spans."""
        rows = [
            [*(sign * constraint.weights.get(name, 0.0) for name in self._constrained), sign * bound]
            for constraint in self.linear
            for sign, bound in ((-1, constraint.lower), (1, constraint.upper))
            if np.isfinite(bound)
        ]
        table = np.array(rows, float).reshape(-1, len(self._constrained) + 1)
        ranges = [dimension.high - dimension.low for dimension in self._constrained.values()]
        spans = np.abs(table[:, :-1]) @ ranges
        table /= np.where(spans > 0, spans, 1.0)[:, None]
        return table[:, :-1], table[:, -1]

    def _mask(self, names: Sequence[str]) -> Mask:
        mask = np.zeros(self.width, bool)
        for name in names:
            mask[self.columns[name]] = True
        return mask

    def _numbers(self, codes: Array) -> Array:
        return np.column_stack(
            [d.numbers(codes[:, self.columns[name]]) for name, d in self._constrained.items()]
        )

    def _snap(self, codes: Array) -> Array:
        codes = np.clip(codes, 0, 1)
        for name, dimension in self._free.items():
            if dimension.count < np.inf:
                codes[:, self.columns[name]] = dimension.snap(codes[:, self.columns[name]])
        codes[:, self._held[0]] = self._held[1]
        return codes

    def _project(self, codes: Array, moving: Sequence[str]) -> Array:
        """Alternate projections onto each constraint and the box. A value at its bound is not pushed further."""
        matrix, bounds = self._inequalities
        low, high = np.array([(dimension.low, dimension.high) for dimension in self._constrained.values()]).T
        numbers = self._numbers(codes)
        reach = (high - low) ** 2 * [name in moving for name in self._constrained]
        for _ in range(_PROJECTIONS):
            if (numbers @ matrix.T <= bounds + _SLACK / 1000).all():
                break
            for row, bound in zip(matrix, bounds, strict=True):
                directions = reach * row * np.where(row > 0, numbers > low, numbers < high)
                excess = np.maximum(numbers @ row - bound, 0) / np.maximum(directions @ row, 1e-300)
                moved = np.clip(numbers - np.minimum(excess, 1e100)[:, None] * directions, low, high)
                numbers = np.where(reach > 0, moved, numbers)
        return self._with_numbers(codes, numbers)

    def _among_corners(self, codes: Array) -> Array:
        """With the constrained numbers at a mix of the corners, which is allowed since their hull is."""
        irrationals = np.sqrt(np.arange(2, len(self._corners) + 2))
        scattered = (
            1e4 * codes.sum(axis=1, keepdims=True) * irrationals % 1
        )  # As if at random, but repeatable.
        weights = (scattered + 1e-9) ** 8  # Uneven, or all would crowd at the centre.
        return self._with_numbers(codes, weights / weights.sum(axis=1, keepdims=True) @ self._corners)

    def _settle(self, codes: Array) -> Array:
        if self.discrete:
            codes = self._snap(self._project(codes, list(self._free)))
        stepless = [name for name, dimension in self._free.items() if dimension.count == np.inf]
        return self._project(codes, stepless)

    def _with_numbers(self, codes: Array, numbers: Array) -> Array:
        codes = codes.copy()
        for (name, dimension), column in zip(self._constrained.items(), numbers.T, strict=True):
            codes[:, self.columns[name]] = dimension.encode(column)
        return codes

    @cached_property
    def _corners(self) -> Array:
        """Vertices of what the linear constraints allow, at each extreme of each of their parameters."""
        bounds = [
            (self.fixed.get(name, d.low), self.fixed.get(name, d.high))
            for name, d in self._constrained.items()
        ]
        programs = [
            linprog(sign * unit, *self._inequalities, bounds=bounds)
            for unit in np.eye(len(bounds))
            for sign in (-1, 1)
        ]
        if not all(program.success for program in programs):
            raise ValueError("No point within the bounds meets the linear constraints.")
        return np.array([program.x for program in programs])
