"""The estimators: they hold parameters, validate once, and wire the layers below together."""

from sipreg.estimators.base import ProcessRegressor
from sipreg.estimators.loading import load
from sipreg.estimators.matern import MaternRegressor
from sipreg.estimators.prediction import Prediction
from sipreg.estimators.sip import SIPRegressor
from sipreg.estimators.spline import Spline

__all__ = ["MaternRegressor", "Prediction", "ProcessRegressor", "SIPRegressor", "Spline", "load"]
