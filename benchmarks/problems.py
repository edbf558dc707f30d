"""Public tables, and standard simulators on the unit cube."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

from sipreg.arrays import Array

Split = tuple[Array, Array, Array, Array]
"""Training features and targets, then test features and targets."""


def public_table(folder: Path, name: str) -> tuple[Array, Array]:
    """Features and target. "energy 0" and "energy 1" are that table's two targets."""
    stem, _, target = name.partition(" ")
    values = pl.read_csv(next(folder.glob(f"{stem}.csv*")), infer_schema_length=None).to_numpy().astype(float)
    return (values[:, :-2], values[:, int(target) - 2]) if target else (values[:, :-1], values[:, -1])


def friedman(X: Array) -> Array:
    """Friedman (1991). Features beyond the fifth are irrelevant."""
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]


def hartmann(X: Array) -> Array:
    """Hartmann's function of six features."""
    widths = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    return -np.exp(-(widths * (X[:, None, :6] - np.array(centres) / 1e4) ** 2).sum(axis=2)) @ [1, 1.2, 3, 3.2]


def circuit(X: Array) -> Array:
    """The midpoint voltage of an output-transformerless push-pull circuit (Ben-Ari and Steinberg 2007)."""
    rb1, rb2, rf, rc1, rc2, gain = _stretch(X, [50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300])
    load = gain * (rc2 + 9)
    return ((12 * rb2 / (rb1 + rb2) + 0.74) * load + 11.35 * rf + 0.74 * rf * load / rc1) / (load + rf)


def borehole(X: Array) -> Array:
    """The flow of water through a borehole (Morris, Mitchell and Ylvisaker 1993); eight features."""
    low, high = (
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045],
    )
    radius, reach, upper, upper_head, lower, lower_head, length, conductivity = _stretch(X, low, high)
    spread = np.log(reach / radius)
    resistance = spread * (1 + upper / lower) + 2 * length * upper / (radius**2 * conductivity)
    return 2 * np.pi * upper * (upper_head - lower_head) / resistance


def ishigami(X: Array) -> Array:
    """Ishigami and Homma (1990); three features."""
    a, b, c = _stretch(X, [-np.pi] * 3, [np.pi] * 3)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def branin(X: Array) -> Array:
    a, b = _stretch(X, [-5, 0], [10, 15])
    return (
        (b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6) ** 2 + (10 - 10 / (8 * np.pi)) * np.cos(a) + 10
    )


def sobol(X: Array) -> Array:
    """Sobol's product of kinks, each less important than the last."""
    damping = np.arange(X.shape[1]) ** 2
    return np.prod((np.abs(4 * X - 2) + damping) / (1 + damping), axis=1)


def chirp(X: Array) -> Array:
    return np.sin(12 * X[:, 0] + 18 * X[:, 0] ** 2) + X[:, 0]


def hills(X: Array) -> Array:
    return np.sin(7 * X[:, 0]) * np.cos(5 * X[:, 1]) + np.exp(-30 * ((X[:, :2] - 0.6) ** 2).sum(axis=1))


def terrain(X: Array) -> Array:
    """A rough field: 300 plane waves whose spectrum is that of η = 0.6, over three decades."""
    random, total = np.random.default_rng(7), np.zeros(len(X))
    for frequency in np.geomspace(2, 2000, 300):
        angle, phase = random.uniform(0, 2 * np.pi, 2)
        total += frequency**-0.6 * np.cos(
            frequency * (X[:, 0] * np.cos(angle) + X[:, 1] * np.sin(angle)) + phase
        )
    return total


def simulate(
    function: Callable[[Array], Array], rows: int, features: int, noise: float, seed: int = 0
) -> Split:
    """Uniform points, 1,000 of them for testing. `noise` is a share of the function's standard deviation."""
    random = np.random.default_rng(seed)
    X = random.random((rows + 1000, features))
    y = function(X)
    y = y + noise * y.std() * random.standard_normal(len(y))
    return X[:rows], y[:rows], X[rows:], y[rows:]


def _stretch(X: Array, low: list[float], high: list[float]) -> Array:
    return (low + X[:, : len(low)] * np.subtract(high, low)).T
