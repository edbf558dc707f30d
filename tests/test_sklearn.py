import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from reference import wavy
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from sipreg import MaternRegressor, SIPRegressor


@parametrize_with_checks(
    [SIPRegressor(), MaternRegressor()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "Weights are precisions."
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("SIPRegressor", SIPRegressor())


def test_pipeline_passes_bands_through():
    X, y = wavy(50, 2)
    piped = make_pipeline(StandardScaler(), SIPRegressor()).fit(X, y).predict(X, return_std=True)
    assert_allclose(piped, SIPRegressor().fit(X, y).predict(X, return_std=True), atol=1e-4)


def test_model_selection_tools():
    X, y = wavy(60, 2, noise=0.01)
    assert GridSearchCV(SIPRegressor(), {"regularity": [0.5, 2.5]}).fit(X, y).best_params_ == {
        "regularity": 2.5
    }
    assert cross_val_score(SIPRegressor(), X, y).min() > 0.95


@pytest.mark.parametrize("library", [pd, pl])
def test_data_frames(library):
    X, y = wavy(30, 2)
    frame = library.DataFrame({"a": X[:, 0], "b": X[:, 1], "load": y})
    model = SIPRegressor().fit(frame[["a", "b"]], frame["load"])
    assert (list(model.feature_names_in_), model.target_name_) == (["a", "b"], "load")
    assert_allclose(model.predict(frame[["a", "b"]]), SIPRegressor().fit(X, y).predict(X))


@pytest.mark.parametrize(
    "parameters", [{"regularity": 0}, {"noise": -1}, {"noise": np.nan}, {"scaling": 1}, {"solver": "x"}]
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=f"{next(iter(parameters))} must be"):
        SIPRegressor(**parameters).fit(*wavy(10))
