"""PyTorch's CPU tensors forgive what a GPU would not, so the tests hold them to a GPU's rules."""

import weakref

import numpy as np
import pytest

from sipreg.linalg import Device, basics
from sipreg.solvers.dense import solver as dense


@pytest.fixture
def torch():
    pytest.importorskip("array_api_compat")
    return pytest.importorskip("torch")


@pytest.fixture
def watch(torch):
    """Fails on an operand that is not on the device or not in float64, and counts the numbers that it holds."""

    class Watch(torch.overrides.TorchFunctionMode):
        largest_crossing = most_held = 0

        def __init__(self):
            super().__init__()
            self._storages = weakref.WeakValueDictionary()

        @property
        def held(self):
            return sum(storage.nbytes() for storage in self._storages.values()) // 8

        def __torch_function__(self, function, types, arguments=(), options=None):
            options = options or {}
            if function in (torch.asarray, torch.Tensor.numpy):
                self.largest_crossing = max(self.largest_crossing, int(np.prod(arguments[0].shape)))
            else:
                for operand in _leaves((*arguments, *options.values())):
                    assert not isinstance(operand, np.ndarray), f"{function} was given a host array"
            if function in (torch.asarray, torch.full, torch.zeros, torch.empty, torch.eye):
                assert options.get("device"), f"{function} was given no device"
            result = function(*arguments, **options)
            for tensor in _leaves(result):
                if isinstance(tensor, torch.Tensor):
                    assert tensor.dtype != torch.float32, function
                    if id(storage := tensor.untyped_storage()) not in self._storages:
                        self._storages[id(storage)] = storage
                        self.most_held = max(self.most_held, self.held)
            return result

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with Watch() as watch:
        yield watch
    torch.set_num_threads(threads)


@pytest.fixture(params=["diagonalised", "factored"])
def route(request, monkeypatch):
    """Each way of solving, with limits so low that few rows take several strips and blocks."""
    monkeypatch.setattr(basics, "_STRIP_ROWS", 50)
    monkeypatch.setattr(basics, "_MOST_SOLVED_COLUMNS", 70)
    monkeypatch.setattr(Device, "block_elements", 6000)
    if request.param == "factored":
        monkeypatch.setattr(dense, "_MOST_DIAGONALISED_ROWS", 20)
    return request.param


def _leaves(value):
    return [leaf for part in value for leaf in _leaves(part)] if isinstance(value, tuple | list) else [value]
