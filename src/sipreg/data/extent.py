"""Whether a point lies among the data."""

import numpy as np
from scipy.linalg import svd

from sipreg.arrays import Array, Mask
from sipreg.data.ties import RESOLUTION
from sipreg.linalg import matmul


def outside(data: Array, points: Array) -> Mask:
    """Beyond the data's box, or of greater leverage than any row, as beside a band of correlated features."""
    low, high, centre = data.min(axis=0), data.max(axis=0), data.mean(axis=0)
    widths = np.where(high > low, high - low, 1.0)
    beyond = (points < low - RESOLUTION * widths) | (points > high + RESOLUTION * widths)
    _, strengths, directions = svd((data - centre) / widths, full_matrices=len(data) < data.shape[1])
    strengths = np.pad(strengths, (0, len(directions) - len(strengths))) + 10 * RESOLUTION * np.sqrt(
        len(data)
    )
    whitening = directions.T / strengths / widths[:, None]
    known, asked = (np.square(matmul(rows - centre, whitening)).sum(axis=1) for rows in (data, points))
    return beyond.any(axis=1) | (asked > known.max() * (1 + 1e-6))
