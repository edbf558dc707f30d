"""Inputs that break other regression libraries."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import assert_same_fit, paper_model, wave, wavy

from sipreg import MaternRegressor, SIPRegressor

GRID = np.linspace(0.02, 0.98, 25)[:, None]


@pytest.fixture(params=[SIPRegressor, MaternRegressor])
def estimator(request):
    return request.param


def band(model, X=GRID):
    return model.predict(X, return_std=True)


def doses(seed=0):
    random = np.random.default_rng(seed)
    X = np.repeat(np.linspace(0, 1, 8), 5)[:, None]
    return X, wave(X) + 0.2 * random.standard_normal(40), random.permutation(40)


def test_replicates_fit_in_any_order(estimator):
    X, y, order = doses()
    assert_same_fit(band(estimator().fit(X[order], y[order])), band(estimator().fit(X, y)), 1e-4)


def test_replicates_with_known_noise_equal_their_means(estimator):
    X, y, order = doses()
    replicates = estimator(noise=0.2).fit(X[order], y[order]).posterior(GRID)
    means = estimator(noise=0.2 / np.sqrt(5)).fit(X[::5], y.reshape(8, 5).mean(axis=1)).posterior(GRID)
    assert_same_fit((replicates.mean, replicates.std), (means.mean, means.std), 1e-3)


def test_conflicting_exact_rows_are_named(estimator):
    X, y, _ = doses()
    with pytest.raises(ValueError, match="rows 0, 1, 2, 3, 4 have the same features"):
        estimator(noise=0).fit(X, y)


@pytest.mark.parametrize(
    "table", ["plain", "whole numbers", "rounded replicates", "some rows", "through float32"]
)
def test_pasted_rows_count_once(estimator, table):
    X, y = doses()[:2] if table == "rounded replicates" else wavy(80, noise=0.25)
    y = {"whole numbers": np.round(20 * y), "rounded replicates": np.round(y, 1)}.get(table, y)
    copied = slice(30 if table == "some rows" else None)
    kind = np.float32 if table == "through float32" else float
    twice = estimator().fit(np.vstack([X, X[copied].astype(kind)]), np.append(y, y[copied].astype(kind)))
    once = estimator().fit(X, y)
    assert_same_fit(band(twice), band(once), 1e-4)
    assert twice.noise_std_ == pytest.approx(once.noise_std_, rel=1e-4)
    assert_allclose(twice.leave_one_out().std[len(y) :], once.leave_one_out().std[copied], rtol=1e-4)
    assert "copied from other rows" in twice.summary()


@pytest.mark.parametrize("kind", ["binary", "counts", "mostly zero"])
def test_honest_repeats_are_kept(estimator, kind):
    random = np.random.default_rng(0)
    X = np.repeat(np.linspace(0, 1, 10), 40)[:, None]
    rare = random.random(400) < 0.15
    y = {
        "binary": rare,
        "counts": random.poisson(4, 400),
        "mostly zero": rare * random.exponential(size=400),
    }[kind]
    model = estimator(noise="constant").fit(X, y)
    assert "400 used" in model.summary()
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.05)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_interleaved_sweeps_with_tiny_gaps(estimator, noise):
    random = np.random.default_rng(0)
    X = (np.linspace(0, 1, 30) + np.geomspace(1e-10, 1e-2, 10)[:, None]).reshape(-1, 1)
    model = estimator(noise="auto" if noise else 0).fit(X, wave(X) + noise * random.standard_normal(300))
    assert_allclose(model.predict(GRID), wave(GRID), atol=0.06 if noise else 1e-3)


EMBEDDINGS = {
    "slanted line": lambda x: np.hstack([x, 3 - 2 * x]),
    "constant column": lambda x: np.hstack([x, np.full_like(x, 5)]),
    "sum of two others": lambda x: np.hstack([x, 2 * x + 1, 3 * x + 1]),
}


@pytest.mark.parametrize("embed", EMBEDDINGS.values(), ids=EMBEDDINGS)
@pytest.mark.parametrize("eta", [0.5, 1, 1.5, 2.5])
def test_dependent_columns_give_the_papers_one_dimensional_fit(embed, eta):
    X, y = wavy(25)
    embedded, plain = (paper_model(eta, scaling="range").fit(rows, y) for rows in (embed(X), X))
    assert_same_fit(band(embedded, embed(GRID)), band(plain), 1e-4)


@pytest.mark.parametrize("embed", EMBEDDINGS.values(), ids=EMBEDDINGS)
def test_off_the_span_of_the_data_the_band_is_wide(estimator, embed):
    X, y = wavy(25)
    model = estimator().fit(embed(X), y)
    on, off = embed(GRID), embed(GRID)
    off[:, -1] += 1.0
    assert_allclose(model.predict(on), wave(GRID), atol=0.25)
    assert (model.posterior(off).std > 0.3 * y.std()).all()
    assert model.outside(off).all()
    assert not model.outside(embed(X)).any()


def test_many_noise_free_points_at_high_regularity():
    X, y = wavy(300, noise=0)
    ordered = np.sort(X, axis=0)
    Z = np.vstack([X, X + 1e-9, (ordered[1:] + ordered[:-1]) / 2])
    for noise in (0, "auto"):
        model = paper_model(2.5, noise=noise).fit(X, y)
        f = model.posterior(Z)
        assert ((f.std > 0) & (f.std < 1e-4)).all()
        assert np.mean(np.abs(f.mean - wave(Z)) < 2 * f.std) > 0.95
        assert_allclose(model.sample_y(Z, 3), np.tile(wave(Z), (3, 1)).T, atol=1e-4)


@pytest.mark.parametrize("level", [0.0, 0.1, -3e9])
def test_constant_target(estimator, level):
    X, _ = wavy(20, 2)
    model = estimator().fit(X, np.full(20, level))
    observation = model.predictive(X + 0.3)
    assert_allclose([observation.mean, *observation.interval()], level)
    assert_allclose(model.sample_y(X, 2), level)
    assert "no noise found" in model.summary()
    assert "nan" not in model.summary()


def test_exactly_linear_target_is_extrapolated():
    X, _ = wavy(20, 2)
    mean, std = band(SIPRegressor().fit(X, X @ [2, -1] + 5), 4 * X)
    assert_allclose(mean, 4 * X @ [2, -1] + 5, rtol=1e-6)
    assert (std < 1e-5).all()


@pytest.mark.parametrize(
    ("rows", "features"), [(1, 1), (2, 1), (3, 1), (4, 1), (5, 2), (6, 1), (6, 3), (8, 10)]
)
def test_few_rows_get_an_honest_band(estimator, rows, features):
    covered = []
    for seed in range(40):
        X, y = wavy(rows + 20, features, noise=0.3, seed=seed)
        model = estimator().fit(X[:rows], y[:rows])
        lower, upper = model.predictive(X[rows:]).interval()
        assert np.isfinite(upper).all() == (rows > 1)
        covered.append((lower < y[rows:]) & (y[rows:] < upper))
    assert np.mean(covered) > 0.85
    assert "nan" not in model.summary()


def test_replicates_at_one_point_give_the_t_interval_there_and_no_bound_elsewhere(estimator):
    y = np.array([1.0, 2.3, 1.7, 0.4, 1.1])
    f = estimator().fit(np.full((5, 1), 2.0), y).posterior([[2.0], [2.5]])
    assert_allclose(
        np.array(f.interval())[:, 0], y.mean() + np.array([-1, 1]) * 2.776445 * y.std(ddof=1) / 5**0.5
    )
    assert f.std[1] == np.inf


def test_a_fixed_regularity_says_how_many_rows_it_needs():
    with pytest.raises(ValueError, match="needs at least 12 distinct rows"):
        paper_model().fit(*wavy(8, 10))
    with pytest.raises(ValueError, match="needs at least 96,560,647"):
        paper_model(5).fit(*wavy(30, 100))


def test_pure_noise_and_no_noise_are_reported_as_results(estimator):
    found = []
    for seed in range(20):
        X, y = wavy(60, 2, noise=0, seed=seed)
        noise = np.random.default_rng(100 + seed).standard_normal(60)
        found.append(
            [
                "no structure found" in estimator().fit(X, noise).summary(),
                "no noise found" in estimator().fit(X, y).summary(),
            ]
        )
    assert (np.mean(found, axis=0) >= 0.85).all()


def test_small_noisy_samples_do_not_end_near_interpolation(estimator):
    ends = 0
    for seed in range(500):
        random = np.random.default_rng(seed)
        X = random.random((15, 1))
        model = estimator().fit(X, np.sin(2 * X[:, 0]) + 0.2 * random.standard_normal(15))
        ends += model.edf_ > 12 or model.noise_std_ < 0.04
    assert ends < 5


def test_known_errors_of_very_different_size(estimator):
    X, y = wavy(30, noise=0)
    stds = np.geomspace(1e-3, 1, 30)
    y += stds * np.random.default_rng(1).standard_normal(30)
    stds[7], y[7] = 0, wave(X)[7]
    model = estimator().fit(X, y, noise_std=stds)
    exact = model.posterior(X[[7]])
    assert exact.mean[0] == pytest.approx(y[7], abs=1e-8)
    assert exact.std[0] < 1e-5
    wild = estimator().fit(np.vstack([X, [[0.5]]]), np.append(y, 1e4), noise_std=np.append(stds, 1e8))
    with_wild, without = wild.posterior(GRID), model.posterior(GRID)
    assert_same_fit((with_wild.mean, with_wild.std), (without.mean, without.std), 0.1)


def test_a_large_grid_needs_little_memory_and_may_be_split_anywhere(estimator):
    model = estimator().fit(*wavy(100, 2))
    Z = np.random.default_rng(0).random((200_000, 2))
    tracemalloc.start()
    mean, std = band(model, Z)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # One matrix of rows by queries would take 160 MB.
    assert_same_fit(band(model, Z[70_001:70_400]), (mean[70_001:70_400], std[70_001:70_400]), 1e-7)


def test_bad_values_are_named(estimator):
    X, y = wavy(10, 2)
    frame = pd.DataFrame(X, columns=["speed", "load"])
    frame.loc[[4, 6], "load"] = np.nan
    with pytest.raises(ValueError, match="Column 'load' of X has NaN in row 4"):
        estimator().fit(frame, y)
    with pytest.raises(ValueError, match="y has infinity in row 3"):
        estimator().fit(X, np.where(np.arange(10) == 3, np.inf, y))
    with pytest.raises(ValueError, match="Column 1 of X has NaN in row 4"):
        estimator().fit(X, y).predict(frame.to_numpy())
    with pytest.raises(ValueError, match="X has 10 rows but y has 9"):
        estimator().fit(X, y[1:])
    with pytest.raises(ValueError, match="no rows"):
        estimator().fit(X[:0], y[:0])
    with pytest.raises(ValueError, match="Column 'load' of X is not numeric in row 9: it has '1,5'"):
        estimator().fit(frame.assign(load=[*"123456789", "1,5"]), y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"noise_std": [-1, 1, 1, 1]}, "negative in row 0"),
        ({"sample_weight": [1, np.nan, 1, 1]}, "NaN in row 1"),
        ({"sample_weight": [1, 1]}, "each of 4 rows"),
        ({"noise_std": 1, "sample_weight": 1}, "only one of"),
        ({"noise_cov": np.triu(np.ones((4, 4)))}, "not symmetric"),
        ({"noise_cov": 2 - np.eye(4)}, "negative eigenvalue"),
    ],
)
def test_bad_noise_is_refused(estimator, arguments, message):
    with pytest.raises(ValueError, match=message):
        estimator().fit(*wavy(4), **arguments)


def test_a_failed_fit_leaves_the_earlier_one_whole(estimator):
    X, y = wavy(20)
    model = estimator().fit(X, y)
    before = model.predict(GRID)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.ones((5, 3)), np.full(5, np.nan))
    assert (model.predict(GRID) == before).all()


def test_a_dense_solve_beyond_memory_is_refused(estimator):
    with pytest.raises(MemoryError, match=r"500,000 rows needs 4,400.0 GB .* instead"):
        estimator(solver="dense").fit(*wavy(500_000, 2))


@pytest.mark.parametrize(("frequency", "rows", "features"), [(20, 100, 5), (50, 200, 3), (20, 100, 3)])
def test_quick_waves_along_one_feature_of_several_are_found(estimator, frequency, rows, features):
    for seed in range(5):
        random = np.random.default_rng(seed)
        X = random.random((rows + 100, features))
        truth = np.sin(frequency * X[:, 0])
        model = estimator().fit(X[:rows], truth[:rows] + 0.05 * random.standard_normal(rows))
        assert np.std(model.predict(X[rows:]) - truth[rows:]) < 0.12


@pytest.mark.parametrize("wild", [[100], [-50], [-999, 999], [99_999]])
def test_far_out_rows_do_not_hide_their_feature(estimator, wild):
    X, y = wavy(200, 3)
    extra = np.column_stack([wild, np.full((len(wild), 2), 0.5)])
    model = estimator().fit(np.vstack([X[:100], extra]), np.append(y[:100], np.zeros(len(wild))))
    assert np.std(model.predict(X[100:]) - wave(X[100:])) < 0.1


def test_a_hopeless_row_beyond_the_range_is_as_if_absent():
    X, y = wavy(50, 3)
    model = paper_model(scaling="range")
    clean = band(model.fit(X, y, noise_std=0.1), X)
    model.fit(np.vstack([X, [5, 0.5, 0.5]]), np.append(y, 0), noise_std=np.append(np.full(50, 0.1), 1e6))
    assert_same_fit(band(model, X), clean, 0.01)


@pytest.mark.parametrize("rows", [2, 3])
def test_a_few_equal_values_are_no_proof_of_a_constant(estimator, rows):
    model = estimator().fit(np.arange(rows)[:, None], np.ones(rows))
    assert np.ravel(model.predictive([[5]]).interval()).tolist() == [-np.inf, np.inf]


def test_a_constant_column_with_a_large_offset(estimator):
    X, y = wavy(20)
    model = estimator().fit(np.column_stack([X, np.full(20, 1.7e9 + 0.1)]), y)
    assert model.outside([[0.5, 1.7e9 + 150], [0.5, np.float32(1.7e9)]]).tolist() == [True, False]
