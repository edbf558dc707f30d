"""Covariance functions and their flat terms: formulas, with no knowledge of fitting."""

from sipreg.covariances.base import Covariance
from sipreg.covariances.matern import Matern
from sipreg.covariances.power import PowerLaw

__all__ = ["Covariance", "Matern", "PowerLaw"]
