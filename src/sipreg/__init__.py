"""Regression with honest error bars and nothing to tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sipreg.distributions import Distribution
    from sipreg.estimators import MaternRegressor, Prediction, ProcessRegressor, SIPRegressor, Spline, load
    from sipreg.optimise import Categorical, Integer, Optimizer, Real, SpaceExhausted, minimize

__all__ = [
    "Categorical",
    "Distribution",
    "Integer",
    "MaternRegressor",
    "Optimizer",
    "Prediction",
    "ProcessRegressor",
    "Real",
    "SIPRegressor",
    "SpaceExhausted",
    "Spline",
    "load",
    "minimize",
]


def __getattr__(name: str) -> Any:
    """Import names on first use, so that `sipreg --help` loads no numerics."""
    if name not in __all__:
        raise AttributeError(f"module 'sipreg' has no attribute {name!r}")
    for layer in ("distributions", "estimators", "optimise"):
        if name in (module := import_module(f"sipreg.{layer}")).__all__:
            break
    return getattr(module, name)


def __dir__() -> list[str]:
    return __all__
