import subprocess
import sys

import numpy as np
import optuna
import pytest
from optuna.testing import pytest_samplers

from sipreg.optuna import SIPSampler


class TestOptunasOwnSuite(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture
    def sampler(self):
        return lambda: SIPSampler(seed=0)


def bowl(trial):
    return (trial.suggest_float("x", -5, 5) - 1) ** 2 + np.log(
        trial.suggest_float("y", 1e-3, 1e3, log=True) / 7
    ) ** 2


def test_a_seed_repeats_the_search_and_it_converges():
    studies = [optuna.create_study(sampler=SIPSampler(seed=1), direction="maximize") for _ in range(2)]
    for study in studies:
        study.optimize(lambda trial: -bowl(trial), 25)
    assert studies[0].best_params == studies[1].best_params
    assert studies[0].best_value > -1e-4


def test_running_trials_are_pending():
    study = optuna.create_study(sampler=SIPSampler(seed=0))
    study.optimize(bowl, 7)
    trials = [study.ask() for _ in range(4)]
    assert len({round(trial.suggest_float("x", -5, 5), 5) for trial in trials}) == 4


def test_processes_share_a_database(tmp_path):
    storage = optuna.storages.RDBStorage(url := f"sqlite:///{tmp_path}/study.db")
    study = optuna.create_study(study_name="shared", storage=storage)
    code = (
        "import optuna, sipreg.optuna\n"
        f"study = optuna.load_study(study_name='shared', storage={url!r}, sampler=sipreg.optuna.SIPSampler())\n"
        "study.optimize(lambda t: (t.suggest_float('x', -5, 5) - 1) ** 2 + t.suggest_int('n', 0, 9), 15)"
    )
    workers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(2)]
    assert [worker.wait() for worker in workers] == [0, 0]
    assert len({tuple(trial.params.values()) for trial in study.trials}) >= 26  # Two may choose at once.
    assert study.best_value < 0.01
    storage.engine.dispose()


def test_constraints_are_honoured():
    def constrained(trial):
        x = trial.suggest_float("x", -5, 5)
        trial.set_constraint("floor", 2 - x)
        return x**2

    study = optuna.create_study(sampler=SIPSampler(seed=0))
    study.optimize(constrained, 20)
    assert study.best_params["x"] == pytest.approx(2, abs=0.02)


def test_several_objectives_spread_along_the_front():
    def both(trial):
        x, y = trial.suggest_float("x", -3, 3), trial.suggest_float("y", -3, 3)
        return x**2 + y**2, -((x - 1) ** 2) - y**2

    study = optuna.create_study(sampler=SIPSampler(seed=0), directions=["minimize", "maximize"])
    study.optimize(both, 40)
    front = np.array([[trial.params["x"], trial.params["y"]] for trial in study.best_trials])
    assert len(front) >= 12
    assert np.ptp(front[:, 0]) > 0.6
    assert np.median(np.abs(front[:, 1])) < 0.1


def test_a_small_space_is_not_repeated_before_any_result():
    study = optuna.create_study(sampler=SIPSampler(seed=0))
    trials = (study.ask() for _ in range(15))
    assert len({(trial.suggest_int("a", 1, 5), trial.suggest_int("b", 0, 2)) for trial in trials}) == 15
