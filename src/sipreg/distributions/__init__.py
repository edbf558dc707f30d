"""Distributions of predictions, with no knowledge of fitting."""

from sipreg.distributions.bounds import BoundedMixture, Bounds
from sipreg.distributions.distribution import Distribution, KnownMarginals
from sipreg.distributions.mixture import Mixture, total_moments
from sipreg.distributions.student import student_variances, variance_factor

__all__ = [
    "BoundedMixture",
    "Bounds",
    "Distribution",
    "KnownMarginals",
    "Mixture",
    "student_variances",
    "total_moments",
    "variance_factor",
]
