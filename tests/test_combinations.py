"""A seeded sweep over what can be asked for together. Set SIPREG_SWEEP to run more of it."""

import os
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sipreg import MaternRegressor, SIPRegressor, load, progress

MODELS = [
    (SIPRegressor, {}),
    (SIPRegressor, {}),
    (SIPRegressor, {"scaling": "none"}),
    (SIPRegressor, {"regularity": 1.5}),
    (SIPRegressor, {"regularity": 0.5, "scaling": "range"}),
    (SIPRegressor, {"regularity": 1.5, "scaling": "range"}),
    (MaternRegressor, {}),
    (MaternRegressor, {"nu": 1.2, "length_scale": "shared"}),
]
REFUSALS = "solver (cannot|needs)|cannot be combined|can be combined with neither|needs at least|given twice"


def draw_case(random):
    """An estimator, its training rows, and the function at them."""

    def pick(*choices):
        return choices[random.integers(len(choices))]

    rows = pick(2, 7, 30, 30, 120, 120, 260)
    estimator, parameters = pick(*MODELS)
    parameters = parameters | {
        "solver": pick("auto", "auto", "dense", "filter", "vecchia", "lowrank"),
        "noise": pick("auto", "auto", "constant", "varying", "robust", 0.1, 0),
        "bounds": pick(None, None, "positive", (0, 20)),
    }
    x = random.random(rows)
    X, truth = pd.DataFrame({"x": x}), 8 + np.sin(4 * x) + pick(0, 0, 1.5) * (x > 0.6)
    if pick(False, True):
        X["x"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(1000 * x, "D")
    if pick(False, False, True):
        parameters["period"], truth = (
            {"x": 200 if X.x.dtype.kind == "M" else 0.2},
            truth + np.sin(10 * np.pi * x),
        )
    for kind in pick(
        [], [], ["number"], ["level"], ["switch", "constant"], ["place"], ["number", "level", "place"]
    ):
        values = random.random(rows)
        if kind == "place":
            X["lon"], X["lat"], parameters["coordinates"] = (
                175 + 10 * values,
                9 * random.random(rows),
                ("lon", "lat"),
            )
        else:
            X[kind] = {
                "number": 1e6 * values,
                "level": np.array(list("abc"))[(3 * values).astype(int)],
                "switch": values > 0.5,
                "constant": 7.0,
            }[kind]
        truth = truth + {"level": (3 * values).astype(int) / 2, "switch": values > 0.5, "constant": 0}.get(
            kind, values
        )
    y = truth + (parameters["noise"] != 0) * random.normal(0, 0.1, rows)
    errors = pick(
        {}, {}, {}, {"sample_weight": random.uniform(1, 2, rows)}, {"noise_std": np.full(rows, 0.1)}
    )
    return estimator(**parameters), X, pick(y, y, y, np.column_stack([y, y + 1])), errors, truth


@pytest.mark.parametrize("seed", range(int(os.environ.get("SIPREG_SWEEP", "120"))))
def test_each_combination_works_or_is_refused_at_once(seed, tmp_path):
    model, X, y, errors, truth = draw_case(np.random.default_rng(seed))
    stages, refusal = [], None
    try:
        with progress.listen(lambda stage, *_: stages.append(stage)):
            model.fit(X, y, **errors)
    except ValueError as error:
        refusal = error
    if refusal is not None:
        with pytest.raises(ValueError, match=REFUSALS):
            raise refusal
        assert not stages
        return

    first, observations = model.estimators_[0], model.predictive(X)
    results = np.array([observations.mean, observations.std, *observations.interval(), model.predict(X)])
    assert not np.isnan(results).any()
    assert model.solver in ("auto", first.solver_)
    assert "nan" not in model.summary()
    if len(X) >= 120:
        as_given = (
            getattr(model, "scaling", None) == "none" or getattr(model, "length_scale", None) == "shared"
        )
        assert np.sqrt(np.mean((first.predict(X) - truth) ** 2)) < (1.2 * truth.std() if as_given else 0.3)
        assert np.isfinite(first.sample_y(X[:5], 2)).all()
    model.save(tmp_path / "model")
    for other in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert other.get_params() == model.get_params()
        assert_allclose(other.predict(X, return_std=True), results[:2], rtol=2e-3, atol=1e-3)
