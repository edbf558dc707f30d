"""The exact O(N) solver for one feature and η = 1/2, 3/2 or 5/2."""

from sipreg.solvers.filter.solver import FilterSolver

__all__ = ["FilterSolver"]
