"""The family of charted covariances: a multiquadric of unit core, and a chart whose details can move.

exponent    η = 1 − exp(·)
rate        log of the features' common rate;  rates  of each one's own
A ripple, if the starts have one, adds the logs of its frequency in z, of the radians over which it keeps its
phase, and of the multiquadric's share beside it.
"""

from collections.abc import Sequence

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.chart import Chart, Front, Lens
from sipreg.covariances.charted import Charted
from sipreg.covariances.cored import Multiquadric
from sipreg.covariances.radial import Radial
from sipreg.covariances.rippled import Rippled
from sipreg.data import Sites
from sipreg.linalg import squared_distances
from sipreg.selection.family import Derivatives, Expansion, Family, along, along_features
from sipreg.selection.local.details import Detail, numbered, own_values
from sipreg.selection.parameters import Normal, Values

_STEP = 1e-6
_RIPPLE = {
    "frequency": Normal.scalar(0.5, 1.5),
    "coherence": Normal.scalar(1.2, 0.3),
    "background": Normal.scalar(-1.0, 2.5),
}


class ChartFamily(Family):
    def __init__(self, features: int, details: Sequence[Detail], starts: Sequence[Values]) -> None:
        self._details, self._starts = details, starts
        self.priors = {
            "exponent": Normal.scalar(0, 1.0),
            "rate": Normal.scalar(0.5, 2.0),
            "rates": Normal(np.zeros(features), 1.0 * (features > 1)),
            **(_RIPPLE if "frequency" in starts[0] else {}),
        }
        for index, detail in enumerate(details):
            self.priors |= numbered(detail.priors, index)
        self.optional = tuple((name,) for name in self.priors if name.startswith(("bend", "waves")))

    def starts(self, rows: int) -> Sequence[Values]:
        return self._starts

    def covariance(self, values: Values) -> Charted:
        details = [detail.at(own_values(detail, index, values)) for index, detail in enumerate(self._details)]
        chart = Chart(
            np.exp(values["rate"] + values["rates"]),
            [detail for detail in details if isinstance(detail, Lens)],
            [detail for detail in details if isinstance(detail, Front)],
        )
        return Charted(chart, _radial(values, chart.coordinates))

    def expand(self, values: Values, sites: Sites) -> Expansion:
        covariance = self.covariance(values)
        chart, z = covariance.chart, covariance.chart(sites.points)
        squares = squared_distances(z, z, exact=False)

        def profile(radial: Radial, derivative: int = 0) -> Array:
            factor = float(radial.scaled(np.ones((1, chart.coordinates)))[0, 0]) ** 2
            return factor**derivative * radial.profile(factor * squares, derivative)

        def differentiate(sensitivity: Array, alpha: Array) -> Derivatives:
            derivatives = {}
            for name in values.keys() & {"exponent", *_RIPPLE}:
                nudged = _radial(values | {name: values[name] + _STEP}, chart.coordinates)
                derivatives[name] = along(profile(nudged) - matrix, sensitivity, alpha) / _STEP
            slopes = profile(covariance.radial, 1)
            np.fill_diagonal(slopes, 0.0)

            stretch = np.pad(sites.points * chart.rates, ((0, 0), (0, chart.coordinates - len(chart.rates))))
            moves = self._moves(values, chart, sites.points)
            stacked = [stretch, *(move for own in moves.values() for move in own)]
            by_rates, *rows = along_features(slopes, sensitivity, alpha, z, stacked)
            derivatives |= {
                "rates": by_rates[: len(chart.rates)],
                "rate": by_rates.sum(axis=0, keepdims=True),
            }
            sums = (row.sum(axis=0) for row in rows)
            return derivatives | {name: np.array([next(sums) for _ in own]) for name, own in moves.items()}

        matrix = profile(covariance.radial)
        return Expansion(matrix, differentiate)

    def _moves(self, values: Values, chart: Chart, points: Array) -> dict[str, Array]:
        """For each parameter of a detail, (size, N, coordinates): the derivatives of z, by differences."""
        moves: dict[str, Array] = {}
        columns = {Front: len(chart.rates), Lens: len(chart.rates) + len(chart.fronts)}
        for index, detail in enumerate(self._details):
            own = own_values(detail, index, values)
            kind, changes = type(detail.at(own)), {}
            centre = _share(detail.at(own), points, columns[kind], chart.coordinates)
            for name, value in own.items():
                nudged = [detail.at(own | {name: value + step}) for step in _STEP * np.eye(len(value))]
                shares = np.array([_share(each, points, columns[kind], chart.coordinates) for each in nudged])
                changes[name] = (shares - centre) / _STEP
            moves |= numbered(changes, index)
            columns[kind] += 1
        return moves


def _share(detail: Lens | Front, points: Array, column: int, coordinates: int) -> Array:
    """What one detail adds to z."""
    z = np.zeros((len(points), coordinates))
    if isinstance(detail, Front):
        z[:, column] = detail.height * detail.rise(points[None])[0]
        return z
    shift, peak = detail(points[None])
    z[:, : points.shape[1]] = shift[0]
    if detail.height:
        z[:, column] = peak[0]
    return z


def _radial(values: Values, coordinates: int) -> Radial:
    exponent = 1 - float(np.exp(values["exponent"][0]))
    if "frequency" not in values:
        return Multiquadric(exponent, np.ones(coordinates))
    frequency, coherence, background = (float(np.exp(values[name][0])) for name in _RIPPLE)
    return Rippled(exponent, np.array([coherence / frequency]), coherence, background)
