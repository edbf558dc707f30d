"""Solvers: for given noise ratios, the evidence and the conditional means and variances."""

from functools import partial

from sipreg.covariances import Covariance
from sipreg.covariances.charted import Charted
from sipreg.data import Observations, Sites
from sipreg.solvers.charted import ChartedSolver
from sipreg.solvers.contract import Conditional, Evidence, Invertible, Solver
from sipreg.solvers.dense import DenseSolver, dense_solver
from sipreg.solvers.lowrank import LowRankSolver
from sipreg.solvers.sums import Sums
from sipreg.solvers.tiled import TiledSolver, Tiles

__all__ = ["SOLVERS", "Conditional", "DenseSolver", "Evidence", "Invertible", "Solver", "make_solver"]

SOLVERS = ("dense", "filter", "vecchia", "lowrank")


def make_solver(
    name: str,
    covariance: Covariance,
    observations: Observations,
    knots: Sites | None,
    pooled: Sums | Tiles | None = None,
    ratio: float = 0.0,
) -> Solver:
    """`ratio` is the likely λ, if known. The compiled solvers are imported here, so small fits never load Numba."""
    if isinstance(pooled, Tiles):
        return TiledSolver(covariance, observations, pooled, name, partial(make_solver, name, knots=None))
    if isinstance(covariance, Charted) and name in ("filter", "vecchia"):
        return ChartedSolver(covariance, observations, partial(make_solver, name, knots=None))
    if name == "filter":
        from sipreg.solvers.filter import FilterSolver

        return FilterSolver(covariance, observations)
    if name == "vecchia":
        from sipreg.solvers.vecchia import VecchiaSolver

        return VecchiaSolver(covariance, observations)
    return (
        dense_solver(covariance, observations, ratio)
        if knots is None
        else LowRankSolver(covariance, observations, knots, pooled)
    )
