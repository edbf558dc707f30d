"""Lenses and fronts as functions of parameters, whose priors are centred on where they were proposed.

Sizes and widths are learned as logarithms. Among the parameters of a chart, a detail's carry its index.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np
from numpy.polynomial.polynomial import polyvander2d
from scipy.special import factorial

from sipreg.arrays import Array
from sipreg.covariances.chart import Front, Lens
from sipreg.selection.parameters import Normal, Values

Entry = TypeVar("Entry")

CURVE_DEGREE = 7
_WAVE_SIZE, _WAVE_LENGTH = 0.08, 0.22
_ENDS = np.array([[[-0.5], [0.5]]])
_HEIGHT = Normal.scalar(0, 1.5)
_SIZES = np.array([[-1.5], [0.0], [1.5]])  # Where the climbs start.


class Detail(ABC):
    priors: dict[str, Normal]
    starts: Sequence[Values] = ()

    @abstractmethod
    def at(self, values: Values) -> Lens | Front: ...


class MovingLens(Detail):
    """With one feature, its zoom counts all that it adds across the range, since its centre may lie beyond."""

    def __init__(self, centre: Array, width: float) -> None:
        self._centre, self._width = centre, width
        self.priors = {"shift": Normal(np.zeros(len(centre)), 1.5), "width": Normal.scalar(0, 1.2)}
        if len(centre) == 1:
            self.priors |= {"decay": Normal.scalar(-0.7, 0.8), "zoom": Normal.scalar(1.0, 1.5)}
            self.starts = [{"zoom": size + 1} for size in _SIZES]
        else:
            self.priors |= {"decay": Normal.scalar(0.5, 1.0), "zoom": Normal.scalar(-2.5, 1.5)}
            self.priors |= {"widths": Normal(np.zeros(2), 0.4), "height": _HEIGHT}
            self.starts = [{"height": size} for size in _SIZES]

    def at(self, values: Values) -> Lens:
        centre, widths = self._centre + self._width * values["shift"], self._width * np.exp(values["width"])
        decay, zoom = _size(values, "decay"), _size(values, "zoom")
        if len(centre) > 1:
            return Lens(centre, widths * np.exp(values["widths"]), decay, zoom, _size(values, "height"))
        lens = Lens(centre, widths, 0.5 + decay, 1.0, 0.0)
        return replace(lens, zoom=zoom / max(float(np.ptp(lens(_ENDS)[0])), 1e-6))


class MovingFront(Detail):
    """g starts with a slope of about 1. With two features it can turn, and on evidence bend and wave."""

    def __init__(self, surface: Array, width: float, start: Values | None = None) -> None:
        self._surface, self._width = surface, width
        self.bases = curve_bases() if surface.ndim > 1 else {"place": np.array([[3 * width, 0.0]])}
        self.priors = {"width": Normal.scalar(0, 0.7), "height": _HEIGHT}
        self.priors |= {name: Normal(np.zeros(len(basis)), 1.0) for name, basis in self.bases.items()}
        self.starts = [{"height": size, **(start or {})} for size in _SIZES]

    def at(self, values: Values) -> Front:
        change = sum(values[name] @ basis for name, basis in self.bases.items())
        surface = self._surface + np.reshape(change, self._surface.shape)
        return Front(surface, self._width * _size(values, "width"), _size(values, "height"))


class SettledFront(Detail):
    def __init__(self, front: Front) -> None:
        self.front, self.priors = front, {"height": _HEIGHT}

    def at(self, values: Values) -> Front:
        return replace(self.front, height=_size(values, "height"))


def numbered(entries: Mapping[str, Entry], index: int) -> dict[str, Entry]:
    return {f"{name} {index}": entry for name, entry in entries.items()}


def own_values(detail: Detail, index: int, values: Values) -> Values:
    return {
        name: values[key] for name, key in zip(detail.priors, numbered(detail.priors, index), strict=True)
    }


def curve_terms(points: Array) -> Array:
    """(terms, N): the monomials of a curve's g."""
    return polyvander2d(points[:, 0], points[:, 1], [CURVE_DEGREE] * 2).T


@cache
def curve_bases() -> dict[str, Array]:
    """The ways in which a curve's g can change, (P, terms) each, scaled to parameters of prior N(0, I).

    The waves are the Taylor terms of a process with a squared-exponential covariance.
    """
    powers = np.indices((CURVE_DEGREE + 1,) * 2).reshape(2, -1)
    degrees, terms = powers.sum(axis=0), np.eye(powers.shape[1])
    waves = terms * _WAVE_SIZE / (_WAVE_LENGTH**degrees * np.sqrt(factorial(powers).prod(axis=0)))
    return {
        "place": (terms * np.where(degrees, 0.25, 0.08))[degrees < 2],
        "bend": 0.6 * terms[degrees == 2],
        "waves": waves[(degrees >= 2) & (degrees <= CURVE_DEGREE)],
    }


def _size(values: Values, name: str) -> float:
    return float(np.exp(values[name][0]))
