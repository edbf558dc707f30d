"""Seasons, varying noise, outliers and new rows."""

import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import gmean

from benchmarks.measure import crps, duration, rmse, table, timed
from benchmarks.problems import chirp, friedman, hills, public_table, simulate
from sipreg import MaternRegressor, SIPRegressor

PROBLEMS = {"chirp": (chirp, 1), "hills": (hills, 2), "friedman": (friedman, 6)}


def run(data: Path) -> str:
    return "\n\n".join([_forecasts(data), _noise(data), _new_rows()])


def _forecasts(data: Path) -> str:
    series = pl.read_csv(data / "co2.csv", try_parse_dates=True).drop_nulls()
    year, results = pl.col("date").dt.year(), {}
    for origin in range(1970, 2001):
        past, future = series.filter(year < origin), series.filter(year.is_between(origin, origin + 1))
        forecast = SIPRegressor(period="year").fit(past[["date"]], past["co2"]).predictive(future[["date"]])
        truth = future["co2"].to_numpy()
        results[origin] = rmse(truth, forecast.mean), np.mean(np.abs(forecast.cdf(truth) - 0.5) < 0.475)
    shown = [*range(1970, 2001, 5)]
    errors, coverages = np.vstack(
        [[results[origin] for origin in shown], np.mean([*results.values()], axis=0)]
    ).T
    return table(
        ["CO₂ from 1 January", *map(str, shown), "All 31 years"],
        [["RMSE, ppm", *(f"{e:.2f}" for e in errors)], ["Coverage", *(f"{c:.0%}" for c in coverages)]],
    )


def _noise(data: Path) -> str:
    rows = []
    for name, (function, features) in PROBLEMS.items():
        losses, robust, flagged = [], [], []
        for size in (30, 100, 300):
            for seed in range(10):
                X, y, Z, truth = simulate(function, size, features, 0.1, seed)
                auto, constant = (SIPRegressor(noise=noise).fit(X, y) for noise in ("auto", "constant"))
                losses.append(
                    np.divide(*(crps(truth, *m.predict(Z, return_std=True)) for m in (auto, constant)))
                )
                if size == 300:
                    shifted = np.arange(size) < 0.05 * size
                    model = SIPRegressor(noise="robust").fit(X, y + 30 * np.std(y - function(X)) * shifted)
                    robust.append(rmse(function(Z), model.predict(Z)) / rmse(function(Z), auto.predict(Z)))
                    flagged.append([model.outliers_[shifted].mean(), model.outliers_[~shifted].mean()])
        shares = [f"{share:.1%}" for share in np.mean(flagged, axis=0)]
        rows.append(
            [name, f"{gmean(losses):.3f}", f"{gmean(robust):.2f}, at worst {max(robust):.2f}", *shares]
        )
    header = [
        "Function",
        "CRPS, auto over constant",
        "Robust RMSE over clean",
        "Shifted rows flagged",
        "Others flagged",
    ]
    X, y = public_table(data, "mcycle")
    covered, folds = np.empty(len(y)), np.arange(len(y)) % 10
    for out in folds == np.arange(10)[:, None]:
        covered[out] = (
            np.abs(SIPRegressor().fit(X[~out], y[~out]).predictive(X[out]).cdf(y[out]) - 0.5) < 0.475
        )
    thirds = ", ".join(f"{part.mean():.0%}" for part in np.array_split(covered, 3))
    return (
        table(header, rows)
        + f"\n\nOn `mcycle`, ten-fold, the 95% band covers {thirds} of the thirds of the rows."
    )


def _new_rows() -> str:
    X, y, Z, truth = simulate(friedman, 2000, 6, 0.1)
    models = {
        "`SIPRegressor`": SIPRegressor(),
        "`MaternRegressor`": MaternRegressor(),
        "The paper's, unscaled": SIPRegressor(1.5, "none"),
    }
    rows = []
    for name, model in models.items():
        refit, start = timed(lambda model=model: model.fit(X, y))[0], time.perf_counter()
        for row in range(100):
            model.partial_fit(Z[row : row + 1], truth[row : row + 1])
        step = (time.perf_counter() - start) / 100
        rows.append([name, duration(refit), duration(step), f"{refit / step:.0f}×"])
    return table(["2,000 rows, then 100 one at a time", "Refit", "`partial_fit`", "Speed-up"], rows)
