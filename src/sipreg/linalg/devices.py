"""Where large matrices live. None is the host, with NumPy and SciPy, and never imports PyTorch.

Covariances know nothing of devices. They start each matrix from `zeros`, `placed` or `squared_distances`,
which put it on the device of the enclosing `building_on`.
"""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import psutil

from sipreg.arrays import BLOCK_ELEMENTS, Array
from sipreg.linalg.device_array import DeviceArray, namespace, upload, wrap

_BLOCKS_IN_MEMORY = 128
_WORKING_BLOCKS = 12  # A covariance's temporaries, while a block of it is built and solved for.


@dataclass(frozen=True)
class Device:
    place: str
    """PyTorch's name for it: "cuda:0", or "cpu"."""

    @property
    def is_gpu(self) -> bool:
        return self.place != "cpu"

    @cached_property
    def block_elements(self) -> int:
        """Large on a GPU, since each block costs the host some work and the device a wait."""
        if not self.is_gpu:
            return BLOCK_ELEMENTS
        return namespace().cuda.get_device_properties(self.place).total_memory // 8 // _BLOCKS_IN_MEMORY

    def free_elements(self) -> int:
        """The float64 numbers that it has room for, beside its working memory."""
        free = _free_gpu_bytes(self.place) if self.is_gpu else psutil.virtual_memory().available
        return max(free // 8 - _WORKING_BLOCKS * self.block_elements, 0)

    def release_cache(self) -> None:
        """PyTorch would carve later arrays out of a large freed one, and any of them would pin all of it."""
        if self.is_gpu:
            namespace().cuda.empty_cache()


def _free_gpu_bytes(place: str) -> int:
    """With what PyTorch holds for reuse, but for the gaps between its arrays, which no large matrix can use."""
    cuda = namespace().cuda
    unclaimed, statistics = cuda.mem_get_info(place)[0], cuda.memory_stats(place)
    reserved, active, gaps = (
        statistics.get(f"{kind}_bytes.all.current", 0) for kind in ("reserved", "active", "inactive_split")
    )
    return unclaimed + reserved - active - gaps


def open_device(name: object) -> Device | None:
    """The device of a user's name for it, or an error that says why it cannot be had."""
    if not isinstance(name, str) or not re.fullmatch(r"cpu|torch:cpu|cuda(:\d+)?", name):
        raise ValueError(f"device must be 'cpu', 'cuda', 'cuda:N' or 'torch:cpu', not {name!r}.")
    if name == "cpu":
        return None
    try:
        xp = namespace()
    except ImportError as error:
        raise ValueError(
            f"device={name!r} needs PyTorch and array-api-compat ({error}). Install sipreg's 'gpu' extra."
        ) from error
    if name == "torch:cpu":
        return Device("cpu")
    if not xp.cuda.is_available():
        reason = (
            "PyTorch finds none" if xp.backends.cuda.is_built() else "this PyTorch was built without CUDA"
        )
        raise ValueError(f"device={name!r} needs a GPU, but {reason}. Use device='cpu'.")
    index, count = xp.cuda.current_device() if name == "cuda" else int(name[5:]), xp.cuda.device_count()
    if index >= count:
        raise ValueError(f"device={name!r} is not there: PyTorch finds {count} GPU(s), numbered from 0.")
    return Device(f"cuda:{index}")


def device_of(matrix: Array) -> Device | None:
    return Device(str(matrix.tensor.device)) if isinstance(matrix, DeviceArray) else None


_building: ContextVar[Device | None] = ContextVar("building", default=None)
_NO_CHANGE = nullcontext()


def building_on(device: Device | None) -> AbstractContextManager[None]:
    return _NO_CHANGE if device is _building.get() else _changed_to(device)


@contextmanager
def _changed_to(device: Device | None) -> Iterator[None]:
    token = _building.set(device)
    try:
        yield
    finally:
        _building.reset(token)


def placed(array: Array) -> Array:
    """`array`, on the device that is being built on."""
    return array if (device := _building.get()) is None else wrap(upload(array, device.place))


def zeros(rows: int, columns: int) -> Array:
    """On the device that is being built on."""
    if (device := _building.get()) is None:
        return np.zeros((rows, columns))
    return wrap(namespace().zeros((rows, columns), dtype=namespace().float64, device=device.place))
