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
_WIDEST_TIE = 3  # Tolerances.
_COMMON_VALUE_SHARE = 0.1


def find(sites: Sites) -> tuple[Indices, Indices]:
    """The rows that share a site, ascending, and for each the first row there."""
    if len(sites) < 2:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    # Only rows that tie in the first column can tie in all, and each column thins them further.
    first = sites.points[:, 0][sites.ascending]
    close = _close(first, _tolerance(first))
    places = np.flatnonzero(np.append(close, False) | np.append(False, close))
    rows = places if isinstance(sites.ascending, slice) else sites.ascending[places]
    labels = np.cumsum(~close[places - 1] | (places == 0))
    for column in (*sites.points.T[1:], *(() if sites.orders is None else sites.orders.T)):
        if len(rows):
            labels = _ranks(labels * len(sites) + _ranks(column[rows], _tolerance(column)), 0)
            shared = np.bincount(labels)[labels] > 1
            rows, labels = rows[shared], labels[shared]
    order = rows.argsort()
    _, firsts, site = np.unique(labels[order], return_index=True, return_inverse=True)
    return rows[order], rows[order][firsts][site]


def originals(
    site: Indices, values: Array, variances: Array, all_values: Array, all_variances: Array
) -> Indices:
    """For each tied row, the one that stands for it: itself, or the most precise row that it copies."""
    tolerance = _tolerance(all_values)
    kind = _ranks(site * len(site) + _ranks(values, tolerance), 0)  # Rows of one kind are identical.
    if kind.max() == len(kind) - 1:
        return np.arange(len(kind))
    order = np.lexsort((variances, kind))
    counts = np.bincount(kind)
    starts = np.cumsum(counts) - counts
    first = order[starts]

    used = np.sort(all_values[all_variances < np.inf])
    pasted = len(used) == len(values) and len(counts) >= _FEWEST_ROWS_TO_SEE_PASTING
    repeats = counts // (np.gcd.reduce(counts) if pasted else 1)
    site = np.unique(site[first], return_inverse=True)[1]
    honest = _repeat_by_chance(site, values[first], repeats, _step(used, tolerance))

    # A value that many sites have is common, however fine the others are. Untied rows are a site each.
    level = _ranks(values[first], tolerance)
    low, high = values[first] - 2 * tolerance, values[first] + 2 * tolerance
    rows_with_value = used.searchsorted(high, "right") - used.searchsorted(low)
    sites_with_value = rows_with_value - np.bincount(level, counts - 1)[level]
    common = sites_with_value >= max(3, _COMMON_VALUE_SHARE * (len(used) - len(values) + site.max() + 1))
    kept = np.where(honest | (common & (len(counts) > site.max() + 1)), repeats, 1)

    place = np.arange(len(order)) - starts[kind[order]]
    original = np.empty_like(order)
    original[order] = order[starts[kind[order]] + place % kept[kind[order]]]
    return original


def dominant_value(values: Array) -> float | None:
    """The commonest value, if more than a third of the rows have it, and at least three."""
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()]) if counts.max(initial=0) > max(2, len(values) / 3) else None


def _repeat_by_chance(site: Indices, values: Array, repeats: Indices, step: float) -> bool:
    """Whether rounding to `step` explains how often these distinct rows are repeated."""
    rows_at_site = np.bincount(site, repeats)
    equal_pairs = float((repeats * (repeats - 1.0)).sum() / 2)
    unequal_pairs = float((rows_at_site * (rows_at_site - 1)).sum() / 2) - equal_pairs
    if not unequal_pairs or not step:
        return False
    # Where rounded replicates differ, the size of the differences says how often they should not.
    deviations = values - (np.bincount(site, repeats * values) / rows_at_site)[site]
    excess = (rows_at_site[site] * repeats * deviations**2).sum() / unequal_pairs / step**2 - 1
    if excess < 0.1:
        return True
    chance = erf(1 / np.sqrt(8 * excess))
    expected = unequal_pairs * chance / (1 - chance)
    return bool(equal_pairs <= 2 * expected + 3 * np.sqrt(expected))


def _step(ascending: Array, tolerance: float) -> float:
    """The step to which these values are rounded, or 0."""
    gaps = np.diff(ascending)
    gaps = gaps[gaps > tolerance]
    multiples = gaps / gaps.min(initial=np.inf)
    return float(gaps.min()) if len(gaps) and np.abs(multiples - multiples.round()).max() < 0.01 else 0.0


def _tolerance(column: Array | Indices) -> float:
    # Among very many rows, distinct values would come that close by chance.
    return float(column.max() - column.min()) * (RESOLUTION if len(column) <= 100_000 else 1e-15)


def _close(ascending: Array | Indices, tolerance: float) -> Mask:
    """Which values tie with the next. Beside one wild value, all others would chain; the tolerance then shrinks."""
    gaps = ascending[1:] - ascending[:-1]
    close = gaps <= tolerance
    while tolerance and close.any():
        edges = np.flatnonzero(np.diff(close, prepend=False, append=False))
        if (ascending[edges[1::2]] - ascending[edges[::2]]).max() <= _WIDEST_TIE * tolerance:
            break
        tolerance /= 100
        close = gaps <= tolerance
    return close


def _ranks(column: Array | Indices, tolerance: float) -> Indices:
    """Dense ranks, equal for neighbours within `tolerance`."""
    order = column.argsort()
    ascending = column[order]
    ranks = np.zeros(len(column), np.intp)
    ranks[order[1:]] = (~_close(ascending, tolerance)).cumsum()
    return ranks
