"""The score test of a shape h that a dense fit lacks:  z = hᵀα / τ√(hᵀWh), in the solver contract's symbols."""

import numpy as np

from sipreg.arrays import TINY, Array
from sipreg.inference import Fit
from sipreg.solvers.dense import SplitSolver


class Scores:
    def __init__(self, fit: Fit) -> None:
        assert isinstance(fit.solver, SplitSolver)
        node = int(fit.weights.argmax())
        self._solver, self._ratio = fit.solver, fit.nodes.ratios[[node]] / fit.solver.noise_unit
        self.alpha = fit.invertible.coefficients[node] / np.sqrt(fit.nodes.amplitudes[node])
        """α / τ"""
        rows = fit.solver.observations
        self.means = rows.values - fit.nodes.ratios[node] * rows.noise * fit.invertible.coefficients[node]

    def __call__(self, shapes: Array) -> Array:
        """|z| for each row."""
        contrasts = self._solver.rotate(np.array(shapes.T, float, order="C"))[1]
        variances = self._solver.pencil.quadratic(self._ratio, contrasts)[0]
        return np.abs(np.einsum("kn,n->k", shapes, self.alpha)) / np.sqrt(np.abs(variances) + TINY)
