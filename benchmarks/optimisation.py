"""Final regret and time for a suggestion, beside Optuna's samplers, BoTorch and random search."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import optuna
from joblib import Memory, Parallel, delayed
from scipy.stats import gmean

from benchmarks.measure import duration, table
from benchmarks.objectives import OBJECTIVES, Objective
from sipreg.arrays import Array
from sipreg.optuna import SIPSampler

SEEDS = 10
SAMPLERS = {
    "sipreg": SIPSampler,
    "`GPSampler`": optuna.samplers.GPSampler,
    "`TPESampler`": optuna.samplers.TPESampler,
    "Random": optuna.samplers.RandomSampler,
}
FLOOR = 1e-12


def suggest(trial: optuna.Trial, objective: Objective) -> Array:
    x = [trial.suggest_float(f"x{index}", 0, 1) for index in range(objective.size - len(objective.levels))]
    if objective.levels:
        x += [
            trial.suggest_int("count", 0, objective.levels[0] - 1),
            trial.suggest_categorical("kind", range(objective.levels[1])),
        ]
    return np.array(x, float)


def least_value(method: str, name: str, seed: int) -> float:
    """The least true value among the points tried."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    objective, random, truths = OBJECTIVES[name], np.random.default_rng(seed), []
    function = objective.placed(seed)

    def observe(x: Array) -> float:
        truths.append(float(function(x)))
        return truths[-1] + objective.noise * random.standard_normal()

    if method == "BoTorch":
        _botorch(observe, objective, seed)
    else:
        study = optuna.create_study(sampler=SAMPLERS[method](seed=seed))
        study.optimize(lambda trial: observe(suggest(trial, objective)), objective.evaluations)
    return min(truths)


peer_value = Memory(".cache", verbose=0).cache(least_value)  # The peers take an hour.


def _botorch(observe: Callable[[Array], float], objective: Objective, seed: int) -> None:
    """The loop of its introductory tutorial. Discrete parameters are rounded."""
    import torch
    from botorch.acquisition import LogExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    def gain(point: torch.Tensor) -> list[float]:
        x = point.numpy().copy()
        for place, count in enumerate(objective.levels, -len(objective.levels)):
            x[place] = min(int(x[place] * count), count - 1)
        return [-observe(x)]

    torch.manual_seed(seed)
    X = torch.quasirandom.SobolEngine(objective.size, scramble=True, seed=seed).draw(10).double()
    Y = torch.tensor([gain(point) for point in X], dtype=torch.double)
    bounds = torch.tensor([[0.0] * objective.size, [1.0] * objective.size], dtype=torch.double)
    while len(X) < objective.evaluations:
        model = SingleTaskGP(X, Y)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        point, _ = optimize_acqf(
            LogExpectedImprovement(model, Y.max()), bounds, q=1, num_restarts=5, raw_samples=20
        )
        X, Y = torch.cat([X, point]), torch.cat([Y, torch.tensor([gain(point[0])], dtype=torch.double)])


def run(_: Path) -> str:
    methods, rows, ratios = [*list(SAMPLERS)[:2], "BoTorch", *list(SAMPLERS)[2:]], [], []
    for name, objective in OBJECTIVES.items():
        jobs = (
            delayed(least_value if m == "sipreg" else peer_value)(m, name, seed)
            for m in methods
            for seed in range(SEEDS)
        )
        values = np.reshape(Parallel(n_jobs=-1)(jobs), (len(methods), SEEDS))
        if "tuning" in name:  # Its optimum is not known, so count from just below the best value found.
            values -= values.min() * (1 - 1e-4)
        regrets = gmean(np.maximum(values, FLOOR), axis=1)
        ratios.append(np.clip(regrets[0] / regrets[1:], 0.01, 100))
        rows.append(
            [name, objective.evaluations, *(f"{regret:.2g}" for regret in regrets), f"{ratios[-1][0]:.2f}"]
        )
    rows.append(["Ours over theirs, capped", "", "", *(f"{ratio:.3f}" for ratio in gmean(ratios)), ""])
    return (
        table(["Function, dimensions", "Evaluations", *methods, "Over `GPSampler`"], rows) + "\n\n" + _speed()
    )


def _speed() -> str:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    objective, rows = OBJECTIVES["Hartmann, 6"], []
    for size in (50, 500, 2000):
        medians = []
        for sampler in list(SAMPLERS.values())[: 2 if size < 2000 else 1]:
            study, times = optuna.create_study(sampler=optuna.samplers.RandomSampler(0)), []
            study.optimize(lambda trial: objective.function(suggest(trial, objective)), size - 5)
            study.sampler = sampler(seed=0)
            for _ in range(10):
                start = time.perf_counter()
                study.optimize(lambda trial: objective.function(suggest(trial, objective)), 1)
                times.append(time.perf_counter() - start)
            medians.append(float(np.mean(times[1:])))
        rows.append(
            [f"{size:,}", *map(duration, medians), f"{medians[1] / medians[0]:.1f}×"]
            if medians[1:]
            else [f"{size:,}", duration(medians[0]), "", ""]
        )
    return table(["Observations", "sipreg", "`GPSampler`", "Speed-up"], rows)
