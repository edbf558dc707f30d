"""The exact solvers, which hold a matrix of all pairs of rows."""

from sipreg.solvers.dense.conditional import DenseConditional
from sipreg.solvers.dense.extended import extend
from sipreg.solvers.dense.factored import dense_solver, rows_a_gpu_holds
from sipreg.solvers.dense.solver import DenseSolver, SplitSolver, require_dense_memory

__all__ = [
    "DenseConditional",
    "DenseSolver",
    "SplitSolver",
    "dense_solver",
    "extend",
    "require_dense_memory",
    "rows_a_gpu_holds",
]
