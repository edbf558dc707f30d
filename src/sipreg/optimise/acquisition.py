"""Log expected improvement of a Student t mixture, times the chance of meeting each constraint.

With z = (best − location) / scale and ν degrees of freedom, a component's expected improvement is scale · h(z):
h = z T(z) + (ν + z²) t(z) / (ν − 1), and h′ = T. Far below 0 that cancels and underflows. There, with
T = t (ν + z²) S / ν|z| for an asymptotic series S, h = t (ν + z²) (1 / (ν − 1) + 1 − S) / ν.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, stdtr

from sipreg.arrays import Array
from sipreg.distributions.student import log_student_density
from sipreg.optimise.surrogate import Components, Surrogate

_TAIL = -20.0


def log_improvement(z: Array, dof: float) -> tuple[Array, Array]:
    """log h, and its derivative."""
    log_density, near, far = log_student_density(z, dof), np.maximum(z, _TAIL), np.minimum(z, _TAIL)
    chance = stdtr(dof, near)
    direct = near * chance + (dof + near**2) / (dof - 1) * np.exp(log_density)
    step = dof / far**2
    rest = step / (dof + 2) * (1 - 3 * step / (dof + 4) * (1 - 5 * step / (dof + 6)))  # 1 − S
    share = 1 / (dof - 1) + rest
    tail, direct = z < _TAIL, np.where(z < _TAIL, 1.0, direct)
    logs = np.where(tail, log_density + np.log((1 + far**2 / dof) * share), np.log(direct))
    return logs, np.where(tail, (rest - 1) / (far * share), chance / direct)


@dataclass(frozen=True)
class Acquisition:
    objective: Surrogate | None
    """None until some point is known to be feasible."""
    best: float
    constraints: Sequence[Surrogate]
    """Each must be at most 0."""

    def __call__(self, codes: Array) -> Array:
        return self.with_slopes(codes, slopes=False)[0]

    def with_slopes(self, codes: Array, *, slopes: bool = True) -> tuple[Array, Array]:
        """(M,) values and (M, C) gradients."""
        total, gradients = np.zeros(len(codes)), np.zeros(codes.shape)
        for surrogate in (*self.constraints, *([self.objective] if self.objective else [])):
            parts = surrogate.components(codes, slopes=slopes)
            if surrogate is self.objective:
                z = (self.best - parts.locations) / parts.scales
                logs, by_z = log_improvement(z, surrogate.dof)
                logs, by_log_scale = logs + np.log(parts.scales), 1 - z * by_z
            else:
                z = -parts.locations / parts.scales
                logs = log_ndtr(z)
                by_z = np.where(z > -1e3, np.exp(np.minimum(-(z**2) / 2 - logs, 10)) / np.sqrt(2 * np.pi), -z)
                by_log_scale = -z * by_z
            peak = logs.max(axis=0)
            shares = np.exp(logs - peak)
            total += peak + np.log(shares.mean(axis=0))
            if slopes:
                gradients += _chain(shares / shares.sum(axis=0), by_z, by_log_scale, parts)
        return total, gradients


def _chain(shares: Array, by_z: Array, by_log_scale: Array, parts: Components) -> Array:
    assert parts.location_slopes is not None
    assert parts.scale_slopes is not None
    shares = shares / parts.scales
    by_scale = np.einsum("rm,rmc->mc", shares * by_log_scale, parts.scale_slopes)
    return by_scale - np.einsum("rm,rmc->mc", shares * by_z, parts.location_slopes)
