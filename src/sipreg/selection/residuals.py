"""What a fit to many rows leaves unexplained."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from sipreg.data import Observations, Query
from sipreg.inference import Fit, Model
from sipreg.selection.blocks import patches

_TESTED_ROWS = 2000
_TESTED_NEIGHBOURS = 6
_SIGNIFICANT = 4.0  # Standard errors.
_NOISE_FIELD_COST = 10.0  # In log likelihood.


def leaves_structure(fit: Fit, observations: Observations) -> bool:
    """Whether residuals agree with their neighbours', which shows detail too fine for the rows tuned on."""
    points = fit.model.covariance.scaled(observations.sites.points)
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    rows = tree.query(points[observations.sample_rows(_TESTED_ROWS)], _TESTED_NEIGHBOURS + 1)[1].ravel()
    residuals = observations.values[rows] - fit.conditional.mean(Query(observations.sites[rows]), fit.weights)
    residuals = (residuals / np.sqrt(observations.noise[rows])).reshape(-1, _TESTED_NEIGHBOURS + 1)
    products = np.square(residuals.sum(axis=1)) - np.square(residuals).sum(axis=1)
    by_chance = np.sqrt(2 * (_TESTED_NEIGHBOURS + 1) * _TESTED_NEIGHBOURS) * np.square(residuals).mean()
    return bool(products.mean() > _SIGNIFICANT * min(products.std(), by_chance) / np.sqrt(len(products)))


def noise_field_helps(model: Model, observations: Observations) -> bool:
    """A field that was learned on blocks of different scales may only be making up for the law between them."""
    rows = patches(observations, model.covariance)
    varying, even = Fit(model, rows), Fit(replace(model, noise_field=None), rows)
    return varying.log_likelihood > even.log_likelihood + _NOISE_FIELD_COST
