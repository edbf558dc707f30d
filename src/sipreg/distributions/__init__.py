"""Distributions of predictions, with no knowledge of fitting."""

from sipreg.distributions.distribution import Distribution, KnownMarginals
from sipreg.distributions.mixture import Mixture, variance_factor

__all__ = ["Distribution", "KnownMarginals", "Mixture", "variance_factor"]
