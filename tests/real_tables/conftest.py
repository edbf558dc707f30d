import pytest

from sipreg import MaternRegressor, SIPRegressor, load


@pytest.fixture(params=[SIPRegressor, MaternRegressor])
def estimator(request):
    return request.param


@pytest.fixture(params=["dense", "filter", "lowrank", "vecchia"])
def solver(request):
    return request.param


@pytest.fixture
def reloaded(tmp_path):
    def reload(model):
        model.save(tmp_path / "model.sipreg")
        return load(tmp_path / "model.sipreg")

    return reload
