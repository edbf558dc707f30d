"""Leave-one-out and leave-one-group-out predictions, in closed form.

With W the precision of the rows and α = Wy, a group G given all other rows has, at each λ,
residual W_GG⁻¹ α_G and covariance τ² W_GG⁻¹. Without G, q falls by α_Gᵀ W_GG⁻¹ α_G, and each λ's weight is
divided by its density of y_G. The covariance and the prior of λ stay as fitted to all rows.

For tied rows with shares a in their site's mean and precisions ω (Ω in all), the solver's W for sites becomes
W_ij = a_i a_j W_sites + (ω_i δ_ij − ω_i a_j − a_i ω_j + a_i a_j Ω) / λ, the bracket being 0 between sites.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from sipreg.arrays import EPSILON, TINY, Array, Indices, Mask, members
from sipreg.data import Query, Rows
from sipreg.distributions import Mixture
from sipreg.inference.fit import Fit
from sipreg.inference.posterior import NewNoise, Posterior, marginals
from sipreg.linalg import orthonormal_basis

_FULL_LEVERAGE = 1 - 1e-9


class _Removal(NamedTuple):
    """The effect of removing each row's group; every field is (R, rows)."""

    residuals: Array
    variances: Array
    quadratic: Array
    log_det: Array
    """log det W_GG"""
    dof: Array


def held_out(posterior: Posterior, rows: Rows, groups: Indices | None = None) -> Mixture:
    """Each row's distribution given the rows outside its group. A row's copies go out with it."""
    return Mixture.pool(
        [_held_out(fit.dense("Leaving out every row in turn"), rows, groups) for fit in posterior.fits],
        posterior.shares,
    )


def _held_out(fit: Fit, rows: Rows, groups: Indices | None) -> Mixture:
    counted = np.flatnonzero(rows.counted)
    labels = np.arange(len(counted)) if groups is None else groups[counted]
    removal = _remove(fit, rows, counted, labels)

    amplitudes, dof = fit.nodes.amplitudes[:, None], fit.dof - removal.dof
    if fit.scales.free:
        whole = fit.dof * amplitudes
        rest = np.maximum(whole - removal.quadratic, EPSILON * whole)
        amplitudes = rest / np.maximum(dof, 1)
        surprise = fit.dof * np.log(whole + TINY) - dof * np.log(rest + TINY)
    else:
        surprise = removal.quadratic / amplitudes + removal.dof * np.log(amplitudes)
    weights = softmax(np.log(fit.weights)[:, None] + (surprise - removal.log_det) / 2, axis=0) + TINY
    scales = np.full(dof.shape, np.inf)
    np.multiply(amplitudes, removal.variances, out=scales, where=(dof > 0) & np.isfinite(removal.variances))
    fields = weights, rows.values[counted] - removal.residuals, np.sqrt(scales), dof
    mixture = Mixture(*fields)[np.searchsorted(counted, rows.original) * (rows.site >= 0)]

    if (absent := rows.site < 0).any():  # The fit never saw these. They get a typical row's noise.
        noise = NewNoise(np.full(absent.sum(), np.median(rows.variances[counted])), known=False)
        for name, field in vars(marginals(fit, Query(rows.sites[absent]), noise)).items():
            getattr(mixture, name)[:, absent] = field
    return mixture


def _remove(fit: Fit, rows: Rows, counted: Indices, labels: Indices) -> _Removal:
    shares, precisions = np.ones(len(rows)), np.zeros(len(rows))
    shares[rows.tied], precisions[rows.tied] = rows.shares, rows.precisions
    site, shares = rows.site[counted], shares[counted]
    precisions = precisions[counted] / fit.noise_factors(rows.sites[counted])
    noise_precision = 1 / np.maximum(fit.nodes.ratios, TINY)[:, None]
    totals = np.bincount(site, precisions)[site]
    pulls = precisions * (rows.values[counted] - rows.merged.values[site])
    pulls -= shares * np.bincount(site, pulls)[site]
    coefficients = shares * fit.invertible.coefficients[:, site] + noise_precision * pulls
    # A group on which a flat term rests alone cannot be predicted; its mean is taken to be the target's.
    basis = orthonormal_basis(fit.solver.flat.at(Query(rows.merged.sites))[0][site])
    fallback = rows.values[counted] - rows.values[counted].mean() * rows.sites[counted].is_value

    removal = _Removal(*np.zeros((5, *coefficients.shape)))
    alone = np.bincount(labels)[labels] == 1
    if alone.any():
        within = precisions * (1 - 2 * shares) + shares**2 * totals
        diagonal = shares**2 * fit.invertible.precision_diagonal()[:, site] + noise_precision * within
        bounded = np.square(basis).sum(axis=1) < _FULL_LEVERAGE
        diagonal[:, ~bounded] = 1.0
        coefficients_seen = coefficients * bounded
        residuals = np.where(bounded, coefficients / diagonal, fallback)
        variances = np.where(bounded, 1 / diagonal, np.inf)
        parts = residuals, variances, coefficients_seen**2 / diagonal, np.log(diagonal), bounded
        for field, part in zip(removal, parts, strict=True):
            field[:] = part

    groups = [group for group in members(labels) if len(group) > 1] if not alone.all() else []
    blocks = fit.invertible.precision_blocks([site[group] for group in groups])
    for group, block in zip(groups, blocks, strict=True):
        a, omega = shares[group], precisions[group]
        within = np.diag(omega) - np.outer(omega, a) - np.outer(a, omega) + np.outer(a * totals[group], a)
        within *= site[group] == site[group, None]
        precision = np.outer(a, a) * block + noise_precision[:, :, None] * within
        group_removal, unbounded = _remove_group(precision, coefficients[:, group], basis[group])
        group_removal.residuals[:, unbounded] = fallback[group][unbounded]
        for field, part in zip(removal, group_removal, strict=True):
            field[:, group] = part
    return removal


def _remove_group(precision: Array, coefficients: Array, basis: Array) -> tuple[_Removal, Mask]:
    """Invert (R, size, size) blocks of W, apart from the directions that only this group determines."""
    directions, strengths, _ = np.linalg.svd(basis, full_matrices=False)
    lost = directions[:, strengths**2 > _FULL_LEVERAGE]
    unbounded = np.square(lost).sum(axis=1) > np.sqrt(EPSILON)
    size = np.trace(precision, axis1=1, axis2=2)[:, None, None] if lost.shape[1] < len(lost) else 1.0
    padded = precision + size * (lost @ lost.T)
    inverse = np.linalg.inv(padded)
    residuals = np.einsum("kij,kj->ki", inverse, coefficients)
    removal = _Removal(
        residuals,
        np.where(unbounded, np.inf, np.abs(np.einsum("kii->ki", inverse))),
        (residuals * coefficients).sum(axis=1, keepdims=True),
        np.linalg.slogdet(padded)[1][:, None] - lost.shape[1] * np.log(size).reshape(-1, 1),
        np.array(float(len(lost) - lost.shape[1])),
    )
    return removal, unbounded
