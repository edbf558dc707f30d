"""Covariance functions and their flat terms: formulas, with no knowledge of fitting."""

from sipreg.covariances.base import Covariance
from sipreg.covariances.chart import Chart, Front, Lens
from sipreg.covariances.charted import Charted
from sipreg.covariances.comparable import Comparable
from sipreg.covariances.cored import CoredPowerLaw, Multiquadric
from sipreg.covariances.learned import Learned
from sipreg.covariances.matern import Matern
from sipreg.covariances.noise import NoiseByOrder, NoiseTrend
from sipreg.covariances.power import BentPowerLaw, PowerLaw
from sipreg.covariances.rippled import Rippled
from sipreg.covariances.seasons import Fading, Pattern, Season
from sipreg.covariances.warps import Warp

__all__ = ["RECORDS", "Covariance", "Matern", "PowerLaw"]

RECORDS: tuple[type, ...] = (
    *(PowerLaw, Comparable, BentPowerLaw, Multiquadric, Matern, Learned, CoredPowerLaw, Warp),
    *(Season, Pattern, Fading, NoiseByOrder, NoiseTrend),
    *(Charted, Chart, Lens, Front, Rippled),
)
"""What a model file can hold. Their names and those of their fields are part of its format."""
