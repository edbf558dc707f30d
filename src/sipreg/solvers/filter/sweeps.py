"""The filter's passes over sorted points.

x, y, weights  (N,)   points, values, and 1/S
precisions     (R,)   1/λ
stops          (2, stops, R, FIELDS)  the states after every `stride` points from the left, and from the right
"""

import numpy as np

from sipreg.arrays import Array, Indices
from sipreg.solvers.filter.steps import FIELDS, FINITE_MATH, Shape, State, absorb, cross, load, save
from sipreg.solvers.threads import compiler

LANES = 8
"""Ratios that one pass carries, as wide as the processor's vectors."""
EXACT = 1e60
"""The weight of an exact value."""

_RESCALE = 1e120  # A running product stands in for a sum of logarithms.
_compiled = compiler(fastmath=FINITE_MATH)


@_compiled
def sweep(
    x: Array,
    y: Array,
    weights: Array,
    precisions: Array,
    backward: bool,
    stride: int,
    stops: Array,
    shape: Shape,
) -> Array:
    """One pass at LANES ratios, which fills `stops`. Gives L less the noise's log determinant, and q."""
    store = np.zeros((FIELDS + 4) * LANES)
    product, rescaled, squares, precision = (
        FIELDS * LANES,
        (FIELDS + 1) * LANES,
        (FIELDS + 2) * LANES,
        (FIELDS + 3) * LANES,
    )
    store[product:rescaled] = 1.0
    for lane in range(LANES):
        store[precision + lane] = precisions[min(lane, len(precisions) - 1)]
    # A constant count would be unrolled, not vectorised.
    lanes, previous = (min(LANES, len(store)), x[-1] if backward else x[0])
    for start in range(0, len(x), stride):
        for count in range(start, min(start + stride, len(x))):
            index = len(x) - 1 - count if backward else count
            gap, value, weight, previous = abs(x[index] - previous), y[index], weights[index], x[index]
            for lane in range(lanes):
                state, factor = cross(load(store, lane, LANES, shape), gap, shape)
                state, square = absorb(
                    state, (1.0, 0.0, 0.0, value, min(weight * store[precision + lane], EXACT)), shape
                )
                save(state, store, lane, LANES, shape)
                factor *= store[product + lane]
                store[product + lane] = factor * (1 / _RESCALE if factor > _RESCALE else 1.0)
                store[rescaled + lane] += 1.0 if factor > _RESCALE else 0.0
                store[squares + lane] += square
        if start // stride + 1 < len(stops):
            for lane in range(len(precisions)):
                for field in range(FIELDS):
                    stops[start // stride + 1, lane, field] = store[field * LANES + lane]

    terms = np.empty((2, len(precisions)))
    for lane in range(len(precisions)):
        state = load(store, lane, LANES, shape)
        terms[0, lane] = np.log(store[product + lane]) + store[rescaled + lane] * np.log(_RESCALE)
        for row in range(len(shape)):
            terms[0, lane] += np.log(state[row][4])
        terms[1, lane] = store[squares + lane]
    return terms


@_compiled
def _advance(
    state: State,
    place: float,
    x: Array,
    y: Array,
    weights: Array,
    precision: float,
    indices: tuple[int, int, int],
    goal: float,
    shape: Shape,
) -> State:
    """From `place` through the points of a range to `goal`."""
    for index in range(*indices):
        state, _ = cross(state, abs(x[index] - place), shape)
        state, _ = absorb(state, (1.0, 0.0, 0.0, y[index], min(weights[index] * precision, EXACT)), shape)
        place = x[index]
    return cross(state, abs(goal - place), shape)[0]


@_compiled
def _join(left: State, right: State, means: Array, roots: Array, shape: Shape) -> None:
    """Fill the mean, and U⁻¹W^(−½), of the state given both sides. The right one has odd derivatives flipped."""
    for row in range(len(shape)):
        u0, u1, u2, z, weight = right[row]
        left, _ = absorb(left, (u0, -u1, u2, z, weight), shape)
    (_, u01, u02, _, _), (_, _, u12, _, _), _ = left
    inverse = (1.0, -u01, u01 * u12 - u02), (0.0, 1.0, -u12), (0.0, 0.0, 1.0)
    for row in range(len(shape)):
        means[row] = 0.0
        for column in range(len(shape)):
            means[row] += inverse[row][column] * left[column][3]
            roots[row, column] = inverse[row][column] / np.sqrt(left[column][4])


@_compiled
def smooth(
    x: Array,
    y: Array,
    weights: Array,
    precisions: Array,
    stride: int,
    stops: Array,
    queries: Array,
    ends: Indices,
    chained: bool,
    means: Array,
    roots: Array,
    shape: Shape,
) -> None:
    """Fill the state's means (M, R, s) and covariance roots (M, R, s, s). `ends` counts the points up to each query.

    If `chained`, queries ascend, y is 0, and lane j gives each state on the condition that the one before is
    exactly the j-th unit vector.
    """
    size = len(x)
    for query in range(len(queries)):
        goal, end = queries[query], ends[query]
        for lane in range(means.shape[1]):
            node = 0 if chained else lane
            start = end // stride * stride
            left, place = (
                load(stops[0, end // stride, node], 0, 1, shape),
                x[start - 1] if start else min(goal, x[0]),
            )
            if chained and query:
                left = (
                    (1.0, 0.0, 0.0, 1.0 * (lane == 0), EXACT),
                    (0.0, 1.0, 0.0, 1.0 * (lane == 1), EXACT),
                    (0.0, 0.0, 1.0, 1.0 * (lane == 2), EXACT),
                )
                start, place = ends[query - 1], queries[query - 1]
            left = _advance(left, place, x, y, weights, precisions[node], (start, end, 1), goal, shape)

            taken = (size - end) // stride * stride
            right, place = (
                load(stops[1, taken // stride, node], 0, 1, shape),
                x[size - taken] if taken else max(goal, x[-1]),
            )
            right = _advance(
                right, place, x, y, weights, precisions[node], (size - taken - 1, end - 1, -1), goal, shape
            )
            _join(left, right, means[query, lane], roots[query, lane], shape)


@_compiled
def run_chain(transitions: Array, inputs: Array) -> None:
    """inputs[i] += transitions[i] @ inputs[i − 1], in order, for (M, s, s) and (M, s, columns)."""
    for index in range(1, len(inputs)):
        for row in range(inputs.shape[1]):
            for inner in range(inputs.shape[1]):
                for column in range(inputs.shape[2]):
                    inputs[index, row, column] += (
                        transitions[index, row, inner] * inputs[index - 1, inner, column]
                    )
