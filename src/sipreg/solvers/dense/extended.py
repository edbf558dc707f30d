"""The dense solver with rows appended, at N² each.

The head of the rotated rows and the k new rows form a small system with flat terms [R; P_new]. Its QR
factorisation gives a new head and k more contrasts, which border the pencil. Earlier contrasts stay as they are.

mixing  (N₀ + m, N₀ + m)  from the core's head and all m appended rows, to the head and the border's contrasts
"""

import numpy as np
from scipy.linalg import block_diag, inv, qr

from sipreg.arrays import Array
from sipreg.data import Observations, Query
from sipreg.linalg import BorderedPencil, matmul
from sipreg.solvers.contract import Score, Solver
from sipreg.solvers.dense.conditional import DenseConditional
from sipreg.solvers.dense.rotated import RotatedSolver
from sipreg.solvers.dense.solver import DenseSolver, can_whiten
from sipreg.solvers.sampled import SampledSolver

_MOST_APPENDED_SHARE = 0.15  # Of the core's rows. By then a new reduction has paid for itself.


def extend(solver: Solver, new: Observations) -> "ExtendedSolver | None":
    """None where the rows cannot be appended, or it is better to solve again, as it is on a device."""
    if not isinstance(solver, DenseSolver | ExtendedSolver) or solver.flat_fits or solver.device:
        return None
    core = solver if isinstance(solver, DenseSolver) else solver.core
    whole, unbounded = solver.observations.joined(new), solver.flat.at(Query(new.sites))[1]
    if (
        len(whole) > (1 + _MOST_APPENDED_SHARE) * len(core.observations)
        or not can_whiten(whole.noise)
        or (unbounded is not None and unbounded.any())
    ):
        return None
    return ExtendedSolver(core, solver, whole)


class ExtendedSolver(SampledSolver, RotatedSolver):
    batch = 12
    ratio_step = 0.5

    pencil: BorderedPencil
    _mixing: Array
    _scales: Array
    """(m, 1): of the appended rows."""

    def __init__(self, core: DenseSolver, earlier: RotatedSolver, observations: Observations) -> None:
        self.core, self.observations = core, observations
        size, rank = len(earlier.observations), core.flat.rank
        self.covariance, self.flat, self.flat_fits = core.covariance, core.flat, False
        self.dof, self.noise_unit, self.rounding = len(observations) - rank, core.noise_unit, core.rounding
        self.head_noise, self.beside_noise = core.head_noise, None
        if isinstance(earlier, ExtendedSolver):
            pencil, mixing = earlier.pencil, earlier._mixing
        else:
            pencil, mixing = BorderedPencil.around(core.pencil), np.eye(rank)

        noise = observations.noise[len(core.observations) :, None] * core.noise_unit
        self._scales = 1 / np.sqrt(np.where(noise > 0, noise, 1.0))
        new, scales = observations.sites[size:], self._scales[size - len(core.observations) :]
        columns = self.covariance.matrix(observations.sites, new) * scales.T
        head, tail = earlier.rotate(columns[:size])
        terms = np.vstack([inv(earlier.flat_inverse), scales * self.flat.at(Query(new))[0]])
        turn, triangle = qr(terms)
        small = turn.T @ np.block([[earlier.head_signal, head], [head.T, scales * columns[size:]]]) @ turn
        side = matmul(np.hstack([earlier.beside_signal, tail]), turn)
        values = np.append(earlier.head_values, scales[:, 0] * observations.values[size:]) @ turn

        self.flat_inverse, self.head_signal = inv(triangle[:rank]), small[:rank, :rank]
        self.beside_signal = np.vstack([side[:, :rank], small[rank:, :rank]])
        self.pencil = pencil.extended(side[:, rank:], small[rank:, rank:])
        self.head_values, self.tail_values = values[:rank], np.append(earlier.tail_values, values[rank:])
        self._mixing = block_diag(mixing, np.eye(len(new))) if mixing.size else np.eye(len(new))
        turned = np.r_[:rank, len(mixing) : len(self._mixing)]
        self._mixing[turned] = turn.T @ self._mixing[turned]

    @property
    def log_ratio_range(self) -> tuple[float, float]:
        return self.core.log_ratio_range

    def survey(self, score: Score, guess: float | None) -> tuple[float, float]:
        """On one lattice of ratios, so that each step reuses the products of the one before."""
        return super().survey(score, guess and self.ratio_step * round(guess / self.ratio_step))

    def terms(self, ratios: Array) -> tuple[Array, Array]:
        log_det, quadratic = self.pencil.terms(ratios / self.noise_unit, self.tail_values)
        growth = np.abs(self.core.flat_inverse.diagonal() / self.flat_inverse.diagonal())
        change = 2 * (np.log(growth).sum() - np.log(self._scales).sum())
        return log_det + self.core.log_det_offset + change, quadratic

    def condition(self, ratios: Array) -> DenseConditional:
        return DenseConditional(self, ratios)

    def rotate(self, columns: Array) -> tuple[Array, Array]:
        size, rank = len(self.core.observations), self.flat.rank
        head, tail = self.core.rotate(columns[:size])
        mixed = matmul(self._mixing, np.vstack([head, self._scales * columns[size:]]))
        return mixed[:rank], np.vstack([tail, mixed[rank:]])

    def rotate_back(self, head: Array, tail: Array) -> Array:
        rank = self.flat.rank
        mixed = matmul(self._mixing.T, np.vstack([head, tail[self.core.dof :]]))
        earlier = self.core.rotate_back(mixed[:rank], tail[: self.core.dof])
        return np.vstack([earlier, self._scales * mixed[rank:]])
