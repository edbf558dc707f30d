"""A matrix on a device that answers NumPy's calls through the array API, so that formulas run on it unchanged.

Only matrices that are large in both dimensions live there, and whatever is thin stays with NumPy:

- Elementwise results and slices stay on the device. NumPy operands are sent there.
- Sums come back, and so do products with a NumPy factor.
- Any other call gets a copy on the host, which is right but slow.
"""

from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from sipreg.arrays import Array

_SAME_NAMES = (
    *("add", "subtract", "multiply", "divide", "negative", "maximum", "minimum", "square", "sqrt", "sign"),
    *("exp", "expm1", "log", "log1p", "tan", "isfinite", "greater", "less"),
)
_ELEMENTWISE = {name: name for name in _SAME_NAMES} | {
    "absolute": "abs",
    "power": "pow",
    "invert": "bitwise_invert",
}


@cache
def namespace() -> Any:
    """PyTorch under the array API's names. Its own functions are there too."""
    return import_module("array_api_compat.torch")


def upload(array: Any, place: Any) -> Any:
    """The tensor of an array or a number, at one of PyTorch's places."""
    if isinstance(array, DeviceArray):
        return array.tensor
    xp, array = namespace(), np.asarray(array)
    if not array.ndim:  # A copy would wait for the device to finish its work.
        return xp.full((), array.item(), dtype=getattr(xp, array.dtype.name), device=place)
    if not array.flags.writeable or min(array.strides) < 0:
        array = array.copy()
    return xp.asarray(array, device=place, copy=True)


def download(tensor: Any) -> Array:
    return tensor.contiguous().to("cpu", copy=True).numpy()


def beside(matrix: Array, array: Array) -> Array:
    """`array`, wherever `matrix` is."""
    return wrap(upload(array, matrix.tensor.device)) if isinstance(matrix, DeviceArray) else array


def wrap(tensor: Any) -> Any:
    """It is typed as an array by all who receive it."""
    return DeviceArray(tensor)


class DeviceArray(NDArrayOperatorsMixin):
    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    @property
    def T(self) -> Array:
        return wrap(self.tensor.mT)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(wrap, self.tensor)

    def __getitem__(self, index: Any) -> Array:
        return wrap(self.tensor[self._index(index)])

    def __setitem__(self, index: Any, values: Any) -> None:
        self.tensor[self._index(index)] = values if isinstance(values, float) else self.operand(values)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (download(self.tensor), str(self.tensor.device))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(download(self.tensor), dtype)

    def __array_ufunc__(
        self, ufunc: Any, method: str, *inputs: Any, out: Any = (None,), **options: Any
    ) -> Any:
        target, plain = out[0], method == "__call__" and not options
        if plain and ufunc.__name__ in _ELEMENTWISE:
            function, operands = getattr(namespace(), _ELEMENTWISE[ufunc.__name__]), map(self.operand, inputs)
            if isinstance(target, DeviceArray):
                function(*operands, out=target.tensor)
                return target
            result = wrap(function(*operands))
        elif plain and ufunc is np.matmul:
            result = wrap(self.operand(inputs[0]) @ self.operand(inputs[1]))
            if not all(isinstance(factor, DeviceArray) for factor in inputs):
                result = np.asarray(result)
        else:
            result = getattr(ufunc, method)(*_on_host(inputs), **options)
        return _deliver(result, target)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: dict[str, Any]) -> Any:
        if function in _FUNCTIONS:
            return _FUNCTIONS[function](*arguments, **options)
        target = options.pop("out", None)
        return _deliver(function(*_on_host(arguments), **options), target)

    def operand(self, array: Any) -> Any:
        """Its tensor on this device."""
        return upload(array, self.tensor.device)

    def copy(self) -> Array:
        return wrap(self.tensor.clone(memory_format=namespace().contiguous_format))

    def astype(self, dtype: Any) -> Array:
        return wrap(namespace().astype(self.tensor, getattr(namespace(), np.dtype(dtype).name)))

    def take(self, indices: Any, mode: str, out: Any = None) -> Array:
        assert mode == "clip"
        return _deliver(wrap(self.tensor[self.operand(indices).clamp(0, len(self) - 1)]), out)

    def diagonal(self) -> Array:
        return download(self.tensor.diagonal())

    def sum(self, axis: int | tuple[int, ...] | None = None) -> Array:
        return download(namespace().sum(self.tensor, axis=axis))[()]

    def max(self, initial: float) -> float:
        return max(float(self.tensor.max()), initial) if self.tensor.numel() else initial

    def min(self, initial: float) -> float:
        return min(float(self.tensor.min()), initial) if self.tensor.numel() else initial

    def _index(self, index: Any) -> tuple[Any, ...]:
        parts = index if isinstance(index, tuple) else (index,)
        return tuple(
            self.operand(part) if isinstance(part, np.ndarray | DeviceArray) else part for part in parts
        )


def _restore(array: Array, place: str) -> Array:
    return wrap(upload(array, place))


def _on_host(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_on_host, value))
    return np.asarray(value) if isinstance(value, DeviceArray) else value


def _deliver(result: Any, target: Any) -> Any:
    if target is None:
        return result
    target[...] = result
    return target


def _einsum(subscripts: str, *operands: Any) -> Any:
    """PyTorch's own would make a long sum of products into a batch of narrow matrix products."""
    if subscripts == "ii->i":
        return wrap(operands[0].tensor.diagonal())
    inputs, kept = subscripts.split("->")
    axes = inputs.split(",")[0]
    if inputs != f"{axes},{axes}" or len(kept) > 1:
        return np.einsum(subscripts, *_on_host(operands))
    return (operands[0] * operands[1]).sum(tuple(axis for axis, name in enumerate(axes) if name != kept))


def _clip(array: DeviceArray, low: float, high: float, out: Any = None) -> Array:
    return _deliver(wrap(array.tensor.clamp(low, high)), out)


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.einsum: _einsum,
    np.clip: _clip,
    np.sinc: lambda array: wrap(array.tensor.sinc()),
    np.empty_like: lambda array: wrap(namespace().empty_like(array.tensor)),
    np.zeros_like: lambda array: wrap(namespace().zeros_like(array.tensor)),
    np.full_like: lambda array, value: wrap(namespace().full_like(array.tensor, float(value))),
    np.fill_diagonal: lambda array, value: array.tensor.diagonal().fill_(float(value)),
}
