"""Regression with honest error bars and nothing to tune."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sipreg.distributions import Distribution
    from sipreg.estimators import SIPRegressor, load

__all__ = ["Distribution", "SIPRegressor", "load"]

# Names are imported on first use, so that `sipreg --help` loads no numerics.
_HOMES = {"Distribution": "distributions", "SIPRegressor": "estimators", "load": "estimators"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sipreg' has no attribute {name!r}")
    return getattr(import_module(f"sipreg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
