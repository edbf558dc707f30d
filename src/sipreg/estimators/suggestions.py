"""What a fit shows that the user might want to declare."""

from collections.abc import Sequence

import numpy as np

from sipreg.encoding.times import describe_span
from sipreg.estimators.fitted import Fitted
from sipreg.estimators.periodicity import find_period

_TESTED_ROWS = 200
_SAME_PERIOD = 0.02


def suggestions(fitted: Fitted, names: Sequence[str]) -> list[str]:
    return [*_periods(fitted, names), *_positivity(fitted)]


def _periods(fitted: Fitted, names: Sequence[str]) -> list[str]:
    columns, X, y = fitted.encoding.columns, fitted.training.X, fitted.training.y
    numeric = [feature for feature in range(columns.count) if feature not in columns.without_slopes]
    used, lines = fitted.rows.counted[: len(y)], []
    for feature in columns.dates or numeric * (len(numeric) == 1):
        if (period := find_period(X[used, feature], y[used])) is None:
            continue
        declared = columns.periods.get(feature, [])
        if any(_is_overtone(period, own, float(np.ptp(X[used, feature]))) for own in declared):
            continue
        dated = feature in columns.dates
        word = describe_span(period, _SAME_PERIOD) if dated else None
        span, value = (word, repr(word)) if word else (f"{period:.4g}{' days' * dated}", f"{period:.4g}")
        lines.append(
            f"The series looks periodic: it repeats every {span} along {names[feature]}. Try period={value}."
        )
    return lines


def _is_overtone(period: float, declared: float, span: float) -> bool:
    """As nearly as can be told: by less than half a cycle across the data."""
    return abs(span / period - max(round(declared / period), 1) * span / declared) < 0.5


def _positivity(fitted: Fitted) -> list[str]:
    training = fitted.training
    if fitted.encoding.bounds is not None or training.y.min() < 0 or not training.y.any():
        return []
    sample = training.subset(np.arange(0, len(training.y), 1 + len(training.y) // 10_000)).sample(
        _TESTED_ROWS
    )
    lower = fitted.latent_observations(sample.X, fitted.new_noise(sample.X)).quantile(0.025)
    if not ((lower < -1e-3 * training.y.std()) & np.isfinite(lower)).any():
        return []
    return [
        "The target is never negative, but its band goes below zero. If it cannot be, try bounds='positive'."
    ]
