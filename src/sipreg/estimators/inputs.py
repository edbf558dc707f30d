"""Validation of what users pass in. Errors name the column and the first row at fault."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigvalsh
from sklearn.utils.validation import check_array, validate_data

from sipreg.arrays import Array, Indices, Mask
from sipreg.data import Order
from sipreg.encoding import cells
from sipreg.encoding.cells import Cells
from sipreg.errors import RowError
from sipreg.estimators.training import Slopes


def is_partitioned(X: Any) -> bool:
    return hasattr(X, "__dask_graph__") and hasattr(X, "npartitions")


def default_names(features: int) -> list[str]:
    return [f"x{index + 1}" for index in range(features)]


def table(estimator: Any, X: Any, *, reset: bool) -> Array | list[Cells]:
    """X as an (N, D) float array if it holds only numbers, or else as cells. With `reset`, record its columns."""
    plain = type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size
    # scikit-learn's checks cost more than a small fit.
    if plain and "feature_names_in_" not in vars(estimator):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X
    if getattr(X, "shape", ())[:1] == (0,):
        raise ValueError("X has no rows (0 samples).")
    if getattr(X, "ndim", 2) == 1 and hasattr(X, "to_frame"):
        raise ValueError(
            "Expected a 2-dimensional container as X. Reshape your data: for one feature, use X.to_frame()."
        )
    if not (columns := cells.split(X)) or not len(columns[0].values):
        # It is no table, and scikit-learn says why.
        return validate_data(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite=False)
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return columns


def plain_numbers(estimator: Any, X: Any) -> Array | None:
    """The cells of a pandas frame of numbers that has the fitted columns. Other frames would cast times."""
    names = vars(estimator).get("feature_names_in_")
    if names is None or not hasattr(X, "itertuples") or X.columns.tolist() != names.tolist():
        return None
    numbers = X.to_numpy()
    return numbers.astype(np.float64, order="C") if numbers.dtype.kind in "fiu" and len(numbers) else None


def finite_features(estimator: Any, X: Array) -> Array:
    if not np.isfinite(X).all():
        row, column = np.argwhere(~np.isfinite(X))[0]
        names = getattr(estimator, "feature_names_in_", None)
        raise _not_finite(
            f"Column {column if names is None else repr(names[column])} of X", X[:, column], row
        )
    return X


def targets(
    estimator: Any, y: Any, rows: int, expected: Sequence[str | None] | None = None
) -> list[tuple[str | None, Array]]:
    """Each target's name, if it has one, and a copy of its values. `expected` are the names of earlier ones."""
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    given = list(getattr(y, "columns", [getattr(y, "name", None)]))
    if not (type(y) is np.ndarray and y.dtype == np.float64 and y.ndim == 1):
        y = check_array(y, ensure_2d=False, dtype=np.float64, ensure_all_finite=False, input_name="y")
    if len(y) != rows:
        raise ValueError(f"X has {rows} rows but y has {len(y)}: inconsistent numbers of samples.")
    columns = np.array(y.T, order="C", ndmin=2)
    names = [name if isinstance(name, str) and name else None for name in given]
    names += [None] * (len(columns) - len(names))
    if expected is not None and (
        len(names) != len(expected) or (None not in (*names, *expected) and names != expected)
    ):
        raise ValueError(
            f"y must have the {len(expected)} target(s) that the model was fitted to, in their order."
        )
    for index, (name, values) in enumerate(zip(names, columns, strict=True)):
        if not np.isfinite(values).all():
            subject = "The target y" if len(columns) == 1 else f"Column {name or index!r} of y"
            raise _not_finite(subject, values, np.isfinite(values).argmin())
    return list(zip(names, columns, strict=True))


def bounds(given: Any, y: Array) -> tuple[float, float] | None:
    """The two ends, infinite if open, once they are seen to hold y. None if there are none."""
    if given is None:
        return None
    ends = (0, None) if isinstance(given, str) and given == "positive" else given
    try:
        low, high = (
            side * np.inf if end is None else float(end) for side, end in zip((-1, 1), ends, strict=True)
        )
    except (TypeError, ValueError):
        low = high = np.nan
    if not low < high or isinstance(ends, str):
        raise ValueError(
            f"bounds must be 'positive', or (low, high) with None for an open end, not {given!r}."
        )
    _refuse(
        (y < low) | (y > high), f"The target lies outside its bounds, {low:g} to {high:g}, in row {{rows}}."
    )
    return None if high - low == np.inf and low == -high else (low, high)


def per_row(name: str, values: ArrayLike, rows: int) -> Array:
    """One finite number that is not negative for each row; a single number stands for all."""
    array = np.asarray(values, np.float64)
    if array.shape not in ((), (rows,)):
        raise ValueError(f"{name} needs one number or one for each of {rows} rows, not shape {array.shape}.")
    array = np.broadcast_to(array, rows)
    if not np.isfinite(array).all():
        raise _not_finite(name, array, np.isfinite(array).argmin())
    _refuse(array < 0, f"{name} is negative in row {{rows}}.")
    return array


def row_noise(
    noise: str | float,
    rows: int,
    sample_weight: ArrayLike | None,
    noise_std: ArrayLike | None,
    noise_cov: ArrayLike | None = None,
    *,
    adding: bool = False,
) -> tuple[Array, bool]:
    """The rows' variances or covariance, and whether they are known. When `adding`, none need have weight."""
    known = not isinstance(noise, str)
    if sum(part is not None for part in (sample_weight, noise_std, noise_cov)) > 1:
        raise ValueError("Give only one of sample_weight, noise_std and noise_cov.")
    if known and (noise_std is not None or noise_cov is not None):
        raise ValueError(f"The noise is given twice: by noise={noise!r}, and row by row.")
    if noise_std is not None:
        return per_row("noise_std", noise_std, rows) ** 2, True
    if noise_cov is not None:
        return noise_covariance(noise_cov, rows), True
    variances = np.ones(rows) if sample_weight is None else relative_variances(sample_weight, rows)
    if not adding and not (variances < np.inf).any():
        raise ValueError("Every sample_weight is zero, so there are no rows to fit.")
    if known:
        np.multiply(variances, float(noise) ** 2, out=variances, where=variances < np.inf)
    return variances, known


def relative_variances(sample_weight: ArrayLike, rows: int) -> Array:
    weights = per_row("sample_weight", sample_weight, rows)
    return np.divide(1.0, weights, out=np.full(rows, np.inf), where=weights > 0)


def noise_covariance(values: ArrayLike, rows: int) -> Array:
    """A symmetric, positive semidefinite matrix, or just its diagonal if that is all there is."""
    matrix = np.array(values, np.float64)
    if matrix.shape != (rows, rows):
        raise ValueError(f"noise_cov must have shape {(rows, rows)}, not {matrix.shape}.")
    _refuse(~np.isfinite(matrix).all(axis=1), "noise_cov has NaN or infinity in row {rows}.")
    stds = np.sqrt(per_row("The diagonal of noise_cov", matrix.diagonal(), rows))
    if np.count_nonzero(matrix) == np.count_nonzero(stds):
        return matrix.diagonal().copy()
    stds[stds == 0] = 1e-8 * stds.max() or 1.0
    correlations = matrix / stds / stds[:, None]
    asymmetric = np.abs(correlations - correlations.T).max(axis=1) > 1e-6
    _refuse(asymmetric, "noise_cov is not symmetric in row {rows}.")
    if eigvalsh(correlations, subset_by_index=(0, 0))[0] < -1e-12 * rows:
        raise ValueError("noise_cov is not a covariance: it has a negative eigenvalue.")
    return (matrix + matrix.T) / 2


def slopes(points: Array, gradients: ArrayLike, stds: ArrayLike | None) -> Slopes | None:
    """The partial derivatives that are not NaN. `stds` is None if unknown."""
    values = np.asarray(gradients, np.float64)
    if values.ndim == 1 and points.shape[1] == 1:
        values, stds = values[:, None], None if stds is None else np.asarray(stds)[..., None]
    if values.shape != points.shape:
        raise ValueError(
            f"gradients must have the shape of their points, {points.shape}, not {values.shape}."
        )
    _refuse(np.isinf(values).any(axis=1), "gradients has infinity in row {rows}.")
    rows, columns = seen = np.nonzero(~np.isnan(values))
    variances = None
    if stds is not None:
        try:
            stds = np.broadcast_to(np.asarray(stds, np.float64), values.shape)
        except ValueError:
            raise ValueError(
                f"gradient_std must be 'auto', or numbers that broadcast to {values.shape}."
            ) from None
        faulty = ~np.isnan(values) & ~((stds >= 0) & (stds < np.inf))
        _refuse(faulty.any(axis=1), "gradient_std is negative, NaN or infinite in row {rows}.")
        variances = stds[seen] ** 2
    return Slopes(points[rows], columns, values[seen], variances) if len(rows) else None


def derivative_order(derivative: int | Sequence[int] | None, feature_count: int) -> Order:
    if derivative is None:
        return ()
    order = np.atleast_1d(derivative)
    if order.shape != (feature_count,) or order.dtype.kind not in "iu" or order.min() < 0:
        raise ValueError(
            f"derivative needs one whole order for each of {feature_count} feature(s), not {derivative!r}."
        )
    return tuple(order.tolist())


def combination_weights(weights: ArrayLike, points: int) -> Array:
    matrix = np.array(weights, np.float64, ndmin=2)
    if matrix.ndim != 2 or matrix.shape[1] != points:
        raise ValueError(
            f"weights needs a column for each of the {points} rows of X, not shape {matrix.shape}."
        )
    _refuse(~np.isfinite(matrix).all(axis=1), "weights has NaN or infinity in row {rows}.")
    return matrix


def group_labels(groups: ArrayLike, rows: int) -> Indices:
    labels = np.asarray(groups)
    if labels.shape != (rows,):
        raise ValueError(f"groups needs one label for each of {rows} rows, not shape {labels.shape}.")
    return np.unique(labels.astype(str) if labels.dtype == object else labels, return_inverse=True)[1]


def is_number(value: Any, *, zero: bool = False, infinity: bool = False) -> bool:
    """Whether `value` is a positive real number, or one of the ends that are allowed."""
    if is_finite(value):
        return value > 0 or (zero and value == 0)
    return infinity and isinstance(value, Real) and value == np.inf


def is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < np.inf


def check_parameter(name: str, value: Any, words: Sequence[str], number: str = "", **ends: bool) -> None:
    """Refuse a value that is neither one of `words` nor, where `number` describes one, a number."""
    if not (value in words if isinstance(value, str) else number and is_number(value, **ends)):
        choices = [*map(repr, words), *([number] if number else [])]
        raise ValueError(f"{name} must be {' or '.join(choices)}, not {value!r}.")


def _not_finite(subject: str, values: Array, row: Any) -> RowError:
    return RowError(f"{subject} has {'NaN' if np.isnan(values[row]) else 'infinity'} in row {{rows}}.", [row])


def _refuse(faulty: Mask, template: str) -> None:
    if faulty.any():
        raise RowError(template, [int(faulty.argmax())])
