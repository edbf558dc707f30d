"""Where to look next.

A model of the whole space finds basins. A model of the points near the best one, in their own units, takes it
to full precision. The two take turns, and whichever succeeds goes again. Once the best basin has little left
to give, turns go to another basin, and to exploring for a large improvement.

Gains and promises are shares of the objective's spread: from its first values' median down to the least.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sipreg.arrays import Array, Indices
from sipreg.optimise.acquisition import Acquisition
from sipreg.optimise.history import History, Memory
from sipreg.optimise.maximise import Region, maximise, unseen
from sipreg.optimise.space import Space
from sipreg.optimise.surrogate import fit_constraint, fit_objective

_NEARLY_DONE, _DONE = 1e-3, 1e-8
_AMBITION = 0.6  # The improvement that exploring looks for.
_RIDGE = 0.01  # In standard deviations of the values.
_HOPE = 0.01  # A lesser basin is finished when it promises less than this share of its gap to the best.
_MOST_POINTS = 300
_LARGEST = 1e100  # Penalties beyond it would overflow when squared.
_FAILED, _WORKED = 1.0, -0.3  # As a constraint. The boundary between them thereby errs on the safe side.
_ANCHORS = 4
_DESIGN_POOL = 8


class _Found(NamedTuple):
    code: Array
    promise: float
    """Its expected improvement."""


def propose(space: Space, history: History, memory: Memory, seed: int, *, repeat: bool) -> Array | None:
    """The next code, or None if there is none left. With `repeat`, a finished point may be tried again."""
    everything = np.vstack([history.codes, history.pending])
    random = np.random.default_rng([seed, len(everything)])
    if len(everything) < _design_size(space) or np.isfinite(history.values).sum() < 3:
        code = _spread_out(space, everything, random)
        return _spread_out(space, history.pending, random) if code is None and repeat else code
    history = history._replace(values=np.clip(history.values, -_LARGEST, _LARGEST))
    found = _Search(space, history, memory, history.pending if repeat else everything, random).take_turn()
    return found.code if found else None


def _design_size(space: Space) -> int:
    return int(np.clip(2 * len(space.dimensions) + 1, 5, 10))


def _spread_out(space: Space, taken: Array, random: np.random.Generator) -> Array | None:
    """Of a few allowed codes, the one furthest from those taken and from the corners."""
    codes = space.all_codes if space.all_codes is not None else space.allow(random.random((500, space.width)))
    if not len(codes := unseen(codes, taken)):
        return None
    codes = codes[random.permutation(len(codes))[:_DESIGN_POOL]]
    gaps = np.linalg.norm(codes[:, None] - taken, axis=2).min(axis=1, initial=np.inf)
    if space.movable.any():
        gaps = np.minimum(gaps, 1.5 * np.linalg.norm(np.minimum(codes, 1 - codes)[:, space.movable], axis=1))
    return codes[gaps.argmax()]


def _next_turn(turn: str, promise: float) -> str:
    if promise > _NEARLY_DONE:
        cycle = ["whole", "near"]
    elif promise > _DONE:
        cycle = ["near", "other", "explore"]
    else:
        cycle = ["other", "explore"]
    return cycle[(cycle.index(turn) + 1) % len(cycle) if turn in cycle else 0]


@dataclass
class _Search:
    space: Space
    history: History
    memory: Memory
    taken: Array
    random: np.random.Generator

    @cached_property
    def ranked(self) -> Indices:
        """The feasible points, best first."""
        feasible = np.flatnonzero(self.history.feasible)
        return feasible[self.history.values[feasible].argsort(kind="stable")]

    @cached_property
    def spread(self) -> float:
        finite = self.history.values[np.isfinite(self.history.values)]
        return float(np.median(finite[: 2 * _design_size(self.space)]) - finite.min()) or 1.0

    @cached_property
    def neighbourhood(self) -> int:
        """Enough points for a quadratic, where that is not too many."""
        size = int(self.space.smooth.sum())
        return min(8 + size * (size + 3) // 2, 10 + 5 * size)

    @cached_property
    def representatives(self) -> Indices:
        """All points, or else the best ones and an even share of the rest."""
        size, half = len(self.history.codes), _MOST_POINTS // 2
        if size <= _MOST_POINTS:
            return np.arange(size)
        return np.union1d(self.ranked[:half], np.linspace(0, size - 1, half).round().astype(np.intp))

    def take_turn(self) -> _Found | None:
        if not len(self.ranked):
            return self._whole()
        memory, best = self.memory, float(self.history.values[self.ranked[0]])
        if memory.best is None:  # With no memory, as from a spreadsheet, the turns still alternate.
            memory.turn = ("whole", "near")[len(self.taken) % 2]
        elif (memory.best - best) / self.spread > _NEARLY_DONE and memory.turn in ("other", "explore"):
            memory.turn, memory.promise = "near", 1.0
        elif best >= memory.best or memory.promise < _NEARLY_DONE:
            memory.turn = _next_turn(memory.turn, memory.promise)
        memory.best = best

        found, continuous = None, self.space.all_codes is None and self.space.smooth.any()
        if memory.turn == "other" and continuous:
            found = self._other_basin()
        elif memory.turn == "near":
            if continuous and len(self.history.codes) > self.neighbourhood:
                found = self._near(int(self.ranked[0]))
            found = found or self._whole()
            memory.promise = found.promise if found else 0.0
        return found or self._whole(_AMBITION * (memory.turn != "whole"))

    def _whole(self, ambition: float = 0.0) -> _Found | None:
        ones = np.ones(self.space.width)
        anchors = self.ranked[:_ANCHORS] if len(self.ranked) else np.arange(len(self.history.codes))
        region, rows = Region(0 * ones, ones, ones / 2, ones), self.representatives
        return self._best_in(region, rows, "whole", anchors, rows[self.history.feasible[rows]], ambition)

    def _near(self, centre: int) -> _Found | None:
        """Within the reach of a point's nearest neighbours, with its discrete parameters held."""
        codes, smooth = self.history.codes, self.space.smooth
        learned = self.memory.hyperparameters.get("whole plain")
        lengths = learned["lengths"] if learned else np.zeros(len(smooth))
        units = np.exp(np.clip(lengths - lengths[smooth].min(), 0, 3))
        distances = np.linalg.norm((codes - codes[centre]) / units, axis=1)
        rows = distances.argsort(kind="stable")[: self.neighbourhood]
        reach = smooth * units * max(distances[rows[min(smooth.sum() + 2, len(rows) - 1)]], 1e-7)
        low, high = np.clip(codes[centre] - reach, 0, 1), np.clip(codes[centre] + reach, 0, 1)
        if centre not in rows or (high <= low)[smooth].any():  # It is much repeated, or lies out of bounds.
            return None
        region = Region(low, high, codes[centre], units * (distances[rows[-1]] or 1.0))
        only = np.array([centre])
        if centre == self.ranked[0]:
            return self._best_in(region, rows, "near", only, rows[self.history.feasible[rows]])
        return self._best_in(region, rows, "other", only, only)

    def _other_basin(self) -> _Found | None:
        """Near the best point from which the way to each finished basin first leads uphill."""
        (codes, values, _, _), memory = self.history, self.memory
        rows = self.representatives[np.isfinite(values[self.representatives])]
        surrogate, _ = fit_objective(codes[rows] - 0.5, values[rows], memory.hyperparameters, "whole")
        rivals, shares = self.ranked[1:_MOST_POINTS], np.linspace(0, 1, 7)[:-1, None, None]
        for bottom in (self.ranked[0], *(row for row in memory.finished if row < len(codes))):
            if len(rivals):
                paths = codes[rivals] + shares * (codes[bottom] - codes[rivals]) - 0.5
                heights = surrogate.mean(paths.reshape(-1, codes.shape[1])).reshape(len(shares), -1)
                rivals = rivals[heights[1:].max(axis=0) > heights[0] + _RIDGE]
        found = self._near(int(rivals[0])) if len(rivals) else None
        if found and found.promise < _HOPE * (values[rivals[0]] - values[self.ranked[0]]) / self.spread:
            memory.finished.append(int(rivals[0]))
        return found

    def _best_in(
        self,
        region: Region,
        rows: Indices,
        name: str,
        anchors: Indices,
        to_beat: Indices,
        ambition: float = 0.0,
    ) -> _Found | None:
        """The code that promises most over the points `to_beat`, by models of the `rows`."""
        history, warm = self.history, self.memory.hyperparameters
        seen, pending = region.seen(history.codes[rows]), region.seen(history.pending)
        worked = np.isfinite(history.values[rows])
        measured = worked & np.isfinite(history.constraints[rows]).all(axis=1)
        outcomes = list(history.constraints[rows].T)
        if not measured.all():
            outcomes.append(np.where(measured, _WORKED, _FAILED))
        constraints = [
            fit_constraint(seen, outcome, warm, f"{name} constraint {index}")
            for index, outcome in enumerate(outcomes)
            if np.isfinite(outcome).any()
        ]

        objective, goal, unit = None, 0.0, 1.0
        if len(to_beat):
            objective, unit = fit_objective(seen[worked], history.values[rows[worked]], warm, name)
            goal = float(objective.mean(region.seen(history.codes[to_beat])).min())
            if len(unknown := np.vstack([seen[~worked], pending])):
                objective.believe(unknown, floor=goal)
        elif len(pending):
            for constraint in constraints:
                constraint.believe(pending, floor=0.5)
        acquisition = Acquisition(objective, goal - ambition * self.spread / unit, constraints)
        best = maximise(acquisition, self.space, region, history.codes[anchors], self.taken, self.random)
        return None if best is None else _Found(best[0], float(np.exp(best[1]) * unit / self.spread))
