"""Choose the Matérn models for some observations."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import softmax

from sipreg.covariances import Covariance, Matern
from sipreg.data import Observations
from sipreg.inference import Model
from sipreg.selection.likelihood import Problem
from sipreg.selection.priors import ROUGH_NU, Prior
from sipreg.selection.search import Optimum, climb, ladder
from sipreg.selection.spatial import learn_matern_map
from sipreg.selection.stretched import MaternFamily

_LOG_PRIORS = {0.5: -1.0, 1.5: 0.0, 2.5: 0.0, np.inf: -0.5}
_LEAST_SHARE = 0.1  # Of the best model's.
_DECISIVE = 5.0  # A difference in log evidence that more rows seldom overturn.


@dataclass(frozen=True)
class MaternPrior(Prior):
    template: Matern
    learned: set[str]
    """What is not as in the template: "nu", "length", "lengths" and "variance"."""

    def learn_radial(self, observations: Observations, metric: Covariance | None) -> Model:
        template, learned = self.template, self.learned
        if self.rough and "nu" in learned:
            template, learned = replace(template, nu=ROUGH_NU), learned - {"nu"}
        return learn_matern_map(
            template, learned, self.noise(observations), self.scales, observations, metric
        )

    def learn(self, observations: Observations, most_rows: int) -> list[Model]:
        template, learned, scales, noise = self.template, self.learned, self.scales, self.noise(observations)

        def problem(nu: float) -> Problem:
            family = self.with_seasons(MaternFamily(replace(template, nu=nu), learned), observations, None)
            return Problem(family, noise, scales, observations, fine=self.fine)

        def score(optimum: Optimum) -> float:
            return optimum.log_evidence + _LOG_PRIORS.get(optimum.model().covariance.smoothness, 0.0)

        if not learned and not noise.priors and not self.periods:
            return [Model(template, scales)]
        choices = [template.nu]
        if "nu" in learned:
            choices = [nu for nu in _LOG_PRIORS if nu > 1 or observations.sites.orders is None]
        optima: dict[float, Optimum] = {}
        best = min(choices, key=lambda nu: abs(nu - 2.5))
        for rung in (rungs := ladder(observations, most_rows, fine=bool(self.fine))):
            ascend = partial(climb, observations=rung, last=rung is rungs[-1])
            earlier, optima = optima, {best: ascend(problem(best), earlier=optima.get(best))}
            # Walk to smoother and to rougher while the evidence rises, past any ν that fewer rows ruled out.
            first = choices.index(best)
            for direction in (choices[first + 1 :], choices[:first][::-1]):
                for nu in direction:
                    if nu in earlier and score(earlier[nu]) < max(map(score, earlier.values())) - _DECISIVE:
                        break
                    optima[nu] = ascend(problem(nu), earlier=earlier.get(nu, optima[best]))
                    if score(optima[nu]) < score(optima[best]):
                        break
                    best = nu
                if best != choices[first]:
                    break

        kept = [
            optimum
            for optimum in optima.values()
            if score(optimum) > score(optima[best]) + np.log(_LEAST_SHARE)
        ]
        shares = softmax([score(optimum) for optimum in kept])
        return [optimum.model(float(share)) for optimum, share in zip(kept, shares, strict=True)]
