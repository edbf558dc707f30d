"""The latent nearest-neighbour solver (Vecchia 1988). Importing it imports Numba."""

from sipreg.solvers.vecchia.solver import VecchiaSolver

__all__ = ["VecchiaSolver"]
