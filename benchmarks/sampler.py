"""Quadrature beside the paper's recipe: NUTS on (52, 58), two chains of 1,000, whitened by Laplace's method."""

from pathlib import Path

import numpy as np
import pymc as pm
from scipy.spatial.distance import cdist

from benchmarks.measure import duration, table, timed
from benchmarks.problems import simulate
from sipreg import SIPRegressor


def run(_: Path) -> str:
    X, y, Z, _ = simulate(lambda X: np.sin(6 * X[:, 0]), 60, 1, noise=0.15)
    model = SIPRegressor(1.5, "none", "constant")
    ours, (mean, _) = timed(lambda: model.fit(X, y).predict(Z, return_std=True))

    basis = model.orthonormal_basis()
    design, query_design = (np.hstack([cdist(A, X) ** 3 @ basis, np.ones_like(A), A]) for A in (X, Z))
    dof, sigma = basis.shape[1], np.sqrt(y.var() / 10)
    start = np.linalg.solve(design, model.maximum_posterior()(X))
    prior = np.append(np.full(dof, dof / (start[:dof] @ start[:dof])), [0, 0])
    whitening = np.linalg.inv(np.linalg.cholesky(design.T @ design / sigma**2 + np.diag(prior))).T
    with pm.Model():
        h = start + pm.math.dot(whitening, pm.Flat("white", shape=len(y)))
        log_sigma = pm.Flat("log_sigma", initval=np.log(sigma))
        pm.Potential("prior", -dof / 2 * pm.math.log(pm.math.sum(h[:dof] ** 2)))
        pm.Normal("y", pm.math.dot(design, h), pm.math.exp(log_sigma), observed=y)
        trace = pm.sample(
            500,
            tune=500,
            chains=2,
            cores=2,
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
        )
    theirs = trace.posterior.attrs["sampling_time"]  # Leaves out compilation.
    sampled = query_design @ (start + whitening @ trace.posterior["white"].mean(("chain", "draw")).to_numpy())
    gap = np.abs((sampled - mean) / model.posterior(Z).std).max()
    row = [duration(ours), duration(theirs), f"{theirs / ours:,.0f}×", f"{gap:.2f} std"]
    return table(["sipreg", "NUTS (PyMC)", "Speed-up", "Largest gap between the means"], [row])
