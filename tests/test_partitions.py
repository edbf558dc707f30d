import gc
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sipreg import MaternRegressor, SIPRegressor, load
from sipreg.cli import main
from sipreg.data.tiling import Tiling
from sipreg.inference import Fit

distributed = pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
ArrowDatasetEngine = pytest.importorskip("dask.dataframe.io.parquet.arrow").ArrowDatasetEngine

ROWS = 16_000
QUERIES = np.random.default_rng(9).random((3000, 2))


def smooth(X):
    return np.sin(5 * X[:, 0]) * np.cos(3 * X[:, -1])


def rough(X):
    random, frequencies = np.random.default_rng(0), np.geomspace(2, 600, 80)
    angles, phases = random.uniform(0, 2 * np.pi, (2, 80))
    return np.cos(X @ (frequencies * [np.cos(angles), np.sin(angles)]) + phases) @ frequencies**-0.6


def table(function, rows=ROWS, features=2):
    random = np.random.default_rng(1)
    X = random.random((rows, features))
    return X, function(X) + random.normal(0, 0.1, rows)


def in_parts(*arrays):
    return [da.from_array(array, 3000) for array in arrays]


def error(model, function):
    return np.sqrt(np.mean((model.predict(QUERIES) - function(QUERIES)) ** 2))


@pytest.fixture(scope="module", autouse=True)
def _small_samples_and_tiles():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sipreg.estimators.partitions.fit.SAMPLE_ROWS", 4000)
        patch.setattr("sipreg.estimators.partitions.tiles.TILE_ROWS", 5000)
        yield


@pytest.fixture(scope="module")
def cluster():
    options = {
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": 50,
    }
    with distributed.LocalCluster(n_workers=2, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def tiled(cluster):
    with distributed.Client(cluster):
        return SIPRegressor().fit(*in_parts(*table(rough)))


@pytest.mark.parametrize(
    "model", [SIPRegressor(), MaternRegressor(), SIPRegressor(2.5, "range", solver="lowrank")]
)
def test_sums_over_partitions_equal_one_pass_over_all_rows(client, model, tmp_path):
    X, y = table(smooth)
    X[1::2], weights = X[::2], np.random.default_rng(2).uniform(1, 2, ROWS)
    fitted = model.fit(*in_parts(X, y, weights))._fitted
    rows = type(fitted.training)(X, y, 1 / weights, noise_known=False).rows(fitted.units)
    summed = fitted.posterior.leader
    whole = Fit(type(summed.model)(**vars(summed.model) | {"pooled": None}), rows.merged)
    query = fitted.latent_function(QUERIES[:200])._query
    assert_allclose(summed.moments(query)[0], whole.moments(query)[0], atol=1e-6)
    assert_allclose(summed.moments(query)[1], whole.moments(query)[1], rtol=1e-3)
    model.save(tmp_path / "m")
    assert_allclose(load(tmp_path / "m").predict(QUERIES), model.predict(QUERIES))
    assert "16,000, in partitions" in load(tmp_path / "m").summary()


def test_tiles_match_the_fit_on_one_machine(tiled):
    whole = SIPRegressor().fit(*table(rough))
    assert "in 4 tiles" in tiled.summary()
    assert error(tiled, rough) == pytest.approx(error(whole, rough), rel=0.02)
    assert_allclose(tiled.predictive(QUERIES).std, whole.predictive(QUERIES).std, rtol=0.08)


def test_tiles_are_checked_on_rows_that_they_have_not_seen(client):
    X, _ = table(rough)
    model = SIPRegressor(noise=0).fit(*in_parts(X, rough(X)))
    rows, held_out = model.validation()
    assert np.sqrt(np.mean((held_out.mean - model.y_train_[rows]) ** 2)) == pytest.approx(
        error(model, rough), rel=0.15
    )


def test_no_seam_shows(tiled):
    line = np.column_stack([np.linspace(0.3, 0.7, 4000), np.linspace(0.35, 0.66, 4000)])
    f = tiled.posterior(line)
    near = (np.abs(line[1:] - 0.5) < 0.06).any(axis=1)
    for values in (f.mean, f.std):
        steps = np.abs(np.diff(values))
        assert steps[near].max() < 1.5 * steps[~near].max()


def test_tiles_give_joint_results_and_travel(tiled, tmp_path):
    points = 0.5 + np.random.default_rng(0).normal(0, 0.02, (6, 2))
    f, weights = tiled.posterior(points), np.array([1, 2, -1, 0, 1, 3.0])
    assert_allclose(np.cov(f.sample(5000, 0)), f.cov, atol=0.08 * f.cov.max())
    combined = tiled.posterior(points, weights=weights)
    assert_allclose(
        [combined.mean[0], combined.std[0] ** 2], [weights @ f.mean, weights @ f.cov @ weights], rtol=0.03
    )
    tiled.save(tmp_path / "m")
    for other in (load(tmp_path / "m"), pickle.loads(pickle.dumps(tiled))):
        assert_allclose(other.predict(points, return_std=True), tiled.predict(points, return_std=True))


def test_the_tiles_shares_sum_to_one():
    tiling, total = Tiling.of(QUERIES, np.ones(2), 100, 5), np.zeros(3000)
    for _, rows, amplitudes in tiling.amplitudes(2 * QUERIES - 0.5):
        total[rows] += amplitudes**2
    assert len(tiling.tiles) == 32
    assert_allclose(total, 1)


def test_predictions_are_lazy_and_send_the_model_once(client, tiled, monkeypatch):
    [queries] = in_parts(np.tile(QUERIES, (2, 1)))
    mean, std = tiled.predict(queries, return_std=True)
    monkeypatch.setattr(client, "scatter", None)
    upper = tiled.predictive(queries).interval(0.9)[1]
    assert upper.chunks == ((3000, 3000),)
    expected = tiled.predictive(QUERIES)
    assert_allclose(
        np.array(da.compute(mean, std, upper))[:, 3000:],
        [expected.mean, expected.std, expected.interval(0.9)[1]],
    )
    with pytest.raises(ValueError, match="join rows"):
        tiled.predict(queries, return_cov=True)


@pytest.mark.parametrize("function", [smooth, rough])
def test_a_worker_that_dies_changes_nothing(client, function, tmp_path):
    def dying(block, block_id=None):
        """The second pass over this partition ends its worker."""
        if block_id[0] == 3:
            with (tmp_path / "passes").open("a") as passes:
                passes.write("x")
            if (tmp_path / "passes").read_text() == "xx":
                os._exit(1)
        return block

    X, y = in_parts(*table(function))
    expected = SIPRegressor().fit(X, y).predict(QUERIES[:300], return_std=True)
    model = SIPRegressor().fit(X.map_blocks(dying, meta=np.empty((0, 2))), y)
    assert len((tmp_path / "passes").read_text()) > 2
    assert_array_equal(model.predict(QUERIES[:300], return_std=True), expected)
    client.wait_for_workers(2)


def test_frames_with_a_rare_level_and_two_targets_without_a_cluster(monkeypatch):
    monkeypatch.setattr("sipreg.estimators.partitions.fit.SAMPLE_ROWS", 1000)
    X, y = table(smooth, features=1)
    frame = pd.DataFrame(
        {"x": X[:, 0], "kind": ["a", "b"] * (ROWS // 2 - 1) + ["a", "rare"], "y": y, "z": 1e3 * y}
    )
    parts = dd.from_pandas(frame, npartitions=5)
    model = SIPRegressor().fit(parts[["x", "kind"]], parts[["y", "z"]])
    assert (model.n_rows_, model.categories_) == (ROWS, {"kind": ["a", "b", "rare"]})
    assert np.abs(model.predict(parts[["x", "kind"]]).compute()[:-1, 0] - smooth(X)[:-1]).max() < 0.04
    lazy = model.estimators_[0].predictive(parts[["x", "kind"]]).cdf(parts.y).compute()
    assert lazy.index.equals(frame.index)
    assert np.mean(np.abs(lazy - 0.5) < 0.475) == pytest.approx(0.95, abs=0.01)


def test_few_rows_get_the_plain_fit_and_bad_ones_are_located():
    X, y = table(smooth)
    assert_array_equal(
        SIPRegressor().fit(*in_parts(X[:200], y[:200])).predict(QUERIES),
        SIPRegressor().fit(X[:200], y[:200]).predict(QUERIES),
    )
    X[6005, 1] = np.nan
    with pytest.raises(ValueError, match="Column 1 of X has NaN in row 5 of partition 2"):
        SIPRegressor().fit(*in_parts(X, y))
    with pytest.raises(ValueError, match="robust"):
        SIPRegressor(noise="robust").fit(*in_parts(X, y))


def test_the_command_line_takes_a_folder_and_a_scheduler(cluster, tmp_path, capsys):
    X, y = table(smooth)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
    frame.loc[7, "a"] = np.nan
    dd.from_pandas(frame, npartitions=4).to_parquet(folder := str(tmp_path / "rows"))
    model, output, scheduler = (
        str(tmp_path / "m"),
        str(tmp_path / "out.csv"),
        ["--scheduler", cluster.scheduler_address],
    )
    assert main(["fit", folder, "--target", "y", "-o", model, *scheduler]) == 0
    assert "Left out 1 row with an empty cell" in capsys.readouterr().out
    assert main(["predict", model, folder, "-o", output, *scheduler]) == 0
    written = pd.read_csv(output)
    assert written["mean"].isna().tolist() == [row == 7 for row in range(ROWS)]
    assert np.nanmax(np.abs(written["mean"] - smooth(X))) < 0.08
    assert main(["predict", model, folder, "-o", str(tmp_path / "out.parquet"), *scheduler]) == 0
    assert_allclose(pd.read_parquet(tmp_path / "out.parquet")["mean"], written["mean"])


def test_columns_of_many_small_parquet_files_stay_aligned(tmp_path):
    X, y = table(smooth, rows=120, features=3)
    dd.from_pandas(pd.DataFrame(X, columns=list("abc")).assign(y=y), npartitions=6).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = SIPRegressor().fit(frame[["a", "c"]], frame["y"])
    assert_array_equal(model.y_train_, y)
    assert_allclose(
        model.predict(frame[["a", "c"]]).compute(), SIPRegressor().fit(X[:, ::2], y).predict(X[:, ::2])
    )
    rows = frame.compute()
    scores = [model.score(each[["a", "c"]], each["y"], each["b"]) for each in (frame, rows)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-10)


def test_a_folder_is_read_as_one_file_of_its_rows_is(tmp_path, capsys):
    X, y = table(smooth, rows=60, features=1)
    frame = pd.DataFrame(
        {
            "share": [f"{100 * x:.1f}%" for x in X[:, 0]],
            "day": [f"{13 + row % 15}.01.2024" for row in range(60)],
            "shop": ["North", "north", "North", "NA"] * 5 + ["pier", "north"] * 10 + ["Pier", "north"] * 10,
            "open": np.arange(60) % 3 == 0,
            " y": y,
        }
    )
    frame.to_parquet(tmp_path / "file.parquet")
    (tmp_path / "folder").mkdir()
    for index, part in enumerate([frame[:0], frame[:20], frame[20:40], frame[40:]]):
        part.to_parquet(tmp_path / "folder" / f"{index}.parquet", index=False)
    models = []
    for name in ("file.parquet", "folder"):
        assert main(["fit", str(tmp_path / name), "-t", "y", "-o", str(tmp_path / "m")]) == 0
        models.append(load(tmp_path / "m"))
    assert "Left out 5 rows with an empty cell" in capsys.readouterr().out
    assert [level.lower() for level in models[1].categories_["shop"]] == ["north", "pier"]
    assert_array_equal(models[1].X_train_, models[0].X_train_)


def test_lazy_predictions_name_a_bad_row_and_refuse_draws():
    X, y = table(smooth, rows=3010)
    model = SIPRegressor().fit(X[:30], y[:30])
    X[3005, 0] = np.nan
    with pytest.raises(ValueError, match="row 5 of partition 1"):
        model.predict(*in_parts(X)).compute(scheduler="sync")
    with pytest.raises(ValueError, match="join rows"):
        model.sample_y(*in_parts(X))


def test_rows_far_denser_than_the_detail_are_averaged_in_tiles():
    X, y = table(smooth, rows=40_000, features=1)
    model = SIPRegressor(solver="filter").fit(*in_parts(X, y))
    whole, tiles = SIPRegressor(solver="filter").fit(X, y), model._fitted.posterior.leader.model.pooled
    assert sum(map(len, tiles.tables.values())) < 5000
    (mean, std), expected = (
        each.predict(X[:500], return_std=True, include_noise=False) for each in (model, whole)
    )
    assert_allclose(mean, expected[0], atol=0.3 * std.mean())
    assert_allclose(std, expected[1], rtol=0.1)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_lazy_predictions_keep_to_their_rows_where_the_index_repeats(kind, tmp_path):
    X, y = table(smooth, rows=120)
    frame = dd.from_pandas(pd.DataFrame(X, columns=["a", "b"]).assign(y=y), npartitions=4)
    if kind == "csv":
        frame = dd.read_csv(frame.to_csv(tmp_path / "*.csv", index=False))
    else:
        frame.to_parquet(tmp_path, write_index=False)
        frame = dd.read_parquet(tmp_path)
    model = SIPRegressor().fit(frame[["a", "b"]], frame.y)
    band = model.predictive(frame[["a", "b"]])
    result = frame.assign(error=frame.y - band.mean, chance=band.cdf(frame.y)).compute()
    expected = model.predictive(result[["a", "b"]])
    assert_allclose(
        result[["error", "chance"]].T, [result.y - expected.mean, expected.cdf(result.y)], atol=1e-8
    )


def test_only_the_columns_in_use_are_read(tmp_path, monkeypatch):
    X, y = table(smooth, rows=60)
    dd.from_pandas(pd.DataFrame(X, columns=["a", "unused"]).assign(y=y), npartitions=2).to_parquet(tmp_path)
    frame, seen, read = dd.read_parquet(tmp_path), set(), ArrowDatasetEngine.read_partition

    def spy(fs, pieces, columns, *others, **options):
        seen.update(columns)
        return read(fs, pieces, columns, *others, **options)

    monkeypatch.setattr(ArrowDatasetEngine, "read_partition", spy)
    SIPRegressor().fit(frame[["a"]], frame.y)
    assert seen == {"a", "y"}


def test_lazy_tiles_outlive_their_model_and_a_worker(client, tiled):
    lazy = pickle.loads(pickle.dumps(tiled)).predict(*in_parts(QUERIES))
    gc.collect()
    client.restart_workers(list(client.nthreads())[:1])
    assert_allclose(client.compute(lazy).result(timeout=60), tiled.predict(QUERIES))


def test_a_cycle_that_is_finer_than_the_sample_is_found():
    hours = np.arange(120_000.0)[:, None]
    truth = np.sin(hours[:, 0] / 2e4) + 0.3 * np.sin(hours[:, 0] * 2 * np.pi / 24)
    y = truth + np.random.default_rng(0).normal(0, 0.1, len(truth))
    model = SIPRegressor().fit(da.from_array(hours, 30_000), da.from_array(y, 30_000))
    assert np.std(model.predict(hours[:3000]) - truth[:3000]) < 0.08  # The cycle's own is 0.21.
