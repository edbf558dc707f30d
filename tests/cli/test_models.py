import numpy as np
import pytest
from numpy.testing import assert_allclose

from sipreg import MaternRegressor, load


@pytest.fixture(autouse=True)
def _table(_in_scratch_folder):
    x = np.linspace(0, 50, 40)
    y = np.sin(x / 10) + 0.01 * np.random.default_rng(0).standard_normal(40)
    np.savetxt("wave.csv", np.column_stack([x, y]), delimiter=",", header="Depth,y", comments="")


def test_matern_options_reach_the_model(attempt):
    result = attempt("fit wave.csv -t y --model matern --nu inf --length-scale 20 -o m.sipreg --plot m.png")
    model = load("m.sipreg")
    assert "Matérn" in result.out
    assert isinstance(model, MaternRegressor)
    assert (model.nu_, model.length_scale_[0]) == (np.inf, 20)


def test_an_option_of_the_other_model_is_refused(attempt):
    assert "--nu goes with --model matern" in attempt("fit wave.csv -t y --nu 2").err


def test_slopes(attempt):
    attempt("fit wave.csv -t y -o m.sipreg")
    frame = attempt("predict m.sipreg --grid Depth=5:45:9 --slope depth").frame
    assert_allclose(frame["slope_Depth"], np.cos(frame["Depth"].to_numpy() / 10) / 10, atol=0.005)
    assert_allclose(
        frame["slope_Depth_upper"] - frame["slope_Depth_lower"], 4 * frame["slope_Depth_std"], rtol=0.05
    )
    assert "no feature 'width'" in attempt("predict m.sipreg --grid --slope width").err
    attempt("fit wave.csv -t y --regularity 0.5 -o m.sipreg")
    assert "has no band" in attempt("predict m.sipreg --grid --slope depth").err
