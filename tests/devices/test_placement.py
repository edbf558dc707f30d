"""Large matrices are built on the device and stay there, within its memory."""

import tracemalloc

import numpy as np
import pytest

from sipreg import MaternRegressor, SIPRegressor
from sipreg.linalg import Device, FactoredPencil, basics, building_on, placed
from sipreg.solvers.dense import solver as dense

DEVICE, ROWS = "torch:cpu", 480
random = np.random.default_rng(0)
X, Z = random.random((2, ROWS, 2))
y = np.sin(4 * X[:, 0]) + X[:, 1] + 0.2 * random.standard_normal(ROWS)
PAPER = {"regularity": 1.5, "scaling": "range"}

CASES = {
    "automatic": (SIPRegressor(scaling="range"), {"sample_weight": 1 + X[:, 0]}),
    "rough": (MaternRegressor(0.5), {}),
    "fractional": (MaternRegressor(1.7), {}),
    "seasons": (SIPRegressor(**PAPER, period={0: 0.2}), {}),
    "gradients": (SIPRegressor(**PAPER), {"gradients": np.ones((5, 2)), "gradient_points": Z[:5]}),
}


@pytest.fixture
def factored(monkeypatch):
    monkeypatch.setattr(dense, "_MOST_DIAGONALISED_ROWS", 20)


def use(model):
    model.predict(Z)
    model.predict(Z, return_std=True)
    return model.leave_one_out(np.arange(ROWS) // 40).std, model.leave_one_out().std


@pytest.mark.parametrize("case", CASES)
def test_no_square_matrix_crosses_or_is_built_on_the_host(case, watch, factored):
    model, options = CASES[case]
    model.set_params(device=DEVICE).fit(X[:30], y[:30])  # Fills the caches.
    tracemalloc.start()
    try:
        use(model.fit(X, y, **options))
        peak = tracemalloc.get_traced_memory()[1] / 8
    finally:
        tracemalloc.stop()
    assert watch.largest_crossing < ROWS**2 / 8
    assert peak < ROWS**2


def test_the_eigenbasis_stays_on_the_device(watch):
    use(SIPRegressor(**PAPER, device=DEVICE).fit(X, y))
    assert watch.largest_crossing < ROWS**2 / 8


def test_the_knots_features_stay_on_the_device(watch):
    points = np.random.default_rng(1).random((4000, 2))
    targets = np.sin(3 * points[:, 0]) + np.resize(y, 4000)
    model = MaternRegressor(np.inf, 0.3, noise="constant", solver="lowrank", device=DEVICE).fit(
        points, targets
    )
    model.predict(points, return_std=True)
    assert watch.most_held > 50 * len(points) > 5 * watch.largest_crossing


def test_fifty_thousand_rows_would_fit_in_78_gib(watch, factored, monkeypatch):
    """To scale. Three models are alive at once, so factors have to make way."""
    memory, scale = 78 * 2**30 / 8 * (ROWS / 50_000) ** 2, ROWS / 50_000
    monkeypatch.setattr(basics, "_STRIP_ROWS", round(scale * basics._STRIP_ROWS))
    monkeypatch.setattr(Device, "block_elements", int(memory / 128))
    monkeypatch.setattr(Device, "free_elements", lambda _: memory * (1 - 12 / 128) - watch.held)
    monkeypatch.setattr(basics, "_ALWAYS_AVAILABLE_BYTES", 0)
    models = []
    for nu in (1.5, 2.5, np.inf):
        models.append(MaternRegressor(nu, 0.5, 1.0, noise=0.2, device=DEVICE).fit(X, y))
        models[-1].predict(Z[:20], return_std=True)
        assert models[-1].posterior(Z[:20]).interpolation_std.all()
    assert watch.most_held < memory
    with pytest.raises(MemoryError, match="dense solver on 960 rows"):
        models[0].fit(np.vstack([X, Z]), np.tile(y, 2))


def test_the_square_is_freed_before_the_cache_is_released(watch, factored, monkeypatch):
    held = []
    monkeypatch.setattr(basics, "_STRIP_ROWS", 20)
    monkeypatch.setattr(Device, "release_cache", lambda _: held.append(watch.held))
    SIPRegressor(**PAPER, noise=0.2, device=DEVICE).fit(X, y)
    assert max(held) < 0.6 * ROWS**2


def test_the_nugget_grows_until_the_matrix_is_definite(watch):
    with building_on(Device("cpu")):
        slightly, wholly = (FactoredPencil(placed(np.diag([1.0, least])), 0.0) for least in (-1e-14, -1.0))
    assert np.isfinite(slightly.terms(0.0, np.ones(2))).all()
    with pytest.raises(np.linalg.LinAlgError):
        wholly.terms(0.0, np.ones(2))
