"""The coefficient of determination over partitions, from a few sums of each."""

from typing import TYPE_CHECKING, Any

import dask
import numpy as np

from sipreg.arrays import Array
from sipreg.distributions import total_moments
from sipreg.estimators import inputs
from sipreg.estimators.partitions.origins import naming_partition
from sipreg.estimators.partitions.sending import on_workers
from sipreg.estimators.partitions.tasks import partitions, task

if TYPE_CHECKING:
    from sipreg.estimators.base import ProcessRegressor


def score_partitions(model: "ProcessRegressor", X: Any, y: Any, sample_weight: Any) -> float:
    stand_in, parts = on_workers(model), partitions(X, y, sample_weight)
    sums = dask.compute(*(task(_sums, stand_in, index, *part) for index, part in enumerate(parts)))
    weights, means, variances, errors = np.swapaxes(sums, 0, 1)
    if not weights.any():
        raise ValueError("There are no rows with weight to score.")
    shares = weights / weights.sum(axis=0)
    variance, error = total_moments(shares, means, variances)[1], (shares * errors).sum(axis=0)
    # As in scikit-learn, a constant target scores 1 if it is met exactly, and otherwise 0.
    return float(np.mean(1 - np.divide(error, variance, out=np.sign(error), where=variance > 0)))


def _sums(model: "ProcessRegressor", index: int, X: Any, y: Any, sample_weight: Any) -> Array:
    """(4, targets): the total weight, the target's mean and variance, and the mean squared error."""
    sums = np.zeros((4, len(model.estimators_)))
    with naming_partition(index):
        weights = inputs.per_row("sample_weight", 1.0 if sample_weight is None else sample_weight, len(X))
        if weights.any():
            names = [single.target_name_ for single in model.estimators_]
            values = np.column_stack([column for _, column in inputs.targets(model, y, len(X), names)])
            errors, shares = model.predict(X).reshape(values.shape) - values, weights / weights.sum()
            sums[0], sums[1:3] = weights.sum(), total_moments(shares[:, None], values, np.zeros(1))
            sums[3] = shares @ errors**2
    return sums
