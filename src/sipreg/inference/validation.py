"""Check a fit of any size by fitting again without some of its rows."""

from dataclasses import replace

import numpy as np

from sipreg.arrays import Indices
from sipreg.data import Query, Rows
from sipreg.distributions import Mixture
from sipreg.inference.fit import Fit
from sipreg.inference.posterior import NewNoise, marginals

_MOST_ROWS = 2000
_LARGEST_SHARE = 0.1


def hold_out(fit: Fit, rows: Rows, groups: Indices | None) -> tuple[Indices, Mixture]:
    """Some rows, and their distribution given the others. Whole groups go out, and all rows at their sites."""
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
    ratio = fit.nodes.ratios[fit.weights.argmax()]
    model = replace(fit.model, log_ratio=float(np.log(ratio)) if ratio else None)
    refit = Fit(model, rows.merged.subset(np.flatnonzero(kept)))
    return out, marginals(refit, Query(rows.sites[out]), NewNoise(rows.variances[out], known=False))
