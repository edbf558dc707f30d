"""Each everyday call beside a peer's, or beside the least that it has to do."""

import io
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import joblib
import numpy as np
import pandas as pd
import polars as pl
from matplotlib.figure import Figure
from scipy.linalg import lapack
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern, WhiteKernel

from benchmarks.measure import duration, table, timed
from benchmarks.problems import chirp, hartmann, hills, simulate, terrain
from sipreg import SIPRegressor, load
from sipreg.cli import main
from sipreg.plots import plot_fit
from sipreg.tables import read_table

Work = Callable[[], Any]
Case = tuple[str, Work, str, Work]
"""Ours by name, and what it is set against."""

PEER = "scikit-learn"
DRAWN_ROWS = 20_000


def run(data: Path) -> str:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        groups = (
            _beside_peer(150, Path(folder)),
            _beside_peer(1500, Path(folder)),
            _large(),
            _partitioned(),
            _commands(Path(folder)),
        )
        for name, ours, against, theirs in (case for group in groups for case in group):
            first, second = (min(timed(work, 0.2)[0] for _ in range(2)) for work in (ours, theirs))
            rows.append([name, duration(first), against, duration(second), f"{first / second:.2f}"])
    return table(["Call", "sipreg", "Against", "Its time", "Ratio"], rows)


def _beside_peer(rows: int, folder: Path) -> Iterator[Case]:
    X, y, Z, _ = simulate(hartmann, rows, 6, 0.1, seed=11)
    kernel, many = 1.0 * Matern(np.ones(6), nu=2.5) + WhiteKernel(0.01), np.tile(Z, (20, 1))
    frame, one = pd.DataFrame(X, columns=list("abcdef")), Z[:1]
    ours, named = SIPRegressor().fit(X, y), SIPRegressor().fit(frame, y)
    peer, named_peer = (GaussianProcessRegressor(kernel, optimizer=None).fit(each, y) for each in (X, frame))
    row, at = frame[:1], f", {rows:,} rows"
    yield f"One mean{at}", lambda: ours.predict(one), PEER, lambda: peer.predict(one)
    yield f"One mean and std{at}", lambda: ours.predict(one, True), PEER, lambda: peer.predict(one, True)
    yield (
        f"The same from a frame{at}",
        lambda: named.predict(row, True),
        PEER,
        lambda: named_peer.predict(row, True),
    )
    yield f"20,000 means{at}", lambda: ours.predict(many), PEER, lambda: peer.predict(many)
    yield (
        f"20,000 means and stds{at}",
        lambda: ours.predict(many, True),
        PEER,
        lambda: peer.predict(many, True),
    )
    yield (
        f"1,000 means and stds{at}",
        lambda: ours.predict(Z, True),
        PEER,
        lambda: peer.predict(Z, True),
    )
    yield f"100 draws at 1,000 points{at}", lambda: ours.sample_y(Z, 100), PEER, lambda: peer.sample_y(Z, 100)
    order = (1, 0, 0, 0, 0, 0)
    yield (
        f"1,000 slopes and stds{at}",
        lambda: ours.posterior(Z, derivative=order).std,
        "as many values",
        lambda: ours.posterior(Z).std,
    )
    matrix = kernel(X)
    yield (
        f"Leave-one-out{at}",
        lambda: ours.leave_one_out().std,
        "one inverse",
        lambda: lapack.dpotri(lapack.dpotrf(matrix)[0]),
    )
    yield (
        f"Save{at}",
        lambda: ours.save(folder / "ours"),
        f"{PEER}, joblib",
        lambda: joblib.dump(peer, folder / "peer"),
    )
    yield (
        f"Load and predict{at}",
        lambda: load(folder / "ours").predict(one),
        f"{PEER}, loading and solving again",
        lambda: joblib.load(folder / "peer").fit(X, y).predict(one),
    )


def _large() -> Iterator[Case]:
    for function, features, rows in (
        (chirp, 1, 200),
        (chirp, 1, 200_000),
        (hills, 2, 50_000),
        (terrain, 2, 50_000),
    ):
        X, y, Z, _ = simulate(function, rows, features, 0.1, seed=11)
        yield from _of_one_model(SIPRegressor().fit(X, y), Z)


def _of_one_model(model: SIPRegressor, Z: np.ndarray) -> Iterator[Case]:
    X, y, at = model.X_train_, model.y_train_, f", {model.solver_}"
    many = np.random.default_rng(0).random((10**5 if model.solver_ == "vecchia" else 10**6, X.shape[1]))
    small = GaussianProcessRegressor(Matern() + WhiteKernel(), optimizer=None).fit(X[:3000], y[:3000])
    if model.solver_ != "dense":
        yield (
            f"One mean and std{at}",
            lambda: model.predict(Z[:1], True),
            f"{PEER} on 3,000 rows",
            lambda: small.predict(Z[:1], True),
        )
        yield f"`summary`{at}", model.summary, "the fit", lambda: SIPRegressor().fit(X, y)
    yield (
        f"{len(many):,} intervals{at}",
        lambda: model.predictive(many).interval(),
        "means and stds",
        lambda: model.predict(many, True),
    )
    by_hand = partial(_curve_by_hand if X.shape[1] == 1 else _maps_by_hand, model)
    yield f"Plot{at}", lambda: plot_fit(model).savefig(io.BytesIO()), "a plain one in Matplotlib", by_hand


def _curve_by_hand(model: SIPRegressor) -> None:
    figure, x = Figure(figsize=(11, 5), dpi=150, layout="constrained"), np.linspace(0, 1, 500)
    ax, band = figure.subplots(), model.predictive(x[:, None])
    ax.scatter(model.X_train_[:DRAWN_ROWS, 0], model.y_train_[:DRAWN_ROWS], s=4)
    ax.fill_between(x, *band.interval(), alpha=0.3)
    ax.plot(x, band.mean)
    figure.savefig(io.BytesIO())


def _maps_by_hand(model: SIPRegressor) -> None:
    figure = Figure(figsize=(11, 5), dpi=150, layout="constrained")
    fine, coarse = (np.indices((side, side)).reshape(2, -1).T / side for side in (150, 90))
    images = model.predict(fine).reshape(150, 150), model.posterior(coarse).std.reshape(90, 90)
    for ax, image in zip(figure.subplots(1, 2), images, strict=True):
        figure.colorbar(ax.imshow(image.T, origin="lower", extent=(0, 1, 0, 1), interpolation="bicubic"))
        ax.scatter(*model.X_train_[:DRAWN_ROWS].T, s=1)
    figure.savefig(io.BytesIO())


def _partitioned() -> Iterator[Case]:
    """On this process's threads."""
    X, y, _, _ = simulate(hills, 10**6, 2, 0.1, seed=11)
    parts, model = [da.from_array(each, 250_000) for each in (X, y)], SIPRegressor().fit(X, y)
    yield (
        "Dask: fit, 10⁶ rows",
        lambda: SIPRegressor().fit(*parts),
        "in memory",
        lambda: SIPRegressor().fit(X, y),
    )
    yield (
        "Dask: 10⁶ means and stds",
        lambda: da.compute(*model.predict(parts[0], True)),
        "in memory",
        lambda: model.predict(X, True),
    )


def _quietly(arguments: list[str]) -> None:
    with redirect_stdout(io.StringIO()):
        if main(arguments):
            raise RuntimeError(f"sipreg {arguments[0]} failed.")


def _commands(folder: Path) -> Iterator[Case]:
    def python(*arguments: Any) -> Work:
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    X, y, _, _ = simulate(hills, 10**6, 2, 0.1)
    frame = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
    small, large, saved, output = (
        str(folder / name) for name in ("small.csv", "large.csv", "model", "out.csv")
    )
    frame[:100].write_csv(small)
    frame.write_csv(large, float_precision=6)
    imports = python("-c", "import click, polars, sklearn.gaussian_process")
    yield "`sipreg --help`", python("-m", "sipreg", "--help"), "importing Click", python("-c", "import click")
    yield (
        "`sipreg fit`, 100 rows",
        python("-m", "sipreg", "fit", small, "-t", "y", "-o", saved),
        "importing its libraries",
        imports,
    )
    yield "`sipreg predict`, 100 rows", python("-m", "sipreg", "predict", saved, small), "the same", imports

    def read() -> None:
        cells = read_table(large)
        for column in cells.columns:
            cells.numbers(column)

    yield "Reading 10⁶ rows of CSV", read, "pandas", lambda: pd.read_csv(large)
    model = load(saved)
    yield (
        "`sipreg predict`, 10⁶ rows",
        lambda: _quietly(["predict", saved, large, "-o", output]),
        "their intervals alone",
        lambda: model.predictive(frame[["a", "b"]]).interval(),
    )
    yield (
        "`sipreg fit`, 10⁶ rows",
        lambda: _quietly(["fit", large, "-t", "y", "-o", saved]),
        "the fit alone",
        lambda: SIPRegressor().fit(X, y),
    )
