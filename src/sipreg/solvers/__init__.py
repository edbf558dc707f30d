"""Solvers: for given noise ratios, the evidence and the conditional means and variances."""

from sipreg.solvers.contract import Conditional, Evidence, Invertible, Solver
from sipreg.solvers.dense import DenseSolver

SOLVERS: dict[str, type[Solver]] = {solver.name: solver for solver in (DenseSolver,)}

__all__ = ["SOLVERS", "Conditional", "DenseSolver", "Evidence", "Invertible", "Solver"]
