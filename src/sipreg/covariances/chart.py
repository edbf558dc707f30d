"""A map of one or two features to coordinates z in which the function is equally smooth everywhere.

lens   magnifies around a centre c. With v = (x − c) / widths and φ = (1 + |v|²)^−decay, it adds zoom · φv to two
       features' own coordinates, and has a further one, height · φ. To a single feature's it adds zoom · ∫φ dv
front  a step along the curve g(x) = 0, for a polynomial g. Its coordinate is height · Φ(g / width),
       averaged over K versions of g where the step's place is in doubt
line   (degree + 1, N, D) the Taylor series of points that move in one direction. Maps give series too
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from math import factorial, prod

import numpy as np
from scipy.special import beta, comb, eval_hermitenorm, ndtr, stdtr

from sipreg.arrays import Array, Indices
from sipreg.covariances import series
from sipreg.data import Order

_REACH = 7.0  # Of a front, in widths.


@dataclass(frozen=True)
class Lens:
    centre: Array
    widths: Array
    decay: float
    zoom: float
    height: float

    def __call__(self, line: Array) -> tuple[Array, Array]:
        """What it adds to the features' coordinates, and its own."""
        offsets = line / self.widths
        offsets[0] -= self.centre / self.widths
        squares = series.multiply(offsets, offsets).sum(axis=2)
        derivatives = [
            prod(-self.decay - step for step in range(n)) * (1 + squares[0]) ** (-self.decay - n)
            for n in range(len(line))
        ]
        profile = series.compose(derivatives, squares)
        if line.shape[2] > 1:
            return self.zoom * series.multiply(profile[..., None], offsets), self.height * profile
        dof, shift = 2 * self.decay - 1, np.empty_like(line)
        shift[0] = beta(0.5, dof / 2) * (stdtr(dof, np.sqrt(dof) * offsets[0]) - 0.5)
        shift[1:] = profile[:-1, :, None] * offsets[1:2] / np.arange(1, len(line))[:, None, None]
        return self.zoom * shift, self.height * profile


@dataclass(frozen=True)
class Front:
    surface: Array
    """The coefficients of g, with an axis for the powers of each feature."""
    width: float
    height: float
    deviations: Array | None = None
    """(K, ...): equally likely errors of those coefficients, if its place is in doubt."""
    reach: float = 0.0
    """The most that they change g near the front."""
    jump: float = 0.0
    """The function's typical change across it."""

    def levels(self, points: Array) -> Array:
        """g"""
        return _polynomials(self.surface[None], points[None])[0, :, 0]

    def rise(self, line: Array) -> Array:
        """From 0 on one side to 1 on the other."""
        rise, near, steps = self._steps(line)
        rise[:, near] = steps.mean(axis=2)
        return rise

    def doubts(self, line: Array) -> Array:
        """(degree + 1, N, K): how far each deviation takes the function off its mean, over √K."""
        _, near, steps = self._steps(line)
        doubts = np.zeros((*line.shape[:2], steps.shape[2]))
        doubts[:, near] = (steps - steps.mean(axis=2, keepdims=True)) * self.jump / np.sqrt(steps.shape[2])
        return doubts

    def doubt_variances(self, points: Array) -> Array:
        _, near, steps = self._steps(points[None])
        variances = np.zeros(len(points))
        variances[near] = self.jump**2 * steps[0].var(axis=1)
        return variances

    def _steps(self, line: Array) -> tuple[Array, Indices, Array]:
        """The rise of a sharp step; the points near the front; and Φ at those for each deviation."""
        levels, sharp = self.levels(line[0]), np.zeros(line.shape[:2])
        sharp[0], near = levels > 0, np.flatnonzero(np.abs(levels) < self.reach + _REACH * self.width)
        surfaces = self.surface[None] if self.deviations is None else self.surface + self.deviations
        places = _polynomials(surfaces / self.width, line[:, near])
        derivatives = [ndtr(places[0])] + [
            eval_hermitenorm(n, -places[0]) * normal_density(places[0]) for n in range(len(line) - 1)
        ]
        return sharp, near, series.compose(derivatives, places)


@dataclass(frozen=True)
class Chart:
    """z holds the features' own coordinates, then those of the fronts, then those of the lenses that have one."""

    rates: Array
    """(D,): of the features' own coordinates, far from any lens."""
    lenses: list[Lens]
    fronts: list[Front]
    folded: float = 0.0
    """If not 0, z is one coordinate: this multiple of the sum of them all. It rises with a single feature."""

    @property
    def coordinates(self) -> int:
        further = len(self.fronts) + sum(bool(lens.height) for lens in self.lenses)
        return 1 if self.folded else len(self.rates) + further

    def __call__(self, points: Array) -> Array:
        return self._series(points[None])[0]

    def chain_rule(self, points: Array, order: Order) -> dict[Order, Array]:
        """A derivative of f(z(x)) is Σ factors[β] · ∂ᵝf."""
        if not (degree := sum(order)):
            return {(): np.ones(len(points))}
        factors: dict[Order, Array] = defaultdict(lambda: np.zeros(len(points)))
        for weight, line in _lines(points, order):
            powers = [series.powers(column) for column in np.moveaxis(self._series(line), 2, 0)]
            terms: dict[Order, Array] = {(): powers[0][0]}
            for own in powers:
                terms = {
                    (*key, n): series.multiply(term, own[n])
                    for (key, term), n in product(terms.items(), range(degree + 1))
                    if sum(key) + n <= degree
                }
            for key, term in terms.items():
                factors[key] += weight * series.highest_derivative(term)
        return {key: factor for key, factor in factors.items() if factor.any() or key[0] == degree}

    def doubts(self, points: Array, order: Order = ()) -> Array:
        """(N, terms): the loadings of a derivative on independent unknowns, for where the steps lie."""
        parts = [
            sum(
                weight * series.highest_derivative(front.doubts(line))
                for weight, line in _lines(points, order)
            )
            for front in self.fronts
        ]
        return np.column_stack([np.empty((len(points), 0)), *parts])

    def _series(self, line: Array) -> Array:
        own, further = line * self.rates, [front.height * front.rise(line) for front in self.fronts]
        for lens in self.lenses:
            shift, peak = lens(line)
            own += shift
            if lens.height:
                further.append(peak)
        if self.folded:
            return self.folded * sum((column[..., None] for column in further), own)
        return np.dstack([own, *further])


def normal_density(z: Array) -> Array:
    """Φ′"""
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def _polynomials(surfaces: Array, line: Array) -> Array:
    """(degree + 1, N, K), by Horner's rule in the first feature."""
    surfaces = surfaces.reshape(*surfaces.shape[:2], -1)
    powers = np.zeros((surfaces.shape[2], *line.shape[:2]))
    powers[0, 0] = 1.0
    for n in range(1, len(powers)):
        powers[n] = series.multiply(powers[n - 1], line[..., -1])
    total = np.zeros((*line.shape[:2], len(surfaces)))
    for coefficients in surfaces.swapaxes(0, 1)[::-1]:
        total = series.multiply(total, line[..., :1]) + np.einsum("kj,jtn->tnk", coefficients, powers)
    return total


def _lines(points: Array, order: Order) -> list[tuple[float, Array]]:
    """A partial derivative as a weighted sum of derivatives along lines, by polarisation."""
    if not (degree := sum(order)):
        return [(1.0, points[None])]
    directions = [(1.0, np.sign(order))]
    if max(order) < degree:
        directions = [
            ((-1) ** (degree - sum(steps)) * comb(order, steps).prod() / factorial(degree), np.array(steps))
            for steps in product(*(range(n + 1) for n in order))
            if any(steps)
        ]
    lines = np.zeros((len(directions), degree + 1, *points.shape))
    lines[:, 0], lines[:, 1] = points, np.array([direction for _, direction in directions])[:, None]
    return [(weight, line) for (weight, _), line in zip(directions, lines, strict=True)]
