"""Observations and queries, with no knowledge of any model."""

from sipreg.data.observations import Observations
from sipreg.data.rows import Rows
from sipreg.data.sites import Order, Query, Sites

__all__ = ["Observations", "Order", "Query", "Rows", "Sites"]
