import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sipreg import SIPRegressor
from sipreg.solvers.dense import solver as dense


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    X = random.random((70, 2))
    y = np.column_stack([np.sin(5 * X[:, 0]), X[:, 1] ** 2, X.prod(axis=1)]) + random.normal(0, 0.05, (70, 3))
    return X, pd.DataFrame(y * [1e-6, 1, 1e6], columns=["small", "plain", "large"])


@pytest.mark.parametrize("solver", ["dense", "lowrank", "vecchia"])
def test_each_target_matches_its_own_fit(table, estimator, solver, reloaded):
    X, y = table
    weights = np.random.default_rng(1).uniform(1, 2, (70, 3))
    model = reloaded(estimator(solver=solver).fit(X, y, weights))
    mean, std = model.predict(X + 0.01, return_std=True)
    for index, name in enumerate(y):
        alone = estimator(solver=solver).fit(X, y[name], weights[:, index])
        assert_allclose(
            [mean[:, index], std[:, index]],
            alone.predict(X + 0.01, return_std=True),
            atol=1e-4 * y[name].std(),
        )
        assert model.noise_std_[index] == pytest.approx(alone.noise_std_, rel=1e-3)
        assert model.estimators_[index].summary() in model.summary()


def test_a_fixed_covariance_is_reduced_once(table, monkeypatch):
    X, y = table
    calls, reduce = [], dense.reduce_pencil
    monkeypatch.setattr(dense, "reduce_pencil", lambda *given: calls.append(1) or reduce(*given))
    model = SIPRegressor(1.5, "range").fit(X, y)
    assert len(calls) == 1
    assert_allclose(model.predict(X)[:, 2], SIPRegressor(1.5, "range").fit(X, y.large).predict(X))


def test_results_have_an_axis_for_the_target(table):
    X, y = table
    model = pickle.loads(pickle.dumps(SIPRegressor().fit(X, y)))
    f = model.predictive(X[:5])
    assert f.cov.shape == (5, 5, 3)
    assert_allclose(f.cdf(f.interval(0.8)[1]), 0.9)
    assert_allclose(f.quantile([0.1, 0.5, 0.9])[:, 1], model.estimators_[1].predictive(X[:5]).quantile(0.5))
    assert model.leave_one_out().logpdf(y).shape == model.outliers_.shape == (70, 3)
    assert model.feature_importances_.argmax(axis=0)[:2].tolist() == [0, 1]
    assert np.abs(np.corrcoef(model.sample_y(X[:1], 2000)[0]) - np.eye(3)).max() < 0.1
    with pytest.raises(ValueError, match="Column 'plain' of y has NaN in row 0"):
        model.fit(X, y.assign(plain=np.nan))
    assert model.score(X, y) > 0.9
