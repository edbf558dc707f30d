"""Check a fit of any size by fitting again without some of its rows."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from sipreg.arrays import TINY, Array, Indices
from sipreg.data import Query, Rows
from sipreg.data.ties import RESOLUTION
from sipreg.distributions import Mixture
from sipreg.inference.fit import Fit
from sipreg.inference.posterior import NewNoise, marginals
from sipreg.solvers.tiled import Tiles

_MOST_ROWS, _MOST_TILES = 2000, 4
_LARGEST_SHARE = 0.1


def hold_out(fit: Fit, rows: Rows, groups: Indices | None) -> tuple[Indices, Mixture]:
    """Some rows, and their distribution given the others. Whole groups go out, and all rows at their sites."""
    if fit.model.pooled is not None:
        if groups is not None:
            raise ValueError("Groups cannot be left out of a fit to partitions.")
        if isinstance(tiles := fit.model.pooled, Tiles):
            return _hold_out_of_tiles(fit, tiles, rows)
        out = np.flatnonzero(rows.counted)[:: 1 + len(rows) // _MOST_ROWS]
        return out, by_leverage(fit, rows, out, rows.variances[out])
    usable = rows.counted & rows.sites.is_value
    labels = rows.site if groups is None else groups
    sizes = np.bincount(labels[usable], minlength=labels.max() + 1)
    wanted, random = min(_MOST_ROWS, _LARGEST_SHARE * len(rows)), np.random.default_rng(0)
    drawn = random.choice(np.flatnonzero(sizes), min(int(np.count_nonzero(sizes)), _MOST_ROWS), replace=False)
    drawn = drawn[: 1 + np.searchsorted(sizes[drawn].cumsum(), wanted)]
    out = np.flatnonzero(usable & np.isin(labels, drawn, kind="table"))

    kept = np.ones(len(rows.merged), bool)
    kept[rows.site[out]] = False
    if kept.mean() < _LARGEST_SHARE:
        raise ValueError("Leaving out a group leaves too few distinct rows to check the fit with.")
    refit = Fit(fit.with_guess(), rows.merged.subset(np.flatnonzero(kept)))
    return out, marginals(refit, Query(rows.sites[out]), NewNoise(rows.variances[out], known=False))


def _hold_out_of_tiles(fit: Fit, tiles: Tiles, rows: Rows) -> tuple[Indices, Mixture]:
    """Rows of the sample that lie well inside a few tiles, which are solved again without them."""
    shares = tiles.tiling.amplitudes(rows.sites.points)
    tables, chosen = {}, []
    for tile, inside, amplitudes in shares[:: 1 + (len(shares) - 1) // _MOST_TILES]:
        table, own = tiles.tables[tile], inside[(amplitudes == 1) & rows.counted[inside]]
        wanted = min(_MOST_ROWS / min(len(shares), _MOST_TILES), _LARGEST_SHARE / 2 * len(table))
        chosen.append(own := own[:: 1 + int(len(own) / wanted)])
        gaps = KDTree(rows.sites.points[own]).query(table[:, :-2], distance_upper_bound=RESOLUTION)[0]
        tables[tile] = table[np.isinf(gaps)]
    out = np.sort(np.concatenate(chosen))
    refit = Fit(replace(fit.model, pooled=replace(tiles, tables=tables)), rows.merged)
    return out, marginals(refit, Query(rows.sites[out]), NewNoise(rows.variances[out], known=False))


def by_leverage(fit: Fit, rows: Rows, chosen: Indices, variances: Array) -> Mixture:
    """Each chosen row given all others, at the best λ, as a new observation whose S is in `variances`.

    A row's leverage is the variance of its fitted value over that of its noise.
    """
    node, sites = fit.weights.argmax(), rows.sites[chosen]
    means, explained = (part[node] for part in fit.conditional.moments(Query(sites)))
    factors = fit.noise_factors(sites)
    own = rows.variances[chosen]
    np.multiply(own, fit.modal_ratio * factors, out=own, where=own < np.inf)
    left = np.maximum(1 - explained / (own + TINY**0.5), 1e-3)
    locations = rows.values[chosen] - (rows.values[chosen] - means) / left
    squares = fit.amplitudes[node] * explained / left + fit.noise_variances[node] * factors * variances
    return Mixture(np.ones((1, 1)), locations[None], np.sqrt(squares)[None], np.full((1, 1), fit.dof))
