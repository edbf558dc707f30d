import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sipreg import MaternRegressor, SIPRegressor
from sipreg.solvers.dense import solver as dense


def stream(features, noise=0.1, rows=330):
    """Among the last 30 rows are a replicate, a copy, and one outside the range."""
    random = np.random.default_rng(0)
    X = random.random((rows, features))
    X[-20], X[-15], X[-10] = X[3], X[4], 1.2
    y = np.sin(5 * X[:, 0]) + X[:, -1] ** 2 + noise * random.standard_normal(rows)
    y[-15] = y[4]
    return X, y, random.uniform(-0.1, 1.3, (40, features))


def assert_same_band(model, batch, Z, tolerance=1e-3):
    (mean, std), expected = model.predict(Z, return_std=True), batch.predict(Z, return_std=True)
    assert_allclose((mean - expected[0]) / std, 0, atol=tolerance)
    assert_allclose(std, expected[1], rtol=tolerance)


@pytest.mark.parametrize(
    ("make", "features", "errors", "reductions"),
    [
        (lambda: SIPRegressor(1.5, "none"), 2, None, 0),
        (lambda: SIPRegressor(2.5, "range"), 3, "sample_weight", 3),
        (lambda: SIPRegressor(0.5, "none"), 2, "noise_std", 0),
        (lambda: SIPRegressor(0.75, "none", 0), 2, None, 0),
        (lambda: SIPRegressor(1.5, "none", solver="filter"), 1, None, 0),
        (lambda: MaternRegressor(1.5, 0.5, 1.0, 0), 2, None, 0),
    ],
)
def test_rows_one_at_a_time_equal_the_batch(make, features, errors, reductions, monkeypatch, reloaded):
    X, y, Z = stream(features, 0.0 if make().noise == 0 else 0.1)
    given = np.random.default_rng(1).uniform(0.08, 0.16, 330)

    def rows(chosen):
        return {"X": X[chosen], "y": y[chosen]} | ({errors: given[chosen]} if errors else {})

    batch, model = make().fit(**rows(slice(None))), make().partial_fit(**rows(slice(300)))
    calls, reduce = [], dense.reduce_pencil
    monkeypatch.setattr(dense, "reduce_pencil", lambda *given: calls.append(1) or reduce(*given))
    for chosen in [*(slice(row, row + 1) for row in range(300, 325)), slice(325, None)]:
        model.partial_fit(**rows(chosen))
    assert len(calls) <= reductions
    assert_same_band(model, batch, Z)
    assert_same_band(reloaded(model), batch, Z)
    assert_allclose(model.posterior(Z).cov, batch.posterior(Z).cov, atol=1e-4)
    assert_allclose(model.leave_one_out().mean, batch.leave_one_out().mean, atol=1e-4)
    assert model.edf_ == pytest.approx(batch.edf_, rel=1e-3)


def test_a_learned_model_keeps_its_shape_and_then_learns_again(solver):
    X, y, Z = stream(1, rows=400)
    model = SIPRegressor(solver=solver).fit(X[:300], y[:300]).partial_fit(X[300:330], y[300:330])
    assert_same_band(model, SIPRegressor(solver=solver).fit(X[:330], y[:330]), X[:40], 0.15)
    assert_same_band(model.partial_fit(X[330:], y[330:]), SIPRegressor(solver=solver).fit(X, y), Z, 1e-9)


def test_new_levels_outliers_and_several_targets():
    X, y, _ = stream(1)
    frame, targets = (
        pd.DataFrame({"x": X[:, 0], "batch": ["a", "b"] * 164 + ["c", "a"]}),
        np.column_stack([y, y**2]),
    )
    targets[-1, 0] += 9
    model = SIPRegressor(noise="robust").fit(frame[:320], targets[:320])
    for rows in (slice(320, 328), slice(328, 329), slice(329, None)):
        model.partial_fit(frame[rows], targets[rows])
    assert model.categories_ == {"batch": ["a", "b", "c"]}
    assert model.outliers_[-1].tolist() == [True, False]


def test_a_refused_row_leaves_the_model_as_it_was():
    X, y, Z = stream(2, 0.0)
    model = SIPRegressor(1.5, "none", 0).fit(X, y)
    before = model.predict(Z)
    for arguments, message in (((X[:1], y[:1] + 1), "conflict"), ((X[:1], [[1, 2]]), "1 target")):
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*arguments)
    assert (model.predict(Z) == before).all()
    with pytest.raises(ValueError, match="give the new rows' noise_std"):
        SIPRegressor(1.5).fit(X, y, noise_std=0.1).partial_fit(X[:1], y[:1])


def test_rows_far_beyond_the_range_are_learned_from():
    X, y, _ = stream(1)
    X[-1] = 50.0
    assert_same_band(
        SIPRegressor().fit(X[:-1], y[:-1]).partial_fit(X[-1:], y[-1:]), SIPRegressor().fit(X, y), X, 1e-9
    )
