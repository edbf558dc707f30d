"""Solvers that have no eigenvalues, and pay for each λ.

L and log q are smooth in t = log λ on a scale of about 1, whatever N is. So a few values around the
likelihood's peak and a spline give the evidence, with Σw = dL/dt and Σw² = dL/dt − d²L/dt².
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar

import numpy as np
from scipy.interpolate import make_interp_spline

from sipreg import progress
from sipreg.arrays import TINY, Array
from sipreg.solvers.contract import Evidence, Score, Solver

_NEGLIGIBLE = 20.0  # Log likelihood below the peak's.
_FLAT = 1e-3  # A change in log likelihood that marks the plateau at either end.
_MARGIN = 16.0  # In t, beyond the eigenvalues.
_LONGEST_STRIDE = 2.0


class SampledSolver(Solver):
    batch: ClassVar[int] = 1
    """How many ratios cost about as much as one."""
    ratio_step: ClassVar[float] = 0.7
    """The spacing in t that the spline needs."""

    _spline = None

    @abstractmethod
    def terms(self, ratios: Array) -> tuple[Array, Array]:
        """L and q at each λ."""

    @property
    def least_log_ratio(self) -> float:
        """Where the search gives up."""
        return self.log_ratio_range[0] - 4 * _MARGIN

    def evidence(self, ratios: Array) -> Evidence:
        if self._spline is None:  # λ is fixed. Only the degrees of freedom need its neighbours.
            steps = np.array([0.0, -0.05, 0.05] if ratios.all() else [0.0])
            log_det, quadratic = (
                term.reshape(len(steps), -1) for term in self.terms(np.outer(np.exp(steps), ratios).ravel())
            )
            noise_dof = (log_det[-1] - log_det[len(steps) // 2]) / 0.1
            return Evidence(log_det[0], quadratic[0], self.dof - noise_dof, np.zeros(len(ratios)))
        logs = np.log(ratios)
        (excess, log_quadratic), slopes, bends = (self._spline(logs, order).T for order in range(3))
        signal_dof = np.clip(-slopes[0], 0, self.dof)
        spread = np.maximum(signal_dof - signal_dof**2 / max(self.dof, 1) - bends[0], 0)
        return Evidence(excess + self.dof * logs, np.exp(log_quadratic), signal_dof, spread)

    def survey(self, score: Score, guess: float | None) -> tuple[float, float]:
        (low, high), count = self.log_ratio_range, max(self.batch, 3)
        wanted: Array = np.linspace(low, high, count)
        if guess is not None or self.batch == 1:
            centre = (low + high) / 2 if guess is None else guess
            wanted = centre + self.ratio_step * (np.arange(count) - count // 2)
        known = np.empty((4, 0))
        while len(wanted):
            progress.report("finding the noise level")
            terms = self.terms(np.exp(wanted))
            known = np.hstack([known, [wanted, *terms, score(np.exp(wanted), *terms)]])
            known = known[:, known[0].argsort()]
            first, last = _span(known[3])
            wanted = self._next_ratios(known[0], known[3], first, last)

        # On a plateau it could be anywhere, far from the others.
        peak = np.clip(known[3].argmax(), first, last)
        near = np.abs(known[0] - known[0, peak]) < 4.5 * self.ratio_step
        near[max(min(first, len(near) - 3), 0) : max(last, 2) + 1] = True
        logs, log_det, quadratic, _ = known[:, near]
        smooth = np.column_stack([log_det - self.dof * logs, np.log(quadratic + TINY)])
        self._spline = make_interp_spline(logs, smooth, k=5 if len(logs) > 7 else min(len(logs) - 1, 3))
        return float(logs[0]), float(logs[-1])

    def _next_ratios(self, logs: Array, scores: Array, first: int, last: int) -> Array:
        """Where to look next: past an end that still matters, or else within the gaps that are too wide."""
        low, high = self.log_ratio_range
        for end, inward, limit in ((0, 1, self.least_log_ratio), (-1, -2, high + 2 * _MARGIN)):
            side = np.sign(logs[end] - logs[inward])
            rise = scores[end] - scores[inward]
            matters = scores[end] > scores.max() - (_NEGLIGIBLE if self.exact else _NEGLIGIBLE / 4)
            # A plateau ends the search, unless it is the one at the other end of the range.
            level = (
                abs(rise) < _FLAT * (1 if self.exact else 100) and side * (logs[end] - (low + high) / 2) > 0
            )
            if matters and not level and side * (limit - logs[end]) > 0:
                stride = min(abs(logs[end] - logs[inward]) * (1.5 if self.batch == 1 else 1), _LONGEST_STRIDE)
                return logs[end] + side * stride * np.arange(1, self.batch + 1)
        if not self.exact:  # Only the peak itself is worth resolving.
            first, last = max(int(scores.argmax()) - 1, 0), min(int(scores.argmax()) + 1, len(logs) - 1)
        starts, widths = logs[first:last], np.diff(logs[first : last + 1])
        pieces = np.ceil(widths / (1.6 * self.ratio_step if self.batch == 1 else self.ratio_step) - 1e-6)
        pieces = np.minimum(pieces, max(2, self.batch // 2 + 1)).astype(int)
        inner = [
            start + width * np.arange(1, n) / n
            for start, width, n in zip(starts, widths, pieces, strict=True)
        ]
        return np.concatenate([np.empty(0), *inner])


class Smoother(SampledSolver):
    @abstractmethod
    def smooth(self, ratio: float, targets: Iterable[Array]) -> Iterator[Array]:
        """The means at the data, had each of these been the values."""


def _span(scores: Array) -> tuple[int, int]:
    """The points that enclose all that matter, without the plateaus at the ends."""
    matters = np.flatnonzero(scores > scores.max() - _NEGLIGIBLE)
    changes = np.flatnonzero(np.abs(np.diff(scores)) > _FLAT)
    if not len(changes):
        return 0, len(scores) - 1
    return int(max(matters[0] - 1, changes[0])), int(min(matters[-1] + 1, changes[-1] + 1))
