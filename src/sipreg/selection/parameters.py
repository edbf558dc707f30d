"""Named hyperparameters with independent normal priors, packed into one vector for the search."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from sipreg.arrays import Array, Mask

Values = dict[str, Array]


class Normal(NamedTuple):
    """The prior of a vector. A std of 0 holds it at its mean."""

    mean: Array
    std: float

    @classmethod
    def scalar(cls, mean: float, std: float) -> "Normal":
        return cls(np.array([mean]), std)


class Parameters:
    """The free parameters, each in units of its prior: the packed vector's prior is N(0, I)."""

    def __init__(self, priors: Mapping[str, Normal]) -> None:
        self._priors = priors
        self.free = [name for name, prior in priors.items() if prior.std and len(prior.mean)]
        sizes = [len(priors[name].mean) for name in self.free]
        ends = np.cumsum(sizes).tolist()
        self._slices = {
            name: slice(end - size, end) for name, size, end in zip(self.free, sizes, ends, strict=True)
        }
        self.stds = np.repeat([priors[name].std for name in self.free], sizes)

    def __len__(self) -> int:
        return len(self.stds)

    def mask(self, names: Iterable[str]) -> Mask:
        mask = np.zeros(len(self), bool)
        for name in names:
            mask[self._slices.get(name, slice(0))] = True
        return mask

    def unpack(self, vector: Array) -> Values:
        return {
            name: mean + std * vector[self._slices[name]] if name in self._slices else mean
            for name, (mean, std) in self._priors.items()
        }

    def pack(self, values: Values) -> Array:
        """Parameters that `values` lacks are at their prior means."""
        vector = np.zeros(len(self))
        for name, place in self._slices.items():
            if name in values:
                vector[place] = (values[name] - self._priors[name].mean) / self._priors[name].std
        return vector
