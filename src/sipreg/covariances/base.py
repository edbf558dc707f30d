"""What a solver needs to know of a prior: a covariance, and terms whose coefficients have a flat prior."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar

import numpy as np

from sipreg.arrays import Array
from sipreg.covariances.polynomials import monomials
from sipreg.data import Order, Sites
from sipreg.linalg import matmul, zeros


class Covariance(ABC):
    """A covariance in units of τ². It need only be valid for combinations that cancel the flat terms."""

    definite: ClassVar[bool] = True
    """Whether it is a valid covariance for all combinations."""

    @property
    @abstractmethod
    def smoothness(self) -> float:
        """Derivatives of a total order below this have a finite variance."""

    @property
    @abstractmethod
    def flat_degree(self) -> int:
        """The degree of the flat polynomials, or −1 for none."""

    @abstractmethod
    def block(self, first: Array, second: Array, first_order: Order = (), second_order: Order = ()) -> Array:
        """The covariance between one derivative at the `first` points and another at the `second`."""

    def variances(self, points: Array, order: Order = ()) -> Array:
        """The diagonal of `block`. This default is for stationary covariances."""
        if order not in self._known_variances:
            origin = np.zeros((1, points.shape[1]))
            self._known_variances[order] = float(np.asarray(self.block(origin, origin, order, order))[0, 0])
        return np.full(len(points), self._known_variances[order])

    @cached_property
    def _known_variances(self) -> dict[Order, float]:
        return {}

    def scaled(self, points: Array) -> Array:
        """Coordinates in which nearer points are more alike."""
        return points

    def flat(self, sites: Sites) -> Array:
        """(N, terms): the flat terms at `sites`."""
        return monomials(sites, self.flat_degree)

    def matrix(self, first: Sites, second: Sites) -> Array:
        if first.order is not None and second.order is not None:
            return self.block(first.points, second.points, first.order, second.order)
        matrix = zeros(len(first), len(second))
        for rows, row_order in first.by_order():
            for columns, column_order in second.by_order():
                block = self.block(first.points[rows], second.points[columns], row_order, column_order)
                matrix[np.ix_(rows, columns)] = block
        return matrix

    def combination(self, coefficients: Array, first: Sites) -> Callable[[Sites], Array]:
        """A few rows of `coefficients` times `matrix`, as a function of the second sites."""
        return lambda second: matmul(coefficients, self.matrix(first, second))

    def diagonal(self, sites: Sites) -> Array:
        if sites.order is not None:
            return self.variances(sites.points, sites.order)
        diagonal = np.empty(len(sites))
        for rows, order in sites.by_order():
            diagonal[rows] = self.variances(sites.points[rows], order)
        return diagonal
