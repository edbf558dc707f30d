"""Bayesian optimisation on a scale-invariant process."""

from sipreg.optimise.dimensions import Categorical, Integer, Real
from sipreg.optimise.loop import minimize
from sipreg.optimise.optimizer import Optimizer, SpaceExhausted

__all__ = ["Categorical", "Integer", "Optimizer", "Real", "SpaceExhausted", "minimize"]
