"""Radial covariances with a length scale to learn for each feature, or one for all."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances import Matern, PowerLaw
from sipreg.covariances.radial import Radial
from sipreg.data import Sites
from sipreg.linalg import squared_distances
from sipreg.selection.family import Derivatives, Expansion, Family, along, along_features
from sipreg.selection.likelihood import RATIO
from sipreg.selection.parameters import Normal, Values

FEATURE_SCALE_STD = 1.3
"""Of each log length scale about their common level."""

_STEP = 1e-5
_TYPICAL_LENGTH = 0.5  # Of the diagonal of the data's box.
_COMMON_LENGTH_STD = 1.5
_LOG_VARIANCE_STD = 4.0


class Stretched(Family):
    """The length scales are the template's times exp(length + lengths[d])."""

    shape: tuple[str, ...] = ()
    """Single parameters of the profile."""

    @abstractmethod
    def covariance(self, values: Values) -> Radial: ...

    def expand(self, values: Values, sites: Sites) -> Expansion:
        if sites.orders is not None:
            return super().expand(values, sites)
        covariance = self.covariance(values)
        points = covariance.scaled(sites.points)
        squares = squared_distances(points, points, exact=covariance.smoothness < 1)
        np.fill_diagonal(squares, 0.0)
        radial = covariance.profile(squares.copy())

        def differentiate(sensitivity: Array, alpha: Array) -> Derivatives:
            derivatives = {"variance": along(radial, sensitivity, alpha)} if "variance" in values else {}
            for name in self.shape:
                nudged = self.covariance(values | {name: values[name] + _STEP}).profile(squares.copy())
                derivatives[name] = along((nudged - radial) / _STEP, sensitivity, alpha)
            slopes = covariance.finite_profile(squares, 1)
            np.fill_diagonal(slopes, 0.0)
            [rows] = along_features(slopes, sensitivity, alpha, points, [-points])
            return derivatives | {"lengths": rows, "length": rows.sum(axis=0, keepdims=True)}

        return Expansion(radial + covariance.constant if covariance.constant else radial, differentiate)


class StretchedPowerLaw(Stretched):
    """The paper's process on scaled features. A common factor would only change λ, so there is none."""

    def __init__(self, regularity: float, features: int) -> None:
        self._regularity = regularity
        self.priors = {"lengths": Normal(np.zeros(features), FEATURE_SCALE_STD * (features > 1))}

    def start_with(self, lengths: Array) -> Values:
        return {"lengths": np.log(lengths) - np.log(lengths).mean()}

    def covariance(self, values: Values) -> PowerLaw:
        return PowerLaw(self._regularity, np.exp(values["lengths"]))


class MaternFamily(Stretched):
    def __init__(self, template: Matern, learned: set[str]) -> None:
        """`learned` may name the common "length", each feature's own "lengths", and the "variance"."""
        self._template, features = template, len(template.length_scales)
        typical = np.log(_TYPICAL_LENGTH * np.sqrt(features))
        self.priors = {"length": Normal.scalar(0, 0), "lengths": Normal(np.zeros(features), 0)}
        if "length" in learned:
            self.priors["length"] = Normal.scalar(typical, _COMMON_LENGTH_STD)
        if "lengths" in learned and features > 1:
            self.priors["lengths"] = Normal(np.zeros(features), FEATURE_SCALE_STD)
        if "variance" in learned:
            self.priors["variance"] = Normal.scalar(0, _LOG_VARIANCE_STD)

    def covariance(self, values: Values) -> Matern:
        lengths = self._template.length_scales * np.exp(values["length"] + values["lengths"])
        variance = self._template.variance * np.exp(values.get("variance", [0.0])[0])
        return replace(self._template, length_scales=lengths, variance=float(variance))

    def start_with(self, lengths: Array) -> Values:
        logs = np.log(lengths / self._template.length_scales)
        common = logs.mean() if self.priors["lengths"].std else logs.min()
        return {"length": np.array([common]), "lengths": logs - common}

    def starts(self, rows: int) -> Sequence[Values]:
        """From long to a few spacings. Starting only long would take quick waves for noise."""
        typical, features = self.priors["length"].mean, len(self.priors["lengths"].mean)
        finest = min(-1.0, np.log(8.0) - np.log(rows) / features)
        lengths = typical + np.linspace(0, finest, 1 + int(np.ceil(-finest / 1.3)))[:, None]
        return [{"length": length, RATIO: np.array([ratio])} for length in lengths for ratio in (-3.0, 0.5)]
