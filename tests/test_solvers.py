"""Every solver is held to the dense one, through the public interface."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import assert_same_fit, paper_model, wave, wavy

from sipreg import MaternRegressor, SIPRegressor, load

CASES = [
    *((paper_model(eta, solver="filter"), 1, 2e-3) for eta in (0.5, 1.5, 2.5)),
    (paper_model(1.5, solver="lowrank"), 1, 0.05),
    (paper_model(2.5, solver="lowrank"), 2, 0.05),
    (MaternRegressor(2.5, 0.8, 2, 1, solver="lowrank"), 2, 0.05),
    (paper_model(0.5, solver="vecchia"), 2, 0.15),
    (paper_model(1.5, solver="vecchia"), 1, 0.15),
    (MaternRegressor(1.5, 0.5, solver="vecchia"), 2, 0.15),
]


@pytest.fixture(params=CASES, ids=lambda case: f"{case[0].solver}-{CASES.index(case)}")
def case(request):
    return request.param


def with_solver(model, solver):
    return type(model)(**model.get_params() | {"solver": solver})


def pair(case, kind="constant"):
    model, features, _ = case
    X, y = wavy(200, features)
    X[190:] = X[:10]
    stds = np.linspace(0.05, 0.3, 200)
    given = {"constant": {}, "weights": {"sample_weight": stds**-2.0}, "known": {"noise_std": stds}}[kind]
    return [with_solver(model, solver).fit(X, y, **given) for solver in (model.solver, "dense")]


def queries(features, count=12):
    return np.random.default_rng(1).uniform(-0.03, 1.03, (count, features))


@pytest.mark.parametrize("kind", ["constant", "weights", "known"])
def test_marginals(case, kind):
    (large, dense), (_, features, tolerance) = pair(case, kind), case
    Z = queries(features)
    for ask in (lambda model: model.posterior(Z), lambda model: model.predictive(Z)):
        assert_same_fit((ask(large).mean, ask(large).std), (ask(dense).mean, ask(dense).std), tolerance)
    assert_allclose(large.predict(Z), large.posterior(Z).mean, atol=1e-9)
    assert_allclose([large.noise_std_, large.edf_], [dense.noise_std_, dense.edf_], rtol=tolerance)
    assert f"{large.solver} ({'exact' if large.solver == 'filter' else 'approximate'})" in large.summary()


def test_combinations_slopes_and_draws(case):
    (large, dense), (_, features, tolerance) = pair(case), case
    Z = queries(features)
    Z[1] = Z[0]
    asks = [{"weights": np.random.default_rng(2).standard_normal((3, 12))}, {}]
    asks += [{"derivative": np.eye(features, dtype=int)[0]}] * (dense.regularity_ > 1)
    for ask in asks:
        ours, exact = large.posterior(Z, **ask), dense.posterior(Z, **ask)
        assert_same_fit((ours.mean, ours.std), (exact.mean, exact.std), 2 * tolerance)
        units = np.outer(exact.std, exact.std)
        assert_allclose(ours.cov / units, exact.cov / units, atol=3 * tolerance)
        assert_allclose(np.cov(ours.sample(3000, 0)) / units, exact.cov / units, atol=0.1 + 2 * tolerance)


def test_saving_and_pickling(case, tmp_path):
    large, Z = pair(case)[0], queries(case[1])
    large.save(tmp_path / "m")
    for copy in (load(tmp_path / "m"), pickle.loads(pickle.dumps(large))):
        assert copy.solver_ == large.solver
        assert_same_fit(copy.predict(Z, return_std=True), large.predict(Z, return_std=True), 1e-3)


@pytest.mark.parametrize("eta", [0.5, 1.5, 2.5])
def test_the_filter_equals_the_dense_solver_to_rounding(eta):
    X, y = wavy(300)
    large, dense = (
        paper_model(eta, solver=s).fit(X, y, np.linspace(1, 9, 300))._fitted.posterior.leader.solver
        for s in ("filter", "dense")
    )
    ratios = np.exp([-6.0, 0, 5])
    assert_allclose(large.terms(ratios), dense.evidence(ratios)[:2], rtol=1e-9)
    Z, few = queries(1), slice(15)
    fits = [
        paper_model(eta, noise=0, solver=s).fit(X[few], y[few]).predict(Z, return_std=True)
        for s in ("filter", "dense")
    ]
    assert_same_fit(*fits, 1e-3)


@pytest.mark.parametrize("solver", ["filter", "vecchia", "lowrank"])
class TestHardInputs:
    def test_tiny_gaps(self, solver):
        X = (np.linspace(0, 1, 30) + np.geomspace(1e-10, 1e-2, 10)[:, None]).reshape(-1, 1)
        y = wave(X) + 0.1 * np.random.default_rng(0).standard_normal(300)
        fits = [
            paper_model(solver=name).fit(X, y).predict(queries(1), return_std=True)
            for name in (solver, "dense")
        ]
        assert_same_fit(*fits, 0.05)

    def test_constant_and_linear_targets(self, solver):
        X = wavy(50)[0]
        for slope in (0, 2):
            model = SIPRegressor(solver=solver).fit(X, 3 + slope * X[:, 0])
            assert_allclose(
                model.predict(3 * X, return_std=True), [3 + 3 * slope * X[:, 0], np.zeros(50)], atol=1e-4
            )
            assert "no noise found" in model.summary()

    def test_pure_noise_and_no_noise(self, solver):
        X, y = wavy(300, noise=0)
        assert (
            "no structure found"
            in SIPRegressor(solver=solver).fit(X, np.random.default_rng(5).standard_normal(300)).summary()
        )
        model = SIPRegressor(solver=solver).fit(X, y)
        assert "no noise found" in model.summary()
        assert_allclose(model.predict(0.9 * X + 0.05), wave(0.9 * X + 0.05), atol=1e-4)

    def test_units(self, solver):
        X, y = wavy(200)
        mean, std = (
            SIPRegressor(solver=solver)
            .fit(100 * X + 7e6, 1e6 * y + 1e9)
            .predict(100 * X + 7e6, return_std=True)
        )
        assert_same_fit(
            ((mean - 1e9) / 1e6, std / 1e6),
            SIPRegressor(solver=solver).fit(X, y).predict(X, return_std=True),
            0.02,
        )

    @pytest.mark.parametrize("rows", [3, 4, 8])
    def test_few_rows(self, solver, rows):
        X, y = wavy(rows)
        model = SIPRegressor(solver=solver).fit(X, y)
        assert np.isfinite(model.predictive(queries(1)).interval()).all()
        assert "nan" not in model.summary()

    def test_an_exact_row_among_very_different_errors(self, solver):
        X, y = wavy(60)
        stds = np.geomspace(0.1, 100, 60) * (np.arange(60) != 7)
        if solver == "lowrank":
            with pytest.raises(ValueError, match="cannot take exact rows"):
                paper_model(solver=solver).fit(X, y, noise_std=stds)
            return
        fits = [paper_model(solver=name).fit(X, y, noise_std=stds) for name in (solver, "dense")]
        assert fits[0].predict(X[[7]])[0] == pytest.approx(y[7], abs=1e-6)
        assert_same_fit(
            *(fit.predict(queries(1), return_std=True, include_noise=False) for fit in fits), 0.05
        )


@pytest.mark.parametrize(("integrations", "regularity"), [(1, 0.5), (2, 1.5), (3, 2.5)])
def test_a_long_series_gets_the_filter_and_its_own_regularity(integrations, regularity):
    random = np.random.default_rng(0)
    y = random.standard_normal(20_000)
    for _ in range(integrations):
        y = np.cumsum(y)
    order = random.permutation(20_000)
    model = SIPRegressor().fit(order[:, None], y[order] + 3 * random.standard_normal(20_000))
    assert (model.solver_, model.regularity_) == ("filter", regularity)
    assert model.noise_std_ == pytest.approx(3, rel=0.05)
    with pytest.raises(ValueError, match=r"every row in turn costs N² .* validation"):
        model.leave_one_out()


def test_a_long_series_takes_up_varying_noise():
    random = np.random.default_rng(0)
    X = random.random((10_000, 1))
    y = wave(X) + 0.1 * np.exp(1.6 * X[:, 0]) * random.standard_normal(10_000)
    assert_allclose(
        SIPRegressor().fit(X, y).predict([[0.1], [0.9]], return_std=True)[1],
        0.1 * np.exp([0.16, 1.44]),
        rtol=0.1,
    )


@pytest.mark.parametrize(("detail", "solver"), [(0, "lowrank"), (0.15, "vecchia")])
def test_a_map_gets_the_solver_that_its_detail_needs(detail, solver):
    X, y = wavy(7000, 2)
    waves = np.random.default_rng(1).normal(0, 50, (2, 200))
    y += detail * np.cos(X @ waves + np.arange(200)).sum(axis=1) / 10
    model = SIPRegressor().fit(X[:6000], y[:6000])
    observation = model.predictive(X[6000:])
    assert model.solver_ == solver
    assert np.std(observation.mean - y[6000:]) < 0.135
    assert 0.93 < np.mean(np.abs(observation.cdf(y[6000:]) - 0.5) < 0.475) < 0.97
    rows, _ = model.validation(groups=np.arange(6000) // 50)
    assert set(np.bincount(rows // 50)) == {0, 50}


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (SIPRegressor(1.2, solver="filter"), {}, "regularity of 0.5"),
        (MaternRegressor(solver="filter"), {}, "needs SIPRegressor"),
        (SIPRegressor(solver="vecchia"), {"gradients": np.ones(9)}, "cannot take gradients"),
        (SIPRegressor(solver="lowrank"), {"noise_cov": 1 + np.eye(9)}, "cannot take noise_cov"),
    ],
)
def test_what_a_solver_cannot_do_is_refused_by_name(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*wavy(9), **arguments)


def test_a_small_fit_loads_no_compiler():
    fit = "sipreg.SIPRegressor().fit([[0], [1], [2], [4]], [1, 3, 2, 5]).summary()"
    code = f"import sys, sipreg; {fit}; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("rows", [1000, 5000])
def test_rare_events_get_their_rate(rows):
    random = np.random.default_rng(0)
    X, y = random.random((rows, 2)), 1.0 * (random.random(rows) < 0.008)
    mean, std = SIPRegressor().fit(X, y).predict(X[:200], return_std=True)
    assert_allclose(mean, y.mean(), atol=0.02)
    assert_allclose(std, y.std(), rtol=0.1)


def test_one_wild_value_does_not_merge_a_long_series():
    X, y = wavy(6000)
    X[0] = 99_999
    assert np.std(SIPRegressor().fit(X, y).predict(X[1:500]) - wave(X[1:500])) < 0.02


def test_a_skewed_series_is_no_worse_beyond_the_switch():
    random = np.random.default_rng(0)
    X = random.lognormal(0, 1, (3100, 1))
    truth = np.sin(np.log(X[:, 0]))
    assert np.std(SIPRegressor().fit(X, truth + random.normal(0, 0.1, 3100)).predict(X) - truth) < 0.012


@pytest.mark.parametrize("estimator", [SIPRegressor, MaternRegressor])
@pytest.mark.parametrize("panels", [1, 3])
def test_quick_waves_in_many_rows(estimator, panels):
    X = np.column_stack([np.arange(6000) // panels, np.arange(6000) % panels])[:, : 1 + (panels > 1)] * 1.0
    truth = np.sin(X[:, 0] / 3 + 2 * (np.arange(6000) % panels))
    model = estimator().fit(X, truth + np.random.default_rng(0).normal(0, 0.1, 6000))
    assert np.std(model.predict(X) - truth) < 0.1


def test_a_smooth_exact_map_has_slopes():
    X, y = wavy(4000, 2, noise=0)
    model = SIPRegressor(noise=0).fit(X, y)
    assert model.solver_ == "vecchia"
    assert_allclose(
        model.posterior(queries(2) * 0.9 + 0.05, derivative=(1, 0)).mean,
        6 * np.cos(6 * (queries(2)[:, 0] * 0.9 + 0.05)),
        atol=0.02,
    )
