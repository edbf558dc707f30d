"""What learning settles, and a model file keeps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sipreg.covariances import Covariance
from sipreg.covariances.charted import Charted
from sipreg.covariances.noise import NoiseField
from sipreg.covariances.seasons import Season
from sipreg.data import Observations, Sites
from sipreg.inference.scales import Scales
from sipreg.solvers.season_terms import FixedSeasons
from sipreg.solvers.sums import Sums
from sipreg.solvers.tiled import Tiles


@dataclass(frozen=True)
class Model:
    """A prior for the function and the noise, with all its parameters but τ and λ settled."""

    covariance: Covariance
    scales: Scales
    noise_field: NoiseField | None = None
    learned_dof: float = 0.0
    """The effective number of parameters that were learned from the same rows."""
    share: float = 1.0
    """Its posterior weight among other models."""
    solver: str = "dense"
    log_ratio: float | None = None
    """A guess of log λ, for solvers that have to search."""
    knots: Sites | None = None
    """For the low-rank solver."""
    seasons: Sequence[Season] = ()
    """Added to `covariance`, which is then the trend's."""
    fixed_seasons: FixedSeasons | None = None
    """In their place, for the solvers that take only a trend."""
    noise_dof: float = np.inf
    """Of a new observation's noise, if that is a Student t."""
    pooled: Sums | Tiles | None = None
    """What stands for all rows, where the observations are only a sample of them."""

    def adjusted(self, observations: Observations) -> Observations:
        """As the solver takes them: without fixed seasons, and with the noise field and doubt about steps."""
        if self.fixed_seasons is not None:
            observations = self.fixed_seasons.removed_from(observations)
        observations = self.with_noise_field(observations)
        if isinstance(covariance := self.covariance, Charted) and covariance.chart.fronts:
            return observations.rescaled(
                covariance.noise_factors(observations.sites.points, observations.noise)
            )
        return observations

    def with_noise_field(self, observations: Observations) -> Observations:
        field = self.noise_field
        return observations if field is None else observations.rescaled(field.factors(observations.sites))
