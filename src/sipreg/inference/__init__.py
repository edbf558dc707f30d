"""Inference: integrate over the noise ratio, for any solver."""

from sipreg.inference.fit import Fit
from sipreg.inference.held_out import held_out
from sipreg.inference.model import Model
from sipreg.inference.posterior import NewNoise, Posterior
from sipreg.inference.scales import Scales
from sipreg.inference.validation import hold_out

__all__ = ["Fit", "Model", "NewNoise", "Posterior", "Scales", "held_out", "hold_out"]
