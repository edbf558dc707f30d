"""Choose the scale-invariant model for some observations."""

import numpy as np

from sipreg.covariances import PowerLaw
from sipreg.data import Observations
from sipreg.inference import Model, Scales
from sipreg.linalg import orthonormal_basis
from sipreg.selection.automatic import INGREDIENTS, AutomaticFamily
from sipreg.selection.family import Family, Fixed
from sipreg.selection.layout import Layout
from sipreg.selection.likelihood import Problem
from sipreg.selection.noise import NoiseFamily, VaryingNoise
from sipreg.selection.search import learn
from sipreg.selection.stretched import StretchedPowerLaw
from sipreg.solvers.flat import FlatTerms

_ROUNDING = 1e-10
_GEOMETRY = frozenset({"scales", "bends", "waves", "swell"})


def choose_sip(
    regularity: float | None,
    scaling: str,
    noise: NoiseFamily | str,
    scales: Scales,
    observations: Observations,
) -> list[Model]:
    """`regularity` is None to learn it. `noise` is a family, or "auto" or "varying" for a field to learn."""
    features = observations.sites.points.shape[1]
    if regularity is None and _is_linear(observations):
        return [Model(PowerLaw(1.5), scales)]
    layout = None
    if regularity is None or isinstance(noise, str):
        layout = Layout(observations, isotropic=scaling == "none")
    if isinstance(noise, str):
        assert layout is not None
        noise = VaryingNoise(layout, optional=noise == "auto")

    family: Family
    if regularity is None:
        assert layout is not None
        wanted = INGREDIENTS - (set() if scaling == "auto" else _GEOMETRY)
        family = AutomaticFamily(layout, wanted)
    elif scaling == "auto" and features > 1:
        family = StretchedPowerLaw(regularity, features)
    elif noise.priors:
        family = Fixed(PowerLaw(regularity))
    else:
        return [Model(PowerLaw(regularity), scales)]
    return [learn(Problem(family, noise, scales, observations), observations).model()]


def _is_linear(observations: Observations) -> bool:
    """Whether the values lie on a plane, with rows to spare. A shrinking trend would never quite reach it."""
    sample = observations.sample(10 * observations.sites.points.shape[1] + 10)
    if observations.repeats.sum_of_squares or sample.sites.orders is not None or not _on_plane(sample):
        return False
    return _on_plane(observations)


def _on_plane(observations: Observations) -> bool:
    basis, values = (
        orthonormal_basis(FlatTerms(PowerLaw(1.5), observations.sites).at_data),
        observations.values,
    )
    return len(values) >= basis.shape[1] + 2 and np.abs(values - basis @ (values @ basis)).max() < _ROUNDING
