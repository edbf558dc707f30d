"""Notice that a series repeats, from its periodogram."""

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.fft import next_fast_len

from sipreg.arrays import TINY, Array

_FEWEST_PLACES = 24
_FEWEST_CYCLES = 3.5
_MOST_BINS = 2**16
_PADDING = 4
_LEAST_SHARE = 0.1  # Of the variance about a cubic.
_LEAST_CONTRAST = 30.0  # Over the median power within an octave. Chance reaches it once in 10⁹ frequencies.
_PEAKS_TRIED = 6


def find_period(x: Array, y: Array) -> float | None:
    """That of the strongest sharp peak. A wandering trend has much power too, but spreads it out."""
    places = len(np.unique(x))
    if places < _FEWEST_PLACES:
        return None
    some = slice(None, None, 1 + len(x) // 5000)
    residuals = y - Chebyshev.fit(x[some], y[some], 3, full=True)[0](x)
    bins = min(next_fast_len(4 * places, real=True), _MOST_BINS)
    if np.abs(residuals).max() <= 1e-9 * np.abs(y).max():
        return None
    sums = np.bincount(((x - x.min()) / np.ptp(x) * bins).round().astype(np.intp), residuals)
    power = np.abs(np.fft.rfft(sums, _PADDING * bins)[: _PADDING * min(places, bins) // 2]) ** 2
    shares = 2 * power / (len(x) * np.square(residuals).sum())
    peaks = 1 + np.flatnonzero(
        (power[1:-1] > power[:-2]) & (power[1:-1] > power[2:]) & (shares[1:-1] > _LEAST_SHARE)
    )
    peaks = peaks[peaks >= _FEWEST_CYCLES * _PADDING]
    for peak in peaks[np.argsort(-power[peaks])][:_PEAKS_TRIED]:
        if power[peak] > _LEAST_CONTRAST * np.median(power[peak // 2 : 2 * peak]):
            before, top, after = np.log(power[peak - 1 : peak + 2] + TINY)
            return float(np.ptp(x) * _PADDING / (peak + (before - after) / (2 * (before - 2 * top + after))))
    return None
