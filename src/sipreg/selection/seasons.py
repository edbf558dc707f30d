"""The family of a trend with seasons.

pattern    log variance of each period's first harmonic
overtones  for each period, the log of the power p by which the j-th harmonic's variance falls, as j⁻ᵖ
drift      for each feature, the log time over which its pattern changes, in its longest periods
anomalies  their log variance
duration   their length: from the data's spacing, below which they are noise, to an eighth of a period
sweep      its log variance
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from sipreg.arrays import Array
from sipreg.covariances import Covariance
from sipreg.covariances.seasons import Fading, Pattern, Periods, Season
from sipreg.data import Observations, Sites
from sipreg.selection.family import Derivatives, Expansion, Family, along
from sipreg.selection.likelihood import RATIO
from sipreg.selection.parameters import Normal, Values

_HARMONICS = np.arange(1.0, 25.0)
_LONGEST_ANOMALY = 1 / 8  # Of a period.
_SWEEP_LENGTH = 2.0  # Ranges of the feature. So long a Matérn process is much like a cubic spline.
_STEP = 1e-5
_TERMS = {
    "pattern": "pattern",
    "overtones": "pattern",
    "drift": "pattern",
    "anomalies": "anomalies",
    "duration": "anomalies",
    "sweep": "sweep",
}
"""The term that each parameter changes."""


class SeasonalFamily(Family):
    def __init__(
        self, trend: Family, periods: Periods, observations: Observations, sweep: Normal | None
    ) -> None:
        """`sweep` is the prior of its log variance, or None to leave the trend as it is."""
        self._trend, self._periods, self.optional = trend, periods, trend.optional
        self._owners = np.repeat(np.arange(len(periods)), [len(own) for own in periods.values()])
        self._spacings = [_spacing(observations.sites.points[:, feature]) for feature in periods]
        each_period, each_feature = np.ones(len(self._owners)), np.ones(len(periods))
        sweep = sweep or Normal.scalar(-np.inf, 0)
        self.priors = trend.priors | {
            "pattern": Normal(-2 * each_period, 6.0),
            "overtones": Normal(np.log(3) * each_period, 0.8),
            "drift": Normal(5.5 * each_feature, 2.0),
            "anomalies": Normal(-8 * each_feature, 5.0),
            "duration": Normal(0 * each_feature, 1.5),
            "sweep": Normal(sweep.mean * each_feature, sweep.std),
        }

    def covariance(self, values: Values) -> Covariance:
        return self._trend.covariance(values)

    def seasons(self, values: Values) -> list[Season]:
        return [self._season(values, index, feature) for index, feature in enumerate(self._periods)]

    def starts(self, rows: int) -> Sequence[Values]:
        """A gentle trend, with patterns from faint to dominant. A supple trend would take the season for its own."""
        first = self._trend.starts(rows)[0]
        return [
            {
                **first,
                "pattern": np.full(len(self._owners), size),
                "anomalies": np.full(len(self._periods), size - 6),
                RATIO: np.array([size + below]),
            }
            for size in (-10.0, -6.0, -2.0, 2.0)
            for below in (-2.0, 1.0)
        ]

    def expand(self, values: Values, sites: Sites) -> Expansion:
        trend = self._trend.expand(values, sites)
        terms = [
            {name: term.matrix(sites, sites) for name, term in vars(season).items() if term}
            for season in self.seasons(values)
        ]

        def differentiate(sensitivity: Array, alpha: Array) -> Derivatives:
            def row(name: str, place: int) -> Array:
                index = int(self._owners[place]) if name in ("pattern", "overtones") else place
                if (term := _TERMS[name]) not in terms[index]:
                    return np.zeros(len(alpha) + 1)
                if name in ("anomalies", "sweep"):  # A log variance, so ∂K is the term itself.
                    return along(terms[index][term], sensitivity, alpha)[0]
                nudged = values | {name: values[name] + _STEP * np.eye(len(values[name]))[place]}
                change = getattr(self.seasons(nudged)[index], term).matrix(sites, sites)
                change -= terms[index][term]
                return along(change, sensitivity, alpha)[0] / _STEP

            rows = {
                name: np.array([row(name, place) for place in range(len(values[name]))]) for name in _TERMS
            }
            return rows | trend.differentiate(sensitivity, alpha)

        total = sum((matrix for own in terms for matrix in own.values()), trend.matrix)
        return Expansion(total, differentiate)

    def _season(self, values: Values, index: int, feature: int) -> Season:
        periods, own = np.array(self._periods[feature]), self._owners == index
        sizes, powers = np.exp(values["pattern"][own]), np.exp(values["overtones"][own])
        drift, anomalies, sweep = (
            float(np.exp(values[name][index])) for name in ("drift", "anomalies", "sweep")
        )
        frequencies = np.outer(2 * np.pi / periods, _HARMONICS)
        shares = sizes[:, None] * _HARMONICS ** -powers[:, None]
        shortest, longest = self._spacings[index], _LONGEST_ANOMALY * periods.max()
        duration = float(shortest * (longest / shortest) ** expit(values["duration"][index]))
        return Season(
            Pattern(feature, 1.0, float(drift * periods.max()), frequencies.ravel(), shares.ravel()),
            Fading(feature, anomalies, duration) if shortest < longest else None,
            Fading(feature, sweep, _SWEEP_LENGTH) if sweep else None,
        )


def _spacing(values: Array) -> float:
    gaps = np.diff(np.unique(values))
    return float(np.median(gaps)) if len(gaps) else 1.0
