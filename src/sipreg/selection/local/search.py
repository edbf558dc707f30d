"""Add lenses and fronts one at a time, while they raise the evidence."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from sipreg.covariances.charted import Charted
from sipreg.data import Observations
from sipreg.inference import Fit, Model, Scales
from sipreg.selection.family import Family
from sipreg.selection.likelihood import RATIO, Likelihood, Problem
from sipreg.selection.local.details import Detail, MovingLens, numbered, own_values
from sipreg.selection.local.family import ChartFamily
from sipreg.selection.local.proposals import propose
from sipreg.selection.noise import NoiseFamily, NoiseLevels
from sipreg.selection.parameters import Normal, Values
from sipreg.selection.priors import Prior
from sipreg.selection.search import Optimum, climb

_RATIO_PRIOR = Normal.scalar(-5.0, 5.0)
_SWEEP = Normal.scalar(-2.0, 3.0)
_LEAST_SCORE, _LEAST_SHARE = 3.0, 0.6  # A proposal's |z|, and that over the best one's.
_LEAST_CURVE_SCORE = 4.0  # The best of a thousand curves often reaches 3.5 by chance.
_COST = 4.0  # Of a detail in log evidence, for having chosen its place among many.
_LENS_HANDICAP = 6.0
# Of the gain so far. With less, a curve only patches the cells that straddle an earlier one.
_LEAST_CURVE_GAIN = 0.04
_PEAK_WIDTH = 0.05
# So low a lens cannot fold the function back within the peak.
_BUMP_PRIORS = {"height": Normal.scalar(-1.3, 0.3), "zoom": Normal.scalar(-3.5, 0.7)}
_SOFT_CELLS = 5
_MOST_DETAILS = (16, 6)  # By the number of features.
_PATIENCE, _HOPELESS = 2, 2.0  # Details beyond the best so far, and the log evidence that they may lose.

_evidence = attrgetter("log_evidence")


class Trial(NamedTuple):
    details: Sequence[Detail]
    optimum: Optimum
    log_evidence: float
    noise_variance: float = 1.0
    """As for `Charted`."""

    @property
    def covariance(self) -> Charted:
        covariance = self.optimum.model().covariance
        assert isinstance(covariance, Charted)
        return replace(covariance, noise_variance=self.noise_variance)

    def model(self) -> Model:
        return replace(self.optimum.model(), covariance=self.covariance)

    def start(self, **changes: float) -> Values:
        """For another climb. Its log ratio counts from the typical one."""
        values = self.optimum.values
        return values | {RATIO: values[RATIO] - self.optimum.problem.typical_ratio} | _values(**changes)


class Search(NamedTuple):
    cells: Observations
    noise: NoiseFamily
    scales: Scales

    def grow(self, *, folding: bool, rippling: bool) -> Trial:
        """One step among many hardly raises the evidence until the others are in too, so this looks ahead.

        A chart that is to be folded gets no soft fronts, whose slope would then carry on beside them.
        """
        starts = [
            _values(rate=rate, exponent=exponent, log_ratio=ratio)
            for rate, exponent in ((0.5, 0.0), (2.0, 0.0), (3.5, -0.5))
            for ratio in (-5.0, 0.0)
        ]
        best = current = plain = self.climb([], starts)
        chirps: list[Trial] = []
        while len(current.details) < min(_MOST_DETAILS[self._features - 1], len(best.details) + _PATIENCE):
            trials = [self._add(current, detail) for detail in self._promising(current)]
            if not (trials := [trial for trial in trials if not (folding and self._is_soft(trial))]):
                break
            chosen = max(trials, key=partial(_merit, current))
            least_gain = -_HOPELESS
            if self._is_curve(chosen.details[-1]):
                least_gain = _LEAST_CURVE_GAIN * (best.log_evidence - plain.log_evidence)
            if chosen.log_evidence - best.log_evidence < least_gain:
                break
            if current is plain and isinstance(chosen.details[0], MovingLens):
                chirps = [trial for trial in trials if isinstance(trial.details[0], MovingLens)]
            best, current = max(best, chosen, key=_evidence), chosen
        if rippling and self._features == 1:
            best = max([best, *map(self._ripple, chirps)], key=_evidence)
        return best

    def refine(self, trial: Trial) -> Trial:
        """On new cells. A peak whose shape the old ones did not show also starts afresh, as a plain bump."""
        trial, lenses = self.climb(trial.details, [trial.start()]), trial.covariance.chart.lenses
        places = [index for index, detail in enumerate(trial.details) if isinstance(detail, MovingLens)]
        for index, lens in zip(places, lenses, strict=True):
            if lens.height and lens.widths.max() < _PEAK_WIDTH:
                details, start = list(trial.details), trial.start()
                details[index] = fresh = MovingLens(lens.centre, float(lens.widths.mean()))
                fresh.priors |= _BUMP_PRIORS
                start |= numbered({name: prior.mean for name, prior in fresh.priors.items()}, index)
                starts = [start | numbered(_values(width=width), index) for width in (-1.0, -0.5, 0.0, 0.5)]
                bump = self.climb(details, starts)
                if bump.log_evidence > trial.log_evidence - _HOPELESS:
                    trial = bump
        return trial

    def prune(self, trial: Trial) -> Trial:
        """Without the lenses that only made up for a misplaced front."""
        for dropped in reversed(range(len(trial.details))):
            if isinstance(trial.details[dropped], MovingLens):
                kept, start = [pair for pair in enumerate(trial.details) if pair[0] != dropped], trial.start()
                for new, (old, detail) in enumerate(kept):
                    start |= numbered(own_values(detail, old, trial.optimum.values), new)
                fewer = self.climb([detail for _, detail in kept], [start])
                trial = max(trial, fewer._replace(noise_variance=trial.noise_variance), key=_evidence)
        return trial

    def climb(self, details: Sequence[Detail], starts: Sequence[Values]) -> Trial:
        return self._climb(details, ChartFamily(self._features, details, starts))

    def on_rows(self, trial: Trial, prior: Prior) -> Trial:
        """Climb once more, with any seasons. The cells must be plain rows."""
        family = prior.with_seasons(
            ChartFamily(self._features, trial.details, [trial.start()]), self.cells, _SWEEP
        )
        rows = self.cells.rescaled(trial.covariance.noise_factors(self.cells.sites.points, self.cells.noise))
        again = self._replace(cells=rows)._climb(trial.details, family)
        return again._replace(noise_variance=trial.noise_variance)

    @property
    def _features(self) -> int:
        return self.cells.sites.points.shape[1]

    def _promising(self, trial: Trial) -> list[Detail]:
        """The proposals that score well. A first lens need not, since a chirp is no single bump."""
        first = not trial.details
        proposals = propose(Fit(replace(trial.model(), noise_field=None), self.cells), first=first)
        least = max(_LEAST_SCORE, _LEAST_SHARE * max(score for score, _ in proposals))
        least_for_curves = max(least, _LEAST_CURVE_SCORE)
        return [
            detail
            for score, detail in proposals
            if score > (least_for_curves if self._is_curve(detail) else least)
            or (first and isinstance(detail, MovingLens))
        ]

    def _is_curve(self, detail: Detail) -> bool:
        return self._features > 1 and not isinstance(detail, MovingLens)

    def _is_soft(self, trial: Trial) -> bool:
        """Whether its newest detail is a front that rises over many cells."""
        if isinstance(trial.details[-1], MovingLens):
            return False
        front = trial.covariance.chart.fronts[-1]
        return bool(np.sum(np.abs(front.levels(self.cells.sites.points)) < front.width) > _SOFT_CELLS)

    def _add(self, earlier: Trial, detail: Detail) -> Trial:
        """With the new detail in, the rest may be far smoother."""
        slower = float(earlier.optimum.values["rate"][0]) - 1
        smoother = [
            earlier.start(rate=min(slower, rate), exponent=0.0, log_ratio=ratio)
            for rate, ratio in ((3.0, 0.0), (0.5, 0.0), (0.5, -4.0))
        ]
        starts = [
            old | numbered(new, len(earlier.details))
            for old in (earlier.start(), *smoother)
            for new in detail.starts
        ]
        return self._quietly([*earlier.details, detail], starts)

    def _ripple(self, trial: Trial) -> Trial:
        """A lens turns a chirp into a steady wave, about as quick as the radial part's own wiggles."""
        typical = float(np.log(2) + trial.optimum.values["exponent"][0]) / 2
        starts = [
            trial.start(frequency=typical + shift, coherence=1.2, exponent=0.0, log_ratio=3.0)
            for shift in np.arange(-1.0, 0.6, 0.25)
        ]
        return self._quietly(trial.details, starts)

    def _quietly(self, details: Sequence[Detail], starts: Sequence[Values]) -> Trial:
        """What passed for varying noise may be signal, so this first climbs with constant noise."""
        if not any(starts[0][name].any() for name in self.noise.priors):
            return self.climb(details, starts)
        quiet = self._replace(noise=NoiseLevels([], self._features)).climb(details, starts)
        trial = self.climb(details, [quiet.start()])
        if trial.model().noise_field is None:
            return trial
        return max(trial, self.climb(details, starts), key=_evidence)

    def _climb(self, details: Sequence[Detail], family: Family) -> Trial:
        problem = Problem(family, self.noise, self.scales, self.cells, _RATIO_PRIOR)
        optimum = climb(problem, self.cells, None)
        # A climb distrusts the likelihood more the more parameters there are, which would skew comparisons.
        point = Likelihood(problem, self.cells).at(problem.parameters.pack(optimum.values))
        evidence = optimum.log_evidence + (1 - optimum.trust) * point.log_likelihood
        return Trial(details, optimum, evidence - _COST * len(details))


def _merit(earlier: Trial, trial: Trial) -> float:
    """A lens can stand in for steps, and worse, so it must gain more than a front. A narrow peak need not."""
    gain = trial.log_evidence - earlier.log_evidence
    if not isinstance(trial.details[-1], MovingLens):
        return gain
    lens = trial.covariance.chart.lenses[-1]
    if lens.height and lens.widths.max() < 3 * _PEAK_WIDTH:
        return gain
    return gain - float(np.clip(gain / 2, 0, _LENS_HANDICAP + abs(gain) / 10))


def _values(**numbers: float) -> Values:
    return {name: np.array([number]) for name, number in numbers.items()}
