"""The kinds of parameter. Each maps its values to one or more columns between 0 and 1, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real as Number
from typing import Any

import numpy as np

from sipreg.arrays import Array


@dataclass(frozen=True)
class Real:
    """A number from `low` to `high`: on a logarithmic scale if `log`, and in multiples of `step` if given."""

    low: float
    high: float
    log: bool = False
    step: float | None = None
    width = 1

    def __post_init__(self) -> None:
        if not -np.inf < self.low <= self.high < np.inf:
            raise ValueError(f"Bounds must be finite and ascending, not {self.low} to {self.high}.")
        if self.log and self.low <= 0:
            raise ValueError(f"A logarithmic scale needs positive bounds, not {self.low} to {self.high}.")
        if self.step is not None and not self.step > 0:
            raise ValueError(f"A step must be positive, not {self.step}.")

    @property
    def count(self) -> float:
        """How many values there are."""
        if self.step is None:
            return 1 if self.low == self.high else np.inf
        return int((self.high - self.low) / self.step + 1e-9) + 1

    def values(self) -> list[Any]:
        return [self.native(self.low + index * (self.step or 0)) for index in range(int(self.count))]

    def encode(self, values: Sequence[Any] | Array) -> Array:
        kinds = () if isinstance(values, np.ndarray) else set(map(type, values))
        if not all(issubclass(kind, Number) for kind in kinds):
            raise ValueError("must be a number")
        numbers, (start, length) = np.asarray(values, float), self._extent
        if not np.isfinite(numbers).all() or (self.log and (numbers <= 0).any()):
            raise ValueError("must be finite" + " and positive" * self.log)
        return (((np.log(numbers) if self.log else numbers) - start) / length)[:, None]

    def numbers(self, columns: Array) -> Array:
        """The values at these places, before any rounding."""
        start, length = self._extent
        scaled = start + length * columns[:, 0]
        return np.exp(scaled) if self.log else scaled

    def snap(self, columns: Array) -> Array:
        """The nearest allowed places."""
        return self.encode(self._allowed(columns)) if self.count < np.inf else np.clip(columns, 0, 1)

    def decode(self, columns: Array) -> list[Any]:
        return [self.native(number) for number in self._allowed(columns)]

    def native(self, number: float) -> Any:
        return float(f"{number:.15g}") if self.step else float(number)

    def _allowed(self, columns: Array) -> Array:
        numbers = self.numbers(columns)
        if self.step is None:
            at_ends = [columns[:, 0] >= 1, columns[:, 0] <= 0]  # Exactly, whatever the rounding.
            return np.select(at_ends, [self.high, self.low], numbers).clip(self.low, self.high)
        return self.low + self.step * np.clip(np.round((numbers - self.low) / self.step), 0, self.count - 1)

    @property
    def _extent(self) -> tuple[float, float]:
        """Half a step beyond each end, so that the end values are drawn as often as the others."""
        margin = (self.step or 0) / 2
        low, high = self.low - margin, self.high + margin
        if self.log:
            low = max(low, self.low / 2)
        start, end = np.log([low, high]) if self.log else (low, high)
        return start, end - start or 1.0


@dataclass(frozen=True)
class Integer(Real):
    """A whole number from `low` to `high`, both included."""

    step: float | None = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(number is None or number % 1 for number in (self.low, self.step)):
            raise ValueError(
                f"An integer's lower bound and step must be whole, not {self.low} and {self.step}."
            )

    def native(self, number: float) -> int:
        return round(number)


@dataclass(frozen=True)
class Categorical:
    """One of some choices, in no order. With `others`, results may be told for values that are not on offer."""

    choices: Sequence[Any]
    others: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "choices", list(self.choices))
        if not self.choices or any(self.choices.count(choice) > 1 for choice in self.choices):
            raise ValueError(f"Choices must be one or more different values, not {self.choices}.")

    @property
    def width(self) -> int:
        return len(self.choices)

    @property
    def count(self) -> float:
        return len(self.choices)

    def values(self) -> list[Any]:
        return list(self.choices)

    def encode(self, values: Sequence[Any]) -> Array:
        if not self.others and not all(value in self.choices for value in values):
            raise ValueError(f"must be one of {self.choices}")
        places = [self.choices.index(value) if value in self.choices else -1 for value in values]
        return np.eye(self.width + 1, self.width)[places]

    def snap(self, columns: Array) -> Array:
        return np.eye(self.width)[columns.argmax(axis=1)]

    def decode(self, columns: Array) -> list[Any]:
        return [self.choices[index] for index in columns.argmax(axis=1)]


Dimension = Real | Categorical


def is_number(value: Any) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool)


def as_dimension(name: str, given: Any) -> Dimension:
    """A pair of numbers is a real range, as in SciPy, and any other list gives choices."""
    if isinstance(given, Real | Categorical):
        return given
    if isinstance(given, str) or not np.iterable(given):
        raise ValueError(
            f"Parameter '{name}' needs (low, high), a list of choices, Real, Integer or Categorical."
        )
    items = list(given)
    numbers = sum(map(is_number, items))
    if numbers == len(items) == 2:
        return Real(float(items[0]), float(items[1]))
    if numbers and (isinstance(given, tuple) or (len(items) == 2 and None in items)):
        raise ValueError(
            f"Parameter '{name}' needs two finite bounds, not {given}. For more, use Real or Categorical."
        )
    return Categorical(items)
