"""Regression with honest error bars and nothing to tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sipreg.distributions import Distribution
    from sipreg.estimators import MaternRegressor, Prediction, ProcessRegressor, SIPRegressor, Spline, load

__all__ = [
    "Distribution",
    "MaternRegressor",
    "Prediction",
    "ProcessRegressor",
    "SIPRegressor",
    "Spline",
    "load",
]


def __getattr__(name: str) -> Any:
    """Import names on first use, so that `sipreg --help` loads no numerics."""
    if name not in __all__:
        raise AttributeError(f"module 'sipreg' has no attribute {name!r}")
    home = {"Distribution": "distributions"}.get(name, "estimators")
    return getattr(import_module(f"sipreg.{home}"), name)


def __dir__() -> list[str]:
    return __all__
