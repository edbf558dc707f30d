"""What a fit to many rows leaves unexplained."""

from dataclasses import replace

import numpy as np

from sipreg.arrays import TINY, Array
from sipreg.data import Observations, Query
from sipreg.data.extent import MAP_FEATURES
from sipreg.inference import Fit, Model
from sipreg.selection.blocks import nearest_rows, patches
from sipreg.solvers import Invertible

_TESTED_ROWS = 2000
_GROUP_SIZES = (2, 7)  # Waves that are only a few spacings long cancel out in the larger.
_FEWEST_ROWS, _MOST_PAIRED_FEATURES, _ROWS_PER_CELL = 50, 30, 2
_ROUNDING = 1e-9
_SIGNIFICANT = 4.0  # Standard errors.
_NOISE_FIELD_COST = 10.0  # In log likelihood.


def missed_detail(fit: Fit) -> tuple[int, ...]:
    """The features among which a fit took detail for noise, if any: a pair, or else all those of a map."""
    observations = fit.solver.observations
    rows, features = observations.sites.points.shape
    if rows < _FEWEST_ROWS or not fit.model.learned_dof:
        return ()
    if 2 < features <= _MOST_PAIRED_FEATURES:
        tested = observations.sample(_TESTED_ROWS)
        if pair := _interacting_pair(tested.sites.points, _residuals(fit, tested)):
            return pair
    is_map = features <= MAP_FEATURES and fit.model.solver == "dense"  # The large ones have had this test.
    return tuple(range(features)) if is_map and leaves_structure(fit, observations) else ()


def _interacting_pair(points: Array, residuals: Array) -> tuple[int, ...]:
    """Two features on whose grid the residuals agree within cells. Other features hide that from neighbours."""
    side, ascending = int(np.sqrt(len(points) / _ROWS_PER_CELL)), np.sort(points, axis=0)
    usable = np.flatnonzero(np.count_nonzero(np.diff(ascending, axis=0) > _ROUNDING, axis=0) >= 2 * side)
    if len(usable) < 2:
        return ()
    ranks = np.array(
        [ascending[:, feature].searchsorted(points[:, feature] - _ROUNDING) for feature in usable]
    )
    places, (first, second) = ranks * side // len(points), np.triu_indices(len(usable), 1)
    cells = (np.arange(len(first))[:, None] * side + places[first]) * side + places[second]
    sums, squares = (
        np.bincount(cells.ravel(), np.tile(terms, len(first)), len(first) * side**2).reshape(len(first), -1)
        for terms in (residuals, residuals**2)
    )
    # The sum of products within cells, over its spread if the signs were random.
    spreads = np.sqrt(2 * np.maximum(np.square(squares).sum(axis=1) - np.sum(residuals**4), TINY))
    scores = (np.square(sums) - squares).sum(axis=1) / spreads
    best = int(scores.argmax())
    return (int(usable[first[best]]), int(usable[second[best]])) if scores[best] > _SIGNIFICANT else ()


def leaves_structure(fit: Fit, observations: Observations) -> bool:
    """Whether residuals agree with their neighbours', which shows detail that was taken for noise.

    The fit's own length scales say who the neighbours are. On a map, which it may have misjudged, so do plain ones.
    """
    points = observations.sites.points
    metrics = [fit.model.covariance.scaled(points), *[points] * (1 < points.shape[1] <= MAP_FEATURES)]
    tested = observations.sample_rows(_TESTED_ROWS)
    groups = [nearest_rows(each, tested, max(_GROUP_SIZES)) for each in metrics]
    rows, places = np.unique(groups, return_inverse=True)
    residuals = _residuals(
        fit, observations if len(rows) == len(observations) else observations.subset(rows)
    )[places]
    return any(_agree(own[:, :size]) for own in residuals for size in _GROUP_SIZES)


def _residuals(fit: Fit, rows: Observations) -> Array:
    """In proportion to their standardised values."""
    if rows is fit.solver.observations and isinstance(fit.conditional, Invertible):
        return np.einsum("r,rn->n", fit.weights * fit.nodes.ratios, fit.conditional.coefficients) * np.sqrt(
            rows.noise
        )
    return (rows.values - fit.conditional.mean(Query(rows.sites), fit.weights)) / np.sqrt(rows.noise)


def _agree(residuals: Array) -> bool:
    """Within each row."""
    size, products = residuals.shape[1], np.square(residuals.sum(axis=1)) - np.square(residuals).sum(axis=1)
    by_chance = np.sqrt(2 * size * (size - 1)) * np.square(residuals).mean()
    return bool(products.mean() > _SIGNIFICANT * min(products.std(), by_chance) / np.sqrt(len(products)))


def noise_field_helps(model: Model, observations: Observations) -> bool:
    """A field that was learned on blocks of different scales may only be making up for the law between them."""
    rows = patches(observations, model.covariance)
    varying, even = Fit(model, rows), Fit(replace(model, noise_field=None), rows)
    return varying.log_likelihood > even.log_likelihood + _NOISE_FIELD_COST
