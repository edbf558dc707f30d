"""Find the allowed code of greatest acquisition: the best of many guesses, then up its gradient."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from sipreg.arrays import Array
from sipreg.optimise.acquisition import Acquisition
from sipreg.optimise.space import Space

_GUESSES = 1200
_STARTS = 5
_STEPS = 30
_SAME = 1e-9  # Codes this close are one point.


class Region(NamedTuple):
    """A box of codes, seen by the models as (code − origin) / units."""

    low: Array
    high: Array
    origin: Array
    units: Array

    def seen(self, codes: Array) -> Array:
        return (codes - self.origin) / self.units


def unseen(codes: Array, taken: Array) -> Array:
    if not (len(taken) and len(codes)):
        return codes
    return codes[cdist(codes, taken, "chebyshev").min(axis=1) > _SAME]


def maximise(
    acquisition: Acquisition,
    space: Space,
    region: Region,
    anchors: Array,
    taken: Array,
    random: np.random.Generator,
) -> tuple[Array, float] | None:
    """The best code that is not `taken`, and its acquisition. Guesses crowd around the `anchors`."""
    listed = space.all_codes is not None
    if (codes := space.all_codes) is None:
        codes = space.allow(_guesses(space, region, anchors, random))
    if listed or space.discrete:
        codes = unseen(codes, taken)
    if not len(codes):
        return None
    values = acquisition(region.seen(codes))
    if not listed and space.smooth.any():
        groups = np.array_split(np.arange(len(codes)), _STARTS)
        starts = [values.argmax(), *(group[values[group].argmax()] for group in groups if len(group))]
        climbed = space.allow(_climb(acquisition, space, region, codes[[*dict.fromkeys(starts)]]))
        if len(climbed):
            codes, values = np.vstack([climbed, codes]), np.append(acquisition(region.seen(climbed)), values)
    for row in np.argsort(-values):
        if len(unseen(codes[[row]], taken)):
            return codes[row], float(values[row])
    return None


def _guesses(space: Space, region: Region, anchors: Array, random: np.random.Generator) -> Array:
    """Half anywhere in the region, and half at all distances from the anchors, moving some of their columns."""
    shape, widths = (_GUESSES // 2, space.width), region.high - region.low
    centres = anchors[np.sort(random.integers(len(anchors), size=shape[0]))]
    steps = widths * random.standard_normal(shape) * 10 ** random.uniform(-3, -0.5, (shape[0], 1))
    steps *= random.random(shape) < random.choice([0.3, 1.0], (shape[0], 1))
    anywhere = region.low + widths * random.random(shape)
    # Small steps would seldom change a discrete value.
    jumps = ~space.smooth & (random.random((shape[0], 1)) < 0.3)
    near = np.where(jumps, (centres + 3 * anywhere) / 4, np.clip(centres + steps, region.low, region.high))
    return np.vstack([near, anywhere])


def _climb(acquisition: Acquisition, space: Space, region: Region, starts: Array) -> Array:
    """All starts at once, as one sum."""
    free = space.smooth
    low, widths = region.low[free], (region.high - region.low)[free]

    def codes_at(places: Array) -> Array:
        codes = starts.copy()
        codes[:, free] = low + widths * places.reshape(len(starts), -1)
        return codes

    def loss(places: Array) -> tuple[float, Array]:
        values, gradients = acquisition.with_slopes(region.seen(codes_at(places)))
        return -float(values.sum()), -((gradients / region.units)[:, free] * widths).ravel()

    start = np.clip((starts[:, free] - low) / widths, 0, 1).ravel()
    settings = {"method": "L-BFGS-B", "options": {"maxfun": _STEPS, "ftol": 1e-5}}
    if space.linear:
        limits = {"type": "ineq", "fun": lambda places: space.margins(codes_at(places)).ravel() + 1e-10}
        settings = {"method": "SLSQP", "constraints": limits, "options": {"maxiter": _STEPS}}
    end = minimize(loss, start, jac=True, bounds=[(0, 1)] * len(start), **settings).x
    return codes_at(end if np.isfinite(end).all() else start)
