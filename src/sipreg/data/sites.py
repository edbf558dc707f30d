"""What is observed or asked for: a partial derivative of the function at a point."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from sipreg.arrays import Array, Indices, Mask, members

Kept = TypeVar("Kept")
Order = tuple[int, ...]
"""How often to differentiate by each feature. The empty tuple is the function's value."""


class Keeping:
    """A value that can keep one result that was worked out from it."""

    def kept(self, owner: object, compute: Callable[[], Kept]) -> Kept:
        """What `compute` gave, if `owner` was the last to ask."""
        last = vars(self).get("_kept")
        if last is None or last[0] is not owner:
            vars(self)["_kept"] = last = owner, compute()
        return last[1]


@dataclass(frozen=True)
class Sites(Keeping):
    points: Array
    """(N, D)"""
    orders: Indices | None = None
    """(N, D) derivative orders, or None if all sites are values."""
    part: str | None = None
    """Either "trend" or "season", to ask for that part of the function alone."""

    @classmethod
    def of_order(cls, points: Array, order: Order) -> "Sites":
        return cls(points, np.broadcast_to(np.array(order), points.shape) if any(order) else None)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: slice | Indices | Mask) -> "Sites":
        return Sites(self.points[index], None if self.orders is None else self.orders[index], self.part)

    @property
    def is_value(self) -> Mask:
        return np.ones(len(self), bool) if self.orders is None else ~self.orders.any(axis=1)

    @property
    def order(self) -> Order | None:
        """The one that all sites have, if there is one."""
        if self.orders is None or not self.orders.any():
            return ()
        return tuple(self.orders[0].tolist()) if (self.orders == self.orders[0]).all() else None

    @cached_property
    def ascending(self) -> Indices | slice:
        """What sorts the sites by their first feature."""
        column = self.points[:, 0]
        return slice(None) if (column[1:] >= column[:-1]).all() else column.argsort()

    def known_to_sort_by(self, order: Indices | slice) -> "Sites":
        """The same sites, spared the search for `ascending`."""
        sites = replace(self)
        vars(sites)["ascending"] = order
        return sites

    def without(self, dropped: Mask) -> "Sites":
        """The other sites. They keep their sort order, which is dear to find again."""
        sites = self[~dropped]
        if isinstance(order := vars(self).get("ascending"), np.ndarray):
            places = np.where(dropped, -1, np.cumsum(~dropped) - 1)[order]
            return sites.known_to_sort_by(places[places >= 0])
        return sites

    def by_order(self) -> Iterator[tuple[Indices, Order]]:
        """The positions of the sites of each order that occurs."""
        if self.orders is None or self.order is not None:
            yield np.arange(len(self)), self.order or ()
            return
        for positions in members(np.unique(self.orders, axis=0, return_inverse=True)[1]):
            yield positions, self[positions[:1]].order or ()


@dataclass(frozen=True)
class Query(Keeping):
    """The function at `sites`, or the combinations `weights` @ f(sites)."""

    sites: Sites
    weights: Array | None = None

    def __len__(self) -> int:
        return len(self.sites if self.weights is None else self.weights)

    def __getitem__(self, index: slice) -> "Query":
        if index == slice(0, len(self)):
            return self
        return Query(self.sites[index]) if self.weights is None else Query(self.sites, self.weights[index])
