"""The steps of a square-root information filter, which starts exactly diffuse and never subtracts variances.

The state is f and its derivatives, s = η + ½ numbers. It has precision UᵀWU and mean U⁻¹z, for a unit upper
triangular U and a diagonal W. A `Row` is (U's three entries, z, W), and a `State` three rows, of which only
the first s count. They are tuples, so that a loop over several λ compiles to vector instructions; `shape`
is a tuple of length s, so that s is known when compiling.
"""

from sipreg.arrays import Array
from sipreg.solvers.threads import compiler

Row = tuple[float, float, float, float, float]
State = tuple[Row, Row, Row]
Shape = tuple[int, ...]

FIELDS = 9
"""Numbers that a stored state takes. All zeros is the diffuse state."""

FINITE_MATH = {"nnan", "ninf", "nsz", "contract"}  # Lets the zeros of U drop out; sums keep their order.
_step = compiler(forceinline=True, fastmath=FINITE_MATH)


@_step
def load(store: Array, lane: int, lanes: int, shape: Shape) -> State:
    """One λ's state from (FIELDS · lanes) numbers."""
    u01 = u02 = u12 = z1 = z2 = w1 = w2 = 0.0
    if len(shape) > 1:
        u01, z1, w1 = store[2 * lanes + lane], store[3 * lanes + lane], store[4 * lanes + lane]
    if len(shape) > 2:
        u02, u12 = store[5 * lanes + lane], store[6 * lanes + lane]
        z2, w2 = store[7 * lanes + lane], store[8 * lanes + lane]
    return (1.0, u01, u02, store[lane], store[lanes + lane]), (0.0, 1.0, u12, z1, w1), (0.0, 0.0, 1.0, z2, w2)


@_step
def save(state: State, store: Array, lane: int, lanes: int, shape: Shape) -> None:
    first, second, third = state
    store[lane], store[lanes + lane] = first[3], first[4]
    if len(shape) > 1:
        store[2 * lanes + lane], store[3 * lanes + lane], store[4 * lanes + lane] = (
            first[1],
            second[3],
            second[4],
        )
    if len(shape) > 2:
        store[5 * lanes + lane], store[6 * lanes + lane] = first[2], second[2]
        store[7 * lanes + lane], store[8 * lanes + lane] = third[3], third[4]


@_step
def cross(state: State, gap: float, shape: Shape) -> tuple[State, float]:
    """Move the state across a gap. Also gives the factor by which its precision's determinant falls."""
    state = _drift(state[0], gap), _drift(state[1], gap), _drift(state[2], gap)
    if len(shape) == 1:
        return _diffuse(state, 2 * gap, (1.0, 0.0, 0.0), 0)
    if len(shape) == 2:
        state, first = _diffuse(state, gap**3, (1.0, 0.0, 0.0), 0)
        state, second = _diffuse(state, 12 * gap, (gap / 2, 1.0, 0.0), 1)
        return state, first * second
    state, first = _diffuse(state, gap**5 / 3, (1.0, 0.0, 0.0), 0)
    state, second = _diffuse(state, 20 * gap**3, (gap / 2, 1.0, 0.0), 1)
    state, third = _diffuse(state, 240 * gap, (gap**2 / 6, gap / 2, 1.0), 2)
    return state, first * second * third


@_step
def absorb(state: State, row: Row, shape: Shape) -> tuple[State, float]:
    """Take in an observation `row`. Also gives its weighted squared residual."""
    first, second, third = state
    first, row = _rotate(first, row, row[0])
    if len(shape) > 1:
        second, row = _rotate(second, (0.0, row[1], row[2], row[3], row[4]), row[1])
    if len(shape) > 2:
        third, row = _rotate(third, (0.0, 0.0, row[2], row[3], row[4]), row[2])
    first, second = (1.0, first[1], first[2], first[3], first[4]), (0.0, 1.0, second[2], second[3], second[4])
    return (first, second, (0.0, 0.0, 1.0, third[3], third[4])), row[4] * row[3] ** 2


@_step
def _drift(row: Row, gap: float) -> Row:
    return row[0], row[1] - gap * row[0], row[2] - gap * (row[1] - gap / 2 * row[0]), row[3], row[4]


@_step
def _diffuse(
    state: State, variance: float, along: tuple[float, float, float], top: int
) -> tuple[State, float]:
    """Add variance · along alongᵀ to the covariance. `along` is 0 beyond its entry `top`."""
    first, second, third = state
    carried, by_second, by_third = (0.0, 0.0, 0.0, 0.0, variance), 1.0, 1.0
    if top > 1:
        third, carried, by_third = _loosen(third, carried, along)
    if top > 0:
        second, carried, by_second = _loosen(second, carried, along)
    first, _, by_first = _loosen(first, carried, along)
    return (first, second, third), by_first * by_second * by_third


@_step
def _loosen(row: Row, carried: Row, along: tuple[float, float, float]) -> tuple[Row, Row, float]:
    """One row's part of `_diffuse`. The last entry of `carried` is the variance that is left."""
    reach = row[0] * along[0] + row[1] * along[1] + row[2] * along[2]
    factor = 1 + carried[4] * row[4] * reach**2
    shrink = 1 / factor
    gain = carried[4] * row[4] * reach * shrink
    row = _combine(1.0, row, -reach, carried, row[4] * shrink)
    return row, _combine(1.0, carried, gain, row, carried[4] * shrink), factor


@_step
def _rotate(own: Row, new: Row, pivot: float) -> tuple[Row, Row]:
    """A Givens rotation without square roots, which clears the entry `pivot` of the new row."""
    weight = own[4] + new[4] * pivot**2
    inverse = 1 / (weight if weight > 0 else 1.0)
    kept = own[4] * inverse if weight > 0 else 1.0
    return _combine(kept, own, new[4] * pivot * inverse, new, weight), _combine(
        1.0, new, -pivot, own, new[4] * kept
    )


@_step
def _combine(a: float, first: Row, b: float, second: Row, weight: float) -> Row:
    return (
        a * first[0] + b * second[0],
        a * first[1] + b * second[1],
        a * first[2] + b * second[2],
        a * first[3] + b * second[3],
        weight,
    )
