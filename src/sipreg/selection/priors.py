"""What a user's parameters ask for, in the form that each kind of solver can take."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from sipreg.covariances import Covariance
from sipreg.covariances.seasons import Periods
from sipreg.data import Observations
from sipreg.inference import Model, Scales
from sipreg.selection.family import Family
from sipreg.selection.layout import Layout
from sipreg.selection.noise import NoiseFamily, VaryingNoise
from sipreg.selection.parameters import Normal
from sipreg.selection.seasons import SeasonalFamily

ROUGH_NU = 1.5


@dataclass(frozen=True)
class Prior(ABC):
    scales: Scales
    levels: NoiseFamily
    """The noise levels to learn if the noise does not vary."""
    varying: str | None
    """Whether to learn a noise field on evidence ("auto") or in any case ("varying")."""
    periods: Periods = field(default_factory=dict, kw_only=True)
    noise_periods: Periods = field(default_factory=dict, kw_only=True)
    """They stay when a trend is fitted without its seasons."""
    plain: bool = field(default=False, kw_only=True)
    """Whether neither the noise nor the scale may vary, in a first look at the rows."""
    rough: bool = field(default=False, kw_only=True)
    """Whether a radial law of learned smoothness is to be a rough Matérn, as the Vecchia solver broke down."""
    fine: tuple[int, ...] = field(default=(), kw_only=True)
    """Features among which to look for detail that is only a few spacings of the rows across."""

    @abstractmethod
    def learn(self, observations: Observations, most_rows: int) -> list[Model]:
        """Models with any covariance, tuned on at most `most_rows` rows."""

    @abstractmethod
    def learn_radial(self, observations: Observations, metric: Covariance | None) -> Model:
        """A model whose covariance depends on distance alone, tuned on blocks of rows that are near by `metric`."""

    @property
    def filter_regularities(self) -> tuple[float, ...]:
        """The half-integer power laws that it allows, the most likely first."""
        return ()

    @property
    def may_be_local(self) -> bool:
        """Whether its scale may vary from place to place."""
        return False

    def with_seasons(self, trend: Family, observations: Observations, sweep: Normal | None) -> Family:
        return SeasonalFamily(trend, self.periods, observations, sweep) if self.periods else trend

    def may_vary(self, observations: Observations) -> bool:
        return not self.plain and (
            self.varying == "varying" or (self.varying == "auto" and not observations.coarse)
        )

    def noise(self, observations: Observations, layout: Layout | None = None) -> NoiseFamily:
        if not self.may_vary(observations):
            return self.levels
        return VaryingNoise(
            layout or Layout(observations, isotropic=False),
            self.noise_periods,
            optional=self.varying == "auto",
        )
