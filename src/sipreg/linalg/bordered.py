"""A pencil with S = I that has gained some rows, which are left unreduced.

M(λ) = [[M₀(λ), B], [Bᵀ, C + λI]], for a reduced (n, n) pencil M₀, a border B (n, m) and a corner C (m, m).
Each λ is solved through the Schur complement C + λI − BᵀM₀⁻¹B.
"""

import numpy as np

from sipreg.arrays import Array
from sipreg.linalg.basics import add_product, matmul
from sipreg.linalg.cholesky import Cholesky
from sipreg.linalg.pencils import Pencil, Reduction


class BorderedPencil(Pencil):
    def __init__(self, core: Reduction, border: Array, corner: Array, known: dict[float, Array]) -> None:
        """`known` holds BᵀM₀⁻¹B by λ, for the first columns of the border."""
        self._core, self._border, self._corner, self._known = core, border, corner, known
        self._used: dict[float, Array] = {}

    @classmethod
    def around(cls, core: Reduction) -> "BorderedPencil":
        return cls(core, np.empty((len(core.signal), 0)), np.empty((0, 0)), {})

    def extended(self, beside: Array, among: Array) -> "BorderedPencil":
        """With k more rows, whose covariances are (n + m, k) with the earlier ones and (k, k) among themselves."""
        upper, lower = np.split(beside, [len(self._border)])
        corner = np.block([[self._corner, lower], [lower.T, among + self._core.nugget * np.eye(len(among))]])
        return BorderedPencil(self._core, np.hstack([self._border, upper]), corner, self._used)

    def terms(self, ratios: Array, vector: Array) -> tuple[Array, Array]:
        """log det M(λ), and vectorᵀ M(λ)⁻¹ vector."""
        upper, lower = np.split(vector, [len(self._border)])
        solved = self._core.solve_each(ratios, upper)
        log_dets = np.log(self._core.eigenvalues(ratios)).sum(axis=1)
        quadratics = np.einsum("rn,n->r", solved, upper)
        for node, rest in enumerate(lower - matmul(solved, self._border)):
            complement = self._complement(ratios[node])
            log_dets[node] += complement.log_det
            quadratics[node] += np.square(complement.whiten(rest[None])).sum()
        return log_dets, quadratics

    def solve(self, ratio: float, columns: Array) -> Array:
        upper, lower = np.split(columns, [len(self._border)])
        rest = lower - matmul(self._border.T, self._core.solve(ratio, upper))
        lower = self._complement(ratio).solve(rest.T).T
        return np.vstack([self._core.solve(ratio, upper - matmul(self._border, lower)), lower])

    def solve_each(self, ratios: Array, vector: Array) -> Array:
        return np.array([self.solve(ratio, vector[:, None])[:, 0] for ratio in ratios])

    def quadratic(self, ratios: Array, columns: Array) -> Array:
        upper, lower = np.split(columns, [len(self._border)])
        added = []
        for ratio in ratios:
            rest = lower.copy()
            add_product(rest, self._core.solve(ratio, self._border).T, upper, -1.0)
            added.append(np.square(self._complement(ratio).whiten(rest.T)).sum(axis=1))
        return self._core.quadratic(ratios, upper) + added

    def _complement(self, ratio: float) -> Cholesky:
        if (gram := self._used.get(ratio)) is None:
            earlier = self._known.get(ratio, np.empty((0, 0)))
            self._used[ratio] = gram = np.zeros_like(self._corner)
            done = len(earlier)
            gram[:done, :done] = earlier
            gram[:, done:] = matmul(self._border.T, self._core.solve(ratio, self._border[:, done:]))
        complement = self._corner - gram  # Only its upper triangle is right, and only that is read.
        np.einsum("ii->i", complement)[:] += ratio
        factor = Cholesky(complement)
        if not factor.definite:
            raise np.linalg.LinAlgError("The new rows are too close to earlier ones to be added.")
        return factor
