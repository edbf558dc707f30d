"""The function's average over labelled areas, with an error that allows for the correlation between cells.

The joint distribution of very many cells is dear. So a large area has its exact mean, but takes its spread
from two independent stratified samples of its cells, with averages a and b. Their covariance is on
average exactly the area's variance, however rough the function:  cov(a, b) = var((a + b)/2) − var((a − b)/2).
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import block_diag
from scipy.spatial import KDTree
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_is_fitted

from sipreg import Distribution, ProcessRegressor, progress
from sipreg.arrays import BLOCK_ELEMENTS, Array, Indices, members
from sipreg.distributions import KnownMarginals, Mixture
from sipreg.errors import RowError
from sipreg.estimators.inputs import per_row

_SAMPLE_CELLS = 1500
# These solvers' cost grows as the cells do, not as their square.
_LARGER_SAMPLES = {"filter": 25_000, "vecchia": 25_000}
_BATCH_ELEMENTS = BLOCK_ELEMENTS // 4  # Areas × cells.


@dataclass(frozen=True)
class _Area:
    rows: Indices
    shares: Array


def area_averages(
    model: ProcessRegressor,
    X: Any,
    labels: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    part: str | None = None,
) -> tuple[NDArray[Any], Distribution]:
    """The distinct labels, sorted, and the distribution of the function's average over the cells of each.

    Parameters
    ----------
    X : the cells' centres.
    labels : (M,) each cell's area. A cell whose label is None, NaN, null or masked belongs to none.
    weights : (M,) each cell's size. By default all are equal or, under declared coordinates, cos(latitude).
    part : as for `model.posterior`.
    """
    check_is_fitted(model)
    if len(model.estimators_) > 1:
        raise ValueError("The model has several targets; average each of its estimators_ in turn.")
    cells = _Cells(model, X if hasattr(X, "columns") else np.asarray(X), part)
    names, groups = _grouped(labels, len(X))
    sizes = cells.default_sizes() if weights is None else per_row("weights", weights, len(X))
    areas = []
    for name, rows in zip(names.tolist(), groups, strict=True):
        if not len(rows := rows[sizes[rows] != 0]):
            raise ValueError(f"Every cell of the area {name!r} has weight 0, so it has no average.")
        areas.append(_Area(rows, sizes[rows] / sizes[rows].sum()))

    parts, done = [], 0
    for batch in _batches(areas, cells.most_exact):
        progress.report("averaging", done, len(areas))
        with progress.muted():
            is_small = len(batch[0].rows) <= cells.most_exact
            parts.append(cells.exact(batch) if is_small else cells.sampled(*batch))
        done += len(batch)
    return names, KnownMarginals(_side_by_side(parts))


class _Cells:
    """A model's predictions at the rows of X."""

    def __init__(self, model: ProcessRegressor, X: Any, part: str | None) -> None:
        if len(X.shape) != 2 or X.shape[1] != model.n_features_in_:
            raise ValueError(
                f"X needs a column for each of {model.n_features_in_} feature(s), not {X.shape}."
            )
        self._model, self._X, self._part = model, X, part
        self._sample_size = _LARGER_SAMPLES.get(model.solver_, _SAMPLE_CELLS)
        self.most_exact = 2 * self._sample_size

    def default_sizes(self) -> Array:
        if self._model.coordinates_ is None:
            return np.ones(len(self._X))
        return np.cos(np.radians(_column(self._X, self._model.coordinates_[1]).astype(float)))

    def exact(self, areas: list[_Area]) -> Mixture:
        rows = np.concatenate([area.rows for area in areas])
        return self._combinations(rows, block_diag(*(area.shares for area in areas)))

    def sampled(self, area: _Area) -> Mixture:
        with self._at(area.rows) as X:
            mean = area.shares @ self._model.predict(X, part=self._part)
        rows, (first, second) = self._two_samples(area)
        common, apart = (self._combinations(rows, (first + sign * second) / 2) for sign in (1, -1))
        shrinkage = np.sqrt(1 - (apart.std / common.std) ** 2) if apart.std < common.std < np.inf else 1.0
        locations = mean + shrinkage * (common.locations - common.mean)
        return replace(common, locations=locations, scales=shrinkage * common.scales)

    def _combinations(self, rows: Indices, weights: Array) -> Mixture:
        """Even under bounds, the components of a combination are on the target's own scale."""
        with self._at(rows) as X:
            return self._model.posterior(X, weights=weights, part=self._part).nodes

    def _two_samples(self, area: _Area) -> tuple[Indices, Array]:
        """Some rows, and each sample's shares of them. Strata are compact, and of equal weight."""
        X = _safe_indexing(self._X, area.rows)
        ranks = [np.unique(_column(X, feature), return_inverse=True)[1] for feature in range(X.shape[1])]
        order = KDTree(np.column_stack(ranks), leafsize=1).indices
        places = np.arange(self._sample_size) + np.random.default_rng(0).random((2, self._sample_size))
        drawn = area.shares[order].cumsum()[:-1].searchsorted(places / self._sample_size)
        chosen = np.unique(drawn)
        counts = [np.bincount(chosen.searchsorted(sample), minlength=len(chosen)) for sample in drawn]
        return area.rows[order[chosen]], np.array(counts) / self._sample_size

    @contextmanager
    def _at(self, rows: Indices) -> Iterator[Any]:
        """Some rows of X. An error in them names their place in all of X."""
        try:
            yield _safe_indexing(self._X, rows)
        except RowError as error:
            raise RowError(error.template, rows[error.rows]) from None


def _column(X: Any, feature: int) -> NDArray[Any]:
    return np.asarray(_safe_indexing(X, feature, axis=1))


def _grouped(labels: Any, size: int) -> tuple[NDArray[Any], list[Indices]]:
    """The distinct labels, and the rows of each."""
    if np.shape(labels) != (size,):
        raise ValueError(f"labels needs one for each of the {size} rows of X, not shape {np.shape(labels)}.")
    if isinstance(series := nw.from_native(labels, series_only=True, pass_through=True), nw.Series):
        rows, values = np.flatnonzero(~series.is_null().to_numpy()), series.drop_nulls().to_numpy()
    else:
        rows = np.flatnonzero(~np.ma.getmaskarray(labels))
        values = np.asarray(labels, None if isinstance(labels, np.ndarray) else object)[rows]
    present = (values == values) & (values != None)  # noqa: E711  # Element by element; NaN is unequal to itself.
    if not present.any():
        raise ValueError("No cell has a label, so there is no area to average over.")
    try:
        names, codes = np.unique(values[present], return_inverse=True)
    except TypeError:
        raise ValueError("labels must be all numbers or all text.") from None
    rows = rows[present]
    return names, [rows[group] for group in members(codes)]


def _batches(areas: list[_Area], most_cells: int) -> Iterator[list[_Area]]:
    """Runs of areas that are small enough to be asked for together."""
    start, cells = 0, 0
    for index, area in enumerate(areas):
        cells += len(area.rows)
        if index > start and (cells > most_cells or cells * (index + 1 - start) > _BATCH_ELEMENTS):
            yield areas[start:index]
            start, cells = index, len(area.rows)
    yield areas[start:]


def _side_by_side(parts: list[Mixture]) -> Mixture:
    """Of the same kind as the parts, so that any bounds still hold."""
    fields = (np.broadcast_arrays(part.weights, part.locations, part.scales, part.dof) for part in parts)
    weights, locations, scales, dof = map(np.hstack, zip(*fields, strict=True))
    return replace(parts[0], weights=weights, locations=locations, scales=scales, dof=dof)
