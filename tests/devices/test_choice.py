"""Asking for a device."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from sipreg import MaternRegressor, SIPRegressor, load
from sipreg.cli import main
from sipreg.data import Rows, Sites
from sipreg.linalg import Device, open_device
from sipreg.linalg.device_array import namespace
from sipreg.solvers.dense import rows_a_gpu_holds

X = np.linspace(0, 1, 20)[:, None]
y = np.sin(9 * X[:, 0] ** 2)


@pytest.fixture
def two_gpus(torch, monkeypatch):
    """PyTorch's answers about a GPU of 78 GiB, and one of 8."""
    sizes = {"cuda:0": 78 * 2**30, "cuda:1": 8 * 2**30}
    answers = {
        "is_available": lambda: True,
        "device_count": lambda: 2,
        "current_device": lambda: 0,
        "get_device_properties": lambda place: SimpleNamespace(total_memory=sizes[place]),
        "mem_get_info": lambda place: (sizes[place] - 2**30, sizes[place]),
        "memory_stats": lambda place: {"reserved_bytes.all.current": 2**29},
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, answer)


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "mps", 0, None])
def test_an_unknown_name_is_refused(name):
    with pytest.raises(ValueError, match="device must be"):
        SIPRegressor(device=name).fit(X, y)


def test_a_missing_pytorch_is_named(monkeypatch):
    namespace.cache_clear()
    monkeypatch.setitem(sys.modules, "array_api_compat.torch", None)
    with pytest.raises(ValueError, match=r"needs PyTorch.*'gpu' extra"):
        MaternRegressor(device="cuda").fit(X, y)


def test_a_missing_gpu_is_refused_before_any_work(torch, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for work in (lambda: SIPRegressor(device="cuda").fit(None, None), lambda: load("absent.sipreg", "cuda")):
        with pytest.raises(ValueError, match="needs a GPU"):
            work()


def test_gpus_are_numbered(two_gpus):
    assert [open_device("cuda"), open_device("cuda:1")] == [Device("cuda:0"), Device("cuda:1")]
    with pytest.raises(ValueError, match="finds 2 GPU"):
        open_device("cuda:2")


def test_a_gpus_memory_sets_how_many_rows_are_solved_exactly(two_gpus):
    def most(name, least_noise=1.0):
        noise = np.linspace(least_noise, 1, len(y))
        return rows_a_gpu_holds(Rows.link(Sites(X), y, noise, open_device(name)).merged)

    assert most("cuda") == 50_000
    assert 15_000 < most("cuda:1") < 19_000
    assert most("cpu") == most("torch:cpu") == most("cuda", least_noise=0.0) == 0


def test_gaps_between_a_gpus_arrays_are_not_free(two_gpus, torch, monkeypatch):
    before = Device("cuda:0").free_elements()
    pinned = {"reserved_bytes": 2**29, "active_bytes": 2**20, "inactive_split_bytes": 2**29 - 2**20}
    statistics = {f"{name}.all.current": size for name, size in pinned.items()}
    monkeypatch.setattr(torch.cuda, "memory_stats", lambda place: statistics)
    assert Device("cuda:0").free_elements() == before - 2**29 // 8


def test_partitions_are_refused(torch):
    array = pytest.importorskip("dask.array")
    with pytest.raises(ValueError, match="partitions"):
        SIPRegressor(device="torch:cpu").fit(array.from_array(X), array.from_array(y))


def test_the_command_line_takes_a_device(watch, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savetxt("data.csv", np.column_stack([X, y]), delimiter=",", header="x,y", comments="")
    for command in (["fit", "data.csv", "-t", "y", "-o", "m.sipreg"], ["predict", "m.sipreg", "data.csv"]):
        watch.largest_crossing = 0
        assert main([*command, "--device", "torch:cpu"]) == 0
        assert watch.largest_crossing
        assert main([*command, "--device", "cuda:99"]) != 0
        assert "--device cuda:99" in capsys.readouterr().err


def test_the_host_imports_no_pytorch():
    code = (
        "import sys, sipreg; sipreg.SIPRegressor().fit([[0], [1], [2], [4]], [0, 1, 0, 2]).predict([[3]], True);"
        "assert not {'torch', 'array_api_compat'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
