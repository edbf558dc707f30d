"""The distribution of many quantities, evaluated block by block so that memory stays bounded."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sipreg import progress
from sipreg.arrays import Array, blocks
from sipreg.distributions.mixture import Mixture

_MOST_ELEMENTS_KEPT = 2**22


def generator(random_state: Any) -> np.random.Generator:
    """From any `random_state` that scikit-learn or NumPy accepts."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4)
    return np.random.default_rng(random_state)


class Distribution(ABC):
    """Marginal distributions of `len(self)` quantities. Each method gives one number for each.

    An argument is one number, or one for each quantity.
    """

    def __init__(self, size: int, block_size: int = 8192) -> None:
        self._size, self._block_size = size, block_size
        self._kept: dict[int, Mixture] = {}

    @abstractmethod
    def _marginals(self, block: slice) -> Mixture: ...

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} quantities>"

    @property
    def mean(self) -> Array:
        return self._moments[0]

    @property
    def std(self) -> Array:
        """The standard deviation. With very few rows it is infinite, though intervals are not."""
        return self._moments[1]

    @property
    def nodes(self) -> Mixture:
        """The Student t components: `weights`, `locations`, `scales` and `dof`, one row for each.

        Under bounds they are those of the quantity before it is bounded.
        """
        return self._marginals(slice(0, len(self)))

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and upper end of the central credible interval."""
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}.")
        tail = np.array([(1 - level) / 2])
        ends = [(mixture.quantile(tail), mixture.quantile(1 - tail)) for _, mixture in self._blocks()]
        lower, upper = np.concatenate(ends, axis=1)
        return lower, upper

    def quantile(self, probability: ArrayLike) -> Array:
        probability = np.asarray(probability, float)
        if not ((probability >= 0) & (probability <= 1)).all():
            raise ValueError("A probability must lie between 0 and 1.")
        return self._evaluate("quantile", probability)

    def cdf(self, value: ArrayLike) -> Array:
        """The probability of `value` or less."""
        return self._evaluate("cdf", value)

    def sf(self, value: ArrayLike) -> Array:
        """The probability of exceeding `value`."""
        return self._evaluate("sf", value)

    def logpdf(self, value: ArrayLike) -> Array:
        return self._evaluate("logpdf", value)

    @cached_property
    def _moments(self) -> Array:
        moments = np.empty((2, len(self)))
        for block, mixture in self._blocks():
            moments[0, block], moments[1, block] = mixture.mean, mixture.std
        return moments

    def _evaluate(self, method: str, argument: ArrayLike) -> Array:
        arguments = np.asarray(argument, float)
        if len(self) == 1 and arguments.ndim == 1:  # One quantity at many arguments: a curve.
            return getattr(next(self._blocks())[1][np.zeros(len(arguments), np.intp)], method)(arguments)
        if arguments.shape not in ((), (1,), (len(self),)):
            raise ValueError(f"Give one number or {len(self)}, not an array of shape {arguments.shape}.")
        arguments = np.broadcast_to(arguments, len(self))
        return np.concatenate(
            [getattr(mixture, method)(arguments[block]) for block, mixture in self._blocks()]
        )

    def _blocks(self) -> Iterator[tuple[slice, Mixture]]:
        for block in blocks(len(self), self._block_size):
            mixture = self._kept.get(block.start)
            if mixture is None:
                mixture = self._marginals(block)
                progress.report("predicting", block.stop, len(self))
                if len(mixture.locations) * block.stop <= _MOST_ELEMENTS_KEPT:
                    self._kept[block.start] = mixture
            yield block, mixture


class KnownMarginals(Distribution):
    """A distribution whose components are all at hand."""

    def __init__(self, mixture: Mixture) -> None:
        super().__init__(len(mixture))
        self._mixture = mixture

    def _marginals(self, block: slice) -> Mixture:
        return self._mixture[block]
