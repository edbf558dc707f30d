import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reference import assert_same_fit, wavy

from sipreg import Optimizer, SIPRegressor, load

SAVED = Path(__file__).parent / "saved"


@pytest.fixture
def saved(tmp_path):
    SIPRegressor().fit(*wavy(20)).save(path := tmp_path / "m.sipreg")
    return path


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        (SIPRegressor(), {}),
        (SIPRegressor(np.float64(1), "none", 0), {}),
        (SIPRegressor(), {"sample_weight": np.arange(30)}),
        (SIPRegressor(), {"noise_cov": 0.01 * (np.eye(30) + 1)}),
    ],
)
def test_a_loaded_model_is_the_same_model(tmp_path, model, arguments):
    X, y = wavy(30, 2)
    frame = pd.DataFrame(X, columns=["größe", "array"])
    model.fit(frame, pd.Series(y, name="record"), **arguments).save(tmp_path / "m")
    loaded = load(tmp_path / "m")
    assert loaded.get_params() == model.get_params()
    assert loaded.summary() == model.summary()
    np.testing.assert_allclose(
        loaded.predict(frame + 0.1, return_std=True), model.predict(frame + 0.1, return_std=True)
    )


def test_cut_and_foreign_files_are_refused(saved):
    whole = saved.read_bytes()
    for content in (b"", b"x,y\n1,2\n", whole[: len(whole) // 2], whole[:-1], pickle.dumps(SIPRegressor())):
        saved.write_bytes(content)
        with pytest.raises(ValueError, match="not a sipreg model file"):
            load(saved)


def test_a_newer_format_is_refused(saved):
    rewrite(
        saved,
        lambda members: members.update({"model.json": json.dumps({"format": "sipreg model", "version": 99})}),
    )
    with pytest.raises(ValueError, match="version 99, newer"):
        load(saved)


def test_pickled_arrays_are_never_loaded(saved, tmp_path):
    np.save(tmp_path / "objects.npy", np.full((20, 1), 0.5, object))
    rewrite(saved, lambda members: members.update({"0.npy": (tmp_path / "objects.npy").read_bytes()}))
    with pytest.raises(ValueError, match="not a sipreg model file"):
        load(saved)


def test_a_failed_save_leaves_the_old_file_whole(saved, monkeypatch):
    before = saved.read_bytes()

    def disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", disk_full)
    with pytest.raises(OSError, match="No space"):
        SIPRegressor().fit(*wavy(30)).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.sipreg")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_models_of_every_format_version_still_predict_the_same(path):
    expected = json.loads((path.parent / "predictions.json").read_text())[path.stem]
    assert_same_fit(
        load(path).predict(expected["X"], return_std=True),
        np.array([expected["mean"], expected["std"]]),
        0.01,
    )


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/optimizer.json")), ids=lambda path: path.parent.name)
def test_optimizers_of_every_format_version_still_open(path):
    optimizer = Optimizer.load(path)
    assert (len(optimizer.results), len(optimizer.pending)) == (13, 1)
    assert optimizer.best == ({"rate": 0.1, "depth": 4, "kind": "b"}, 1.0, ())
    point = optimizer.ask()
    assert point["depth"] + 2 * point["rate"] <= 8
