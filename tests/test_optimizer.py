import json
from itertools import product

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import wavy
from scipy.optimize import Bounds, LinearConstraint, OptimizeResult

from sipreg import Categorical, Integer, Optimizer, Real, SpaceExhausted, minimize
from sipreg.optimise.acquisition import Acquisition, log_improvement
from sipreg.optimise.surrogate import fit_constraint
from sipreg.plots import plot_landscape, plot_search

SQUARE = [(0, 1), (0, 1)]
MIXED = {"rate": Real(1e-5, 1, log=True), "depth": Integer(1, 20), "kind": ["a", "b", "c"], "share": (0, 1)}


def bowl(x):
    return (x[0] - 0.3) ** 2 + 3 * (x[1] - 0.8) ** 2 + (x[0] - 0.3) * (x[1] - 0.8)


def mixed(point):
    return (
        np.log10(1e3 * point["rate"]) ** 2
        + (point["depth"] - 13) ** 2 / 30
        + (point["kind"] != "b")
        + point["share"]
    )


@pytest.mark.parametrize(("z", "dof"), [*product([3, 0, -2, -19, -21, -300, -1e6], [3, 40, 2000])])
def test_log_expected_improvement_far_into_the_tail(z, dof):
    with mpmath.workdps(80):
        v, x = mpmath.mpf(dof), mpmath.mpf(z)
        density = (1 + x**2 / v) ** (-(v + 1) / 2) / (mpmath.sqrt(v) * mpmath.beta(0.5, v / 2))
        tail = mpmath.betainc(v / 2, 0.5, 0, v / (v + x**2), regularized=True) / 2
        chance = tail if z < 0 else 1 - tail
        h = x * chance + (v + x**2) / (v - 1) * density
        expected = float(mpmath.log(h)), float(chance / h)
    assert_allclose(np.ravel(log_improvement(np.array([float(z)]), dof)), expected, rtol=1e-5)


def test_acquisition_is_the_expected_improvement_and_its_gradient_is_right():
    X, y = wavy(25, 3)
    y /= np.abs(y).max()
    objective, limit = (fit_constraint(X, v, {}, "") for v in (y, X[:, 1] ** 2 - 0.3 + 0.01 * y))
    Z = np.random.default_rng(1).random((5, 3))
    parts, best = objective.components(Z), np.median(y)
    draws = parts.locations + parts.scales * np.random.default_rng(2).standard_t(
        objective.dof, (100_000, 1, 1)
    )
    assert_allclose(
        np.exp(Acquisition(objective, best, [])(Z)), np.maximum(best - draws, 0).mean(axis=(0, 1)), atol=2e-3
    )

    acquisition = Acquisition(objective, y.min(), [limit])
    differences = [(acquisition(Z + step) - acquisition(Z - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert_allclose(acquisition.with_slopes(Z)[1], np.transpose(differences), rtol=1e-3, atol=1e-3)


def test_minimize_reaches_high_precision_and_reports_as_scipy_does():
    seen = []
    result = minimize(
        bowl,
        Bounds([0, 0], [1, 1]),
        30,
        seed=0,
        x0=[0.9, 0.1],
        callback=lambda so_far: seen.append(so_far.fun),
    )
    assert isinstance(result, OptimizeResult)
    assert (result.nfev, result.success, result.fun, seen[0]) == (30, True, bowl(result.x), bowl([0.9, 0.1]))
    assert result.fun < 1e-7
    assert minimize(bowl, SQUARE, seed=0, callback=lambda so_far: so_far.nfev == 7).nfev == 7


def test_an_interrupt_keeps_the_results_and_a_bug_is_raised():
    values = iter([3.0, 1.0, 2.0])

    def interrupted(_):
        if (value := next(values, None)) is None:
            raise KeyboardInterrupt
        return value

    assert minimize(interrupted, SQUARE).fun == 1.0
    with pytest.raises(IndexError):
        minimize(lambda x: x[5], SQUARE)


def test_mixed_types():
    best = minimize(mixed, MIXED, 45, seed=1).x
    assert (best["depth"], best["kind"], type(best["depth"])) == (13, "b", int)
    assert_allclose([best["rate"], best["share"]], [1e-3, 0], rtol=0.1, atol=1e-3)


@pytest.mark.parametrize("slopes", [[1, -2], [0, 0]])
def test_a_linear_or_constant_objective_never_repeats_a_point(slopes):
    result = minimize(lambda x: x @ slopes, SQUARE, 30, seed=0)
    points = np.array([told.point for told in result.optimizer.results])
    assert len(np.unique(points, axis=0)) == 30
    assert result.fun == min(0, *slopes)
    assert (np.ptp(points, axis=0) > 0.6).all()


def test_a_small_space_is_used_up():
    optimizer = Optimizer([Integer(1, 5), Integer(0, 2)], seed=0)
    batches = [optimizer.ask(4) for _ in range(4)]
    assert [len(batch) for batch in batches] == [4, 4, 4, 3]
    assert len(np.unique(np.vstack(batches), axis=0)) == 15
    with pytest.raises(SpaceExhausted, match="used up"):
        optimizer.ask()
    optimizer.cancel(batches[0][:1])
    assert (optimizer.ask() == batches[0][0]).all()


@pytest.mark.parametrize("how", ["nan", "raise"])
def test_failures_are_avoided(how):
    def fragile(x):
        return bowl(x) if x[0] < 0.55 else np.nan if how == "nan" else 1 // 0

    result = minimize(fragile, SQUARE, 40, seed=0)
    assert result.fun < 1e-5
    assert np.isnan([told.value for told in result.optimizer.results[15:]]).mean() < 0.25  # By chance, 0.45.


def test_values_over_ten_orders_of_magnitude():
    assert minimize(lambda x: 10 ** (4.5 * bowl(x)), SQUARE, 40, seed=0).fun < 1.001


def test_a_narrow_second_basin_is_searched_once_the_first_is_done():
    def basins(x):
        return -np.exp(-8 * np.sum((x - 0.25) ** 2)) - 1.5 * np.exp(-60 * np.sum((x - 0.8) ** 2))

    assert sum(minimize(basins, SQUARE, 45, seed=seed).fun < -1.5 for seed in range(6)) >= 4


def test_a_noisy_objective_is_judged_by_the_model():
    random = np.random.default_rng(0)
    assert (
        bowl(minimize(lambda x: bowl(x) + 0.05 * random.standard_normal(), SQUARE, 50, seed=0, noisy=True).x)
        < 0.01
    )


@pytest.mark.parametrize(("lower", "upper"), [(None, 0.6), (0.6, 0.6)])
def test_linear_constraints_always_hold(lower, upper):
    result = minimize(
        bowl,
        SQUARE,
        25,
        seed=0,
        constraints=LinearConstraint([[1, 1]], -np.inf if lower is None else lower, upper),
    )
    sums = np.sum([told.point for told in result.optimizer.results], axis=1)
    assert (lower or 0) - 1e-8 <= sums.min() <= sums.max() <= upper + 1e-8
    assert_allclose(result.x, [0, 0.6], atol=2e-3)


def test_a_measured_constraint_is_learned():
    result = minimize(
        lambda x: (x.sum(), [0.5 - np.hypot(*x) + 0.2 * (x[0] - x[1]) ** 2 * 10]), SQUARE, 40, seed=0
    )
    assert 0.69 < result.fun < 0.72


def test_fixed_parameters_candidates_and_maximising():
    table = pd.DataFrame(
        list(product(np.linspace(0, 1, 21), np.linspace(0, 1, 11), "ab")), columns=["u", "v", "kind"]
    )
    optimizer = Optimizer(candidates=table, fixed={"kind": "b"}, maximize=True, seed=0)
    optimizer.tell(table[:3], [-2.0, -2.1, -1.5])
    for _ in range(20):
        point = optimizer.ask()
        assert point["kind"] == "b"
        optimizer.tell(point, -bowl([point["u"], point["v"]]))
    assert optimizer.best.point == pytest.approx({"u": 0.3, "v": 0.8, "kind": "b"})


def test_a_batch_spreads_out():
    optimizer = Optimizer(SQUARE, seed=0)
    points = optimizer.ask(8)
    optimizer.tell(points, [np.sin(9 * x[0]) * np.cos(7 * x[1]) for x in points])
    batch = optimizer.ask(5)
    assert np.sort(np.linalg.norm(batch[:, None] - batch, axis=2))[:, 1].min() > 0.01
    assert len(optimizer.pending) == 5


def test_saved_state_resumes_to_the_same_suggestions(tmp_path):
    optimizer = Optimizer(MIXED, constraints=[({"depth": 1, "share": 5}, None, 18)], seed=3)
    for count in range(25):
        point = optimizer.ask()
        optimizer.tell(point, None if count == 4 else mixed(point), [point["share"] - 0.9])
    optimizer.ask(2)
    optimizer.save(tmp_path / "state")
    resumed = Optimizer.load(tmp_path / "state")
    assert resumed.ask(3) == optimizer.ask(3)
    assert resumed.best == optimizer.best

    state = (tmp_path / "state").read_text()
    for text, message in (
        (state[:-9], "cut short"),
        (json.dumps(json.loads(state) | {"version": 9}), "newer"),
    ):
        (tmp_path / "state").write_text(text)
        with pytest.raises(ValueError, match=message):
            Optimizer.load(tmp_path / "state")


@given(
    st.integers(0, 1000),
    st.sampled_from(
        [
            Real(-3, 0.1),
            Real(1e-6, 7, log=True),
            Real(0.1, 1, step=0.3),
            Integer(1, 900, log=True),
            Integer(-4, 9, step=3),
            Categorical([None, "x", 2]),
        ]
    ),
)
def test_codes_and_values_round_trip(seed, dimension):
    codes = dimension.snap(np.random.default_rng(seed).uniform(-0.1, 1.1, (20, dimension.width)))
    assert_allclose(dimension.encode(dimension.decode(codes)), codes, atol=1e-12)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: Optimizer([(1, 0)]), "ascending"),
        (lambda: Optimizer([(0, None)]), "two finite bounds"),
        (lambda: minimize(bowl, SQUARE, x0=[5, 5]), "outside the bounds"),
        (lambda: Optimizer({"a": Real(0, 1, log=True)}), "positive bounds"),
        (lambda: Optimizer(MIXED, fixed={"nope": 1}), "no parameter 'nope'"),
        (lambda: Optimizer(MIXED).tell({"rate": 1}, 0.0), "lacks the parameter 'depth'"),
        (
            lambda: Optimizer(MIXED).tell({"rate": 1, "depth": 2, "kind": "z", "share": 0}, 0.0),
            "'kind' must be one of",
        ),
        (lambda: Optimizer(SQUARE).tell([[0, 0], [1, 1]], [1.0]), "2 points"),
    ],
)
def test_mistakes_are_named(act, message):
    with pytest.raises(ValueError, match=message):
        act()


def test_plots_show_the_search():
    optimizer = minimize(mixed, MIXED, 15, seed=0).optimizer
    progress = plot_search(optimizer).axes[0]
    assert progress.lines[-1].get_ydata()[-1] == optimizer.best.value
    assert plot_landscape(optimizer, names=["rate"]).get_xscale() == "log"


def test_nearly_parallel_constraints_still_give_points():
    limits = LinearConstraint([[1, 1, 1], [10, 11, 12]], [1, 11.3], [1, 11.3])
    result = minimize(lambda x: (x[1] - 0.4) ** 2, [(0, 1)] * 3, 14, seed=0, constraints=limits)
    assert_allclose(result.x, [0.15, 0.4, 0.45], atol=0.01)


def test_the_best_lies_in_the_space_and_rows_are_read_by_name():
    optimizer = Optimizer({"a": (0, 5), "b": (0, 5)}, fixed={"b": 4})
    optimizer.tell([{"a": 9, "b": 4}, {"a": 1, "b": 1}], [0.0, 0.0])
    optimizer.tell(pd.Series({"b": 4, "a": 1}), 1.0)
    assert optimizer.best.point == {"a": 1, "b": 4}


def test_a_rounded_result_answers_its_pending_point():
    optimizer = Optimizer([(0, 1), Integer(0, 5000)], seed=0)
    point = optimizer.ask()
    optimizer.tell(point + np.array([0, 2]), 1.0)
    assert len(optimizer.pending) == 1
    optimizer.tell(point.round(2), 1.0)
    assert not optimizer.pending


@pytest.mark.parametrize("outcome", [(1.0, [np.inf]), (1e308, [-1])])
def test_infinite_constraints_and_huge_penalties_are_avoided(outcome):
    result = minimize(lambda x: outcome if x[0] > 0.6 else (bowl(x), [-1]), SQUARE, 35, seed=0)
    assert result.fun < 1e-3


def test_a_noisy_search_repeats_points_of_a_tiny_space():
    assert minimize(lambda x: x[0], [Integer(0, 3)], 12, noisy=True, seed=0).nfev == 12


def test_results_with_a_tables_other_columns_can_be_saved(tmp_path):
    optimizer = Optimizer({"x": (0, 1)})
    optimizer.tell(pd.DataFrame({"x": [0.2, 0.7], "day": pd.date_range("2024", periods=2)}), [1, 2])
    optimizer.save(tmp_path / "state")
    assert Optimizer.load(tmp_path / "state").best.point == {"x": 0.2, "day": "2024-01-01 00:00:00"}


def test_the_model_follows_the_results_and_is_the_callers_own():
    optimizer, x = Optimizer([(0, 1)]), np.linspace(0, 1, 6)[:, None]
    optimizer.tell(x[:4], 2 * x[:4, 0])
    before = optimizer.predict([[0.5]]).mean
    optimizer.model().fit(x, -x[:, 0])
    assert optimizer.predict([[0.5]]).mean == before
    optimizer.tell(x[4:], [7, 9])
    assert optimizer.model().y_train_[-2:].tolist() == [7, 9]
