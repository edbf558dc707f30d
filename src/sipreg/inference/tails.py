"""Heavy-tailed noise: how far to trust each row, given how far it lies from what the others predict.

z  a row's held-out error, over the standard deviation that it would have at full trust
z is a Student t of ν degrees of freedom and scale s, except for a share of gross errors from a wide Cauchy.
A gross error gets no trust. Any other row's precision is multiplied by (ν + 1) / (ν + z²/s²), which is the
expectation step for Student t noise (Lange, Little and Taylor 1989).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from sipreg.arrays import TINY, Array
from sipreg.data import Rows
from sipreg.data.ties import dominant_value
from sipreg.distributions import Mixture
from sipreg.distributions.student import log_student_density
from sipreg.inference.fit import Fit
from sipreg.inference.held_out import held_out
from sipreg.inference.posterior import Posterior
from sipreg.inference.validation import by_leverage

_NORMAL = 1e9
_DOFS = {_NORMAL: 0.0, 10.0: 1.5, 5.0: 1.5, 3.0: 1.5}  # With what each costs, in log likelihood.
_GROSS_WIDTH = 8.0  # In robust standard deviations.
_MOST_GROSS = 0.4
_NORMAL_QUARTILE = 0.6745
_MOST_ROWS, _STEPS = 5000, 25
_ROUNDING = 1e-7  # Of the target's range. Smaller errors are never suspect.


class Verdict(NamedTuple):
    trust: Array
    """(N,): the factor on each row's precision."""
    dof: float
    """ν"""
    errors: Array
    """(N,): the held-out errors of the rows that were judged, and 0 for the others."""


def judge(fit: Fit, rows: Rows, variances: Array) -> Verdict:
    """`variances` are S at full trust, and `rows` have it as it was fitted."""
    errors, squares = _held_out_errors(fit, rows, variances)
    judged = rows.sites.is_value & (variances > 0) & (variances < np.inf) & np.isfinite(squares)
    trust = np.ones(len(rows))
    if not judged.any():
        return Verdict(trust, np.inf, np.zeros(len(rows)))
    # Where many rows share one value their errors are tiny, and any other value would seem gross.
    step = _step_from_mode(rows.values[judged])
    z = errors[judged] / np.sqrt(squares[judged] + max(step, _ROUNDING) ** 2)
    z -= np.median(z)  # Outliers on one side pull the whole fit their way.
    sample = np.sort(z)[:: 1 + len(z) // _MOST_ROWS]
    spread = max(float(np.median(np.abs(sample))) / _NORMAL_QUARTILE, 3.0 if step else 0.05)
    tails = max((_Tails(sample, dof, spread) for dof in _DOFS), key=lambda tails: tails.score)
    trust[judged] = np.where(tails.gross(z) > 0.5, 0.0, tails.precisions(z).round(6))
    return Verdict(trust, tails.dof if tails.dof < _NORMAL else np.inf, np.where(judged, errors, 0.0))


def at_full_trust(mixture: Mixture, fit: Fit, noise: Array, trust: Array) -> Mixture:
    """Held-out predictions with an ordinary row's noise, whose variances are `noise`, in place of their own."""
    excess = noise * (1 / np.where(trust > 0, trust, 1.0) - 1)
    scales = np.sqrt(np.maximum(mixture.scales**2 - excess, np.minimum(mixture.scales**2, noise)))
    return replace(mixture, scales=scales, dof=np.minimum(mixture.dof, fit.model.noise_dof))


class _Tails:
    """The scale and the share of gross errors at one ν, by expectation and maximisation."""

    def __init__(self, z: Array, dof: float, spread: float) -> None:
        self.dof, self._scale, self._share, self._width = dof, spread, 0.05, _GROSS_WIDTH * spread
        for _ in range(_STEPS):
            ordinary = 1 - self.gross(z)
            self._scale = max(
                np.sqrt(ordinary @ (self.precisions(z) * z**2) / (ordinary.sum() + TINY)), spread / 3
            )
            self._share = min((len(z) - ordinary.sum() + 0.2) / (len(z) + 20), _MOST_GROSS)
        ordinary, gross = self._log_densities(z)
        self.score = (
            np.logaddexp(ordinary + np.log1p(-self._share), gross + np.log(self._share)).sum() - _DOFS[dof]
        )

    def gross(self, z: Array) -> Array:
        """The chance that each is a gross error."""
        ordinary, gross = self._log_densities(z)
        return expit(gross - ordinary + logit(self._share))

    def precisions(self, z: Array) -> Array:
        return (self.dof + 1) / (self.dof + (z / self._scale) ** 2)

    def _log_densities(self, z: Array) -> tuple[Array, Array]:
        return (
            log_student_density(z / self._scale, self.dof) - np.log(self._scale),
            log_student_density(z / self._width, 1.0) - np.log(self._width),
        )


def _step_from_mode(values: Array) -> float:
    """The typical distance from a value that a third of the rows share, or 0 if there is none."""
    if (mode := dominant_value(values)) is None:
        return 0.0
    distances = np.abs(values[values != mode] - mode)
    return float(np.median(distances)) if len(distances) > 1 else 0.0


def _held_out_errors(fit: Fit, rows: Rows, variances: Array) -> tuple[Array, Array]:
    """With their squared scales at full trust."""
    level = fit.noise_variance(rows.sites)
    usable = (variances > 0) & (variances < np.inf)
    noise, trust = level * np.where(usable, variances, 0.0), np.ones(len(rows))
    np.divide(variances, rows.variances, out=trust, where=usable)
    errors, squares = np.empty((2, len(rows)))
    closed = (rows.variances < np.inf) & (fit.model.solver == "dense")
    exact, others = np.flatnonzero(closed), np.flatnonzero(~closed)
    parts = []
    if len(exact):
        parts.append((exact, at_full_trust(held_out(Posterior([fit]), rows), fit, noise, trust)[exact]))
    if len(others):
        parts.append((others, by_leverage(fit, rows, others, np.where(usable, variances, 0.0)[others])))
    for chosen, mixture in parts:
        errors[chosen] = rows.values[chosen] - mixture.mean
        squares[chosen] = (mixture.weights * mixture.scales**2).sum(axis=0)
    return errors, squares
