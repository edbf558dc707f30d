"""Rows that share a site, and rows that are mere copies of another.

A copied row looks like a replicate without noise, which makes the likelihood unbounded as the noise goes
to 0. So copies count once. A coarse target (0/1, counts, many exact zeros) repeats honestly, though, and
dropping those rows would bias the mean.
"""

import numpy as np
from scipy.special import erf

from sipreg.arrays import Array, Indices, Mask
from sipreg.data.sites import Sites

RESOLUTION = 2.0**-23
"""Values this close, as a share of their range, are equal: a trip through float32 keeps a tie."""

_FEWEST_ROWS_TO_SEE_PASTING = 12  # Their counts share a factor by chance once in 4,000 tables.
_COMMON_VALUE_SHARE = 0.1


def site_labels(sites: Sites) -> Indices:
    """Number the distinct sites in the order of their first rows."""
    columns = [*sites.points.T, *(() if sites.orders is None else sites.orders.T)]
    labels = np.zeros(len(sites), np.intp)
    for column in columns if len(sites) else ():
        labels = _ranks(labels * len(sites) + _levels(column), 0) if labels.any() else _levels(column)
        if labels.max() == len(sites) - 1:
            return np.arange(len(sites))
    first_rows = np.unique(labels, return_index=True)[1]
    return np.argsort(np.argsort(first_rows))[labels]


def originals(site: Indices, values: Array, variances: Array) -> Indices:
    """For each row, the row that stands for it: itself, or the most precise row that it copies."""
    level = _levels(values)
    kind = _ranks(site * len(site) + level, 0)  # Rows of one kind are identical.
    order = np.lexsort((variances, kind))
    counts = np.bincount(kind)
    starts = np.cumsum(counts) - counts
    first = order[starts]

    pastes = np.gcd.reduce(counts) if len(counts) >= _FEWEST_ROWS_TO_SEE_PASTING else 1
    repeats = counts // pastes
    kept = np.where(_repeat_by_chance(site[first], values[first], level[first], repeats), repeats, 1)

    place = np.arange(len(order)) - starts[kind[order]]
    original = np.empty_like(order)
    original[order] = order[starts[kind[order]] + place % kept[kind[order]]]
    return original


def _repeat_by_chance(site: Indices, values: Array, level: Indices, repeats: Indices) -> Mask:
    """Which of these distinct rows, seen `repeats` times each, are honest replicates."""
    rows_at_site = np.bincount(site, repeats)
    equal_pairs = float((repeats * (repeats - 1.0)).sum() / 2)
    unequal_pairs = float((rows_at_site * (rows_at_site - 1)).sum() / 2) - equal_pairs
    if not unequal_pairs or not equal_pairs:
        return np.zeros(len(site), bool)

    # Where rounded replicates differ, the size of the differences says how often they should not.
    step = _step(values[np.unique(level, return_index=True)[1]])
    deviations = values - (np.bincount(site, repeats * values) / rows_at_site)[site]
    mean_square = (rows_at_site[site] * repeats * deviations**2).sum() / unequal_pairs
    excess = mean_square / step**2 - 1 if step else np.inf
    chance = erf(1 / np.sqrt(8 * excess)) if excess > 0.1 else 1.0
    expected = unequal_pairs * chance / (1 - chance) if chance < 1 else np.inf
    if equal_pairs <= 2 * expected + 3 * np.sqrt(expected):
        return np.ones(len(site), bool)
    sites_with_value = np.bincount(level)[level]
    return sites_with_value >= max(3, _COMMON_VALUE_SHARE * len(rows_at_site))


def _step(ascending: Array) -> float:
    """The step to which these distinct values are rounded, or 0."""
    gaps = np.diff(ascending)
    multiples = gaps / gaps.min()
    return float(gaps.min()) if np.abs(multiples - multiples.round()).max() < 0.01 else 0.0


def _levels(column: Array) -> Indices:
    # The second bound keeps a dense column of very many rows from chaining into one level.
    return _ranks(column, float(column.max() - column.min()) * min(RESOLUTION, 0.01 / len(column)))


def _ranks(column: Array | Indices, tolerance: float) -> Indices:
    """Dense ranks, equal for neighbours within `tolerance`."""
    order = column.argsort()
    ascending = column[order]
    ranks = np.zeros(len(column), np.intp)
    ranks[order[1:]] = (ascending[1:] - ascending[:-1] > tolerance).cumsum()
    return ranks
