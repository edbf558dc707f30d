"""What the posterior says about the noise level, and about the paper's two poles."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaincc, gammainccinv, softmax

from sipreg.arrays import Array
from sipreg.data import Sites
from sipreg.inference.fit import Fit
from sipreg.inference.posterior import Posterior
from sipreg.inference.scales import evaluate

_INDISTINGUISHABLE = 2.0  # A difference in log likelihood.
_FAR_OUT = 30.0  # In log λ, beyond every eigenvalue.
_GRID_POINTS = 200
_TAIL = 1e-7


class Poles(NamedTuple):
    """The posterior weight of the ratios that the data cannot tell from each end of the range."""

    interpolation: float
    polynomial: float


def pole_weights(posterior: Posterior) -> Poles:
    return Poles(*np.sum([share * _pole_weights(fit) for fit, share in posterior], axis=0).tolist())


def _pole_weights(fit: Fit) -> Array:
    nodes, weights = fit.grid
    if len(weights) == 1:
        return np.array([fit.scales.noise == 0 or fit.fits_exactly, fit.fits_exactly], float)
    low, high = fit.solver.log_ratio_range
    far_out = np.clip([low - _FAR_OUT, high + _FAR_OUT], *fit.limits)
    ends = evaluate(fit.solver, fit.scales, np.exp(far_out)).log_likelihood
    near = np.abs(nodes.log_likelihood - ends[:, None]) < _INDISTINGUISHABLE
    if fit.limits[1] - fit.limits[0] < _FAR_OUT:
        # A search that stopped on a slope has not reached that pole.
        inner = evaluate(fit.solver, fit.scales, np.exp(np.add(fit.limits, [0.1, -0.1]))).log_likelihood
        near &= np.abs(inner - ends)[:, None] < 0.1
    unbroken = np.cumprod(near[0]), np.cumprod(near[1, ::-1])[::-1]
    return np.array(unbroken) @ weights


def noise_distribution(posterior: Posterior, site: Sites, unit: float) -> Any:
    """The posterior of `unit` · σ at one site, as a SciPy distribution. Given λ, σ² is λq / χ²(n)."""
    from scipy.stats import rv_histogram

    parts = []
    for fit, share in posterior:
        ratios = fit.grid.nodes.ratios
        nodes = evaluate(fit.solver, fit.scales, np.geomspace(ratios[0], ratios[-1], _GRID_POINTS))
        # With a fixed τ each λ is one σ. A narrow χ² then joins the grid's points.
        step = np.log(ratios[-1] / ratios[0]) / _GRID_POINTS
        shape = fit.dof / 2 if fit.scales.free else 1 / step**2
        rates = shape * nodes.amplitudes * nodes.ratios * fit.noise_factors(site)
        rates *= fit.optimism if fit.scales.free else 1.0
        parts.append([share * softmax(nodes.log_density), np.full(len(rates), shape), rates])
    weights, shapes, rates = np.hstack(parts)[:, :, None]

    likely = weights > _TAIL / len(weights)
    least, most = ((rates / gammainccinv(shapes, tail))[likely] for tail in (_TAIL, 1 - _TAIL))
    edges = np.geomspace(least.min(), most.max(), 2 * _GRID_POINTS)
    kept = likely[:, 0]
    masses = np.diff((weights[kept] * gammaincc(shapes[kept], rates[kept] / edges)).sum(axis=0))
    return rv_histogram((np.maximum(masses, 0), unit * np.sqrt(edges)), density=False).freeze()
