"""Where to try a lens or a front: among many bumps and steps, those that the model so far lacks most."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from sipreg.arrays import Array
from sipreg.data import Observations
from sipreg.inference import Fit
from sipreg.linalg import matmul
from sipreg.selection.local.details import (
    CURVE_DEGREE,
    Detail,
    MovingFront,
    MovingLens,
    curve_bases,
    curve_terms,
)
from sipreg.selection.local.scores import Scores

_FEWEST_ROWS, _FEWEST_ENCLOSED = 3, 10  # On either side of a step, and of a curve.
_BUMP_ROWS = (3, 8, 24)
_QUICKER = 1.5
_ANGLES = 24
_LEVELS = np.linspace(0.03, 0.97, 24)
_NEIGHBOURS = 6
_JUMP_SHARES = (0.4, 0.55, 0.7, 0.85)  # Of the largest differences between neighbours.


def propose(fit: Fit, *, first: bool) -> list[tuple[float, Detail]]:
    """The best fronts and lenses, each with its |z|. A `first` lens may also go where the values are busiest."""
    observations, scores = fit.solver.observations, Scores(fit)
    points = observations.sites.points
    distances = cdist(points, points)
    reaches = np.sort(distances, axis=1)
    widths = reaches[:, [rows for rows in _BUMP_ROWS if rows < len(points)]].T / 2
    z = scores(np.exp(-np.minimum((distances / widths[:, :, None]) ** 2, 100) / 2).reshape(-1, len(points)))
    centre, width, score = points[z.argmax() % len(points)], float(widths.flat[z.argmax()]), float(z.max())
    if points.shape[1] > 1:
        fronts = _curves(observations, scores, reaches[:, 1])
        lenses = [MovingLens(centre, 2 * width), *([_busiest_lens(observations)] if first else [])]
    else:
        fronts = [_step(points[:, 0], scores)]
        lenses = [MovingLens(centre, 3 * width), *(_end_lenses(observations) if first else [])]
    return [*fronts, *((score, lens) for lens in lenses)]


def _busiest_lens(observations: Observations) -> MovingLens:
    points, values = observations.sites.points, observations.values
    neighbours = KDTree(points).query(points, max(len(points) // 20, _NEIGHBOURS))[1]
    changes = np.abs(values - values[neighbours[:, 1:4]].mean(axis=1))
    return MovingLens(points[neighbours[changes[neighbours].sum(axis=1).argmax()]].mean(axis=0), 0.12)


def _end_lenses(observations: Observations) -> list[MovingLens]:
    """Just beyond an end of the range near which the values change far more quickly than near the other."""
    squares = np.square(np.diff(observations.ascending[1]))
    first, _, last = (np.quantile(part, 0.75) for part in np.array_split(squares, 3))
    sides = [side for side, own, other in ((-1, first, last), (1, last, first)) if own > _QUICKER * other]
    return [MovingLens(np.array([0.52 * side]), 0.05) for side in sides]


def _step(x: Array, scores: Scores) -> tuple[float, Detail]:
    ascending = np.sort(x)
    places = ((ascending[1:] + ascending[:-1]) / 2)[_FEWEST_ROWS - 1 : 1 - _FEWEST_ROWS]
    z = scores(1.0 * (x > places[:, None]))
    gaps = np.diff(ascending)[_FEWEST_ROWS - 1 : 1 - _FEWEST_ROWS]
    return float(z.max()), MovingFront(np.array([-places[z.argmax()], 1.0]), float(gaps[z.argmax()]) / 4)


def _curves(observations: Observations, scores: Scores, gaps: Array) -> list[tuple[float, Detail]]:
    """The best line or circle, and the best curve through the places where neighbours differ most."""
    points, width = observations.sites.points, 0.7 * float(np.median(gaps))
    terms = curve_terms(points)

    def best(surfaces: Array) -> tuple[float, int]:
        levels = matmul(surfaces.reshape(-1, len(terms)), terms)
        sides = np.count_nonzero(levels > 0, axis=1)
        z = scores(ndtr(levels / width)) * (np.minimum(sides, len(points) - sides) >= _FEWEST_ENCLOSED)
        return float(z.max()), int(z.argmax())

    conics = np.array([*_lines(points), *_circles(points)])
    score, index = best(conics)
    proposals: list[tuple[float, Detail]] = [(score, MovingFront(conics[index], width))]

    bases = curve_bases()
    basis = np.vstack([10 * bases["place"], 3 * bases["bend"], bases["waves"]])
    traced = np.array([*_traced(observations, matmul(basis, terms), width)])
    score, index = best(matmul(traced, basis))
    if score > proposals[0][0]:
        free = len(basis) - len(bases["waves"])
        surface = (traced[index, :free] @ basis[:free]).reshape(conics[0].shape)
        proposals.append((score, MovingFront(surface, width, {"waves": traced[index, free:]})))
    return proposals


def _conic(constant: float, slopes: Array, bend: float = 0.0) -> Array:
    surface = np.zeros((CURVE_DEGREE + 1,) * 2)
    surface[0, 0], surface[1, 0], surface[0, 1], surface[2, 0], surface[0, 2] = constant, *slopes, bend, bend
    return surface


def _lines(points: Array) -> Iterator[Array]:
    for angle in np.arange(_ANGLES) * np.pi / _ANGLES:
        normal = np.array([np.cos(angle), np.sin(angle)])
        for level in np.quantile(points @ normal, _LEVELS):
            yield _conic(-level, normal)


def _circles(points: Array) -> Iterator[Array]:
    for centre in np.mgrid[-0.5:0.5:11j, -0.5:0.5:11j].reshape(2, -1).T:
        for radius in np.arange(0.1, 0.6, 0.05):
            yield _conic(centre @ centre - radius**2, -2 * centre, 1.0) / (2 * radius)


def _traced(observations: Observations, terms: Array, width: float) -> Iterator[Array]:
    """Ridge regressions on `terms` of the signed distance to the pairs of neighbours that differ most."""
    points, values = observations.sites.points, observations.values
    neighbours = KDTree(points).query(points, _NEIGHBOURS + 1)[1][:, 1:]
    rises = values[neighbours] - values[:, None]
    for share in _JUMP_SHARES:
        lows, columns = np.nonzero(rises >= share * np.quantile(rises.max(axis=1), 0.98))
        highs = neighbours[lows, columns]
        if not len(lows):
            yield np.zeros(len(terms))
            continue
        below, above = (KDTree(points[rows]).query(points)[0] for rows in (lows, highs))
        distances = KDTree((points[lows] + points[highs]) / 2).query(points)[0]
        weighted = terms / (width**2 + distances**2)
        gram = matmul(weighted, terms.T) + np.eye(len(terms))
        yield np.linalg.solve(gram, weighted @ (np.sign(below - above) * distances))
