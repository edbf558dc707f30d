"""The optimiser that is asked for points and told their results."""

from collections.abc import Mapping, Sequence
from copy import copy
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds

from sipreg.arrays import Array
from sipreg.estimators import Prediction, SIPRegressor
from sipreg.optimise import inputs, state
from sipreg.optimise.dimensions import Real
from sipreg.optimise.history import History, Memory
from sipreg.optimise.space import Point, Space
from sipreg.optimise.strategy import propose

_SAME_POINT = 0.02  # In codes. A result this near a pending point answers it, since people round.


class SpaceExhausted(RuntimeError):
    """Every allowed point has been tried or is pending."""


class Result(NamedTuple):
    point: Any
    value: float
    """NaN if the evaluation failed."""
    constraints: tuple[float, ...] = ()

    @property
    def feasible(self) -> bool:
        return not np.isnan(self.value) and all(value <= 0 for value in self.constraints)


class Optimizer:
    """Suggests the points at which to evaluate a costly objective.

    Parameters
    ----------
    space : a dictionary of parameters, or a list of them
        Each is `Real`, `Integer` or `Categorical`, a pair (low, high), or a list of other choices. Points are
        dictionaries for a dictionary, and arrays for a list.
    maximize : whether larger values are better.
    noisy : whether a point may be tried again, and `best` is judged by the model and not by one lucky value.
        Noise is modelled in either case.
    fixed : parameters to hold at given values. Earlier results at other values still inform the model.
    constraints : known linear ones, each (weights by name, lower, upper) or SciPy's `LinearConstraint`.
    candidates : the only points to choose among, as a list or a data frame. `space` may then be left out.
    seed : makes the suggestions repeatable.
    """

    def __init__(
        self,
        space: Mapping[str, Any] | Sequence[Any] | Bounds | None = None,
        *,
        maximize: bool = False,
        noisy: bool = False,
        fixed: Mapping[Any, Any] | None = None,
        constraints: Any = (),
        candidates: Any = None,
        seed: int | None = None,
    ) -> None:
        if space is None:
            space = inputs.spanned_by(candidates)
        dimensions = inputs.as_dimensions(space)
        self._named, self._names = isinstance(space, Mapping), list(dimensions)
        self.space = Space(
            dimensions,
            {inputs.as_name(self._names, key): value for key, value in (fixed or {}).items()},
            list(inputs.as_linear(self._names, constraints)),
            None if candidates is None else self._points(candidates),
        )
        self.maximize, self.noisy = maximize, noisy
        self._seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        self._results: list[Result] = []
        self._codes: Array = np.empty((0, self.space.width))
        self._pending: list[Point] = []
        self._memory = Memory()
        self._model: SIPRegressor | None = None  # Of the results so far, once it is needed.

    @property
    def results(self) -> list[Result]:
        """All that has been told, in order."""
        return [result._replace(point=self._outward(result.point)) for result in self._results]

    @property
    def pending(self) -> list[Any]:
        """The points that were asked for and have no result yet."""
        return [self._outward(point) for point in self._pending]

    @property
    def best(self) -> Result | None:
        """The best feasible result within the space, if there is one."""
        feasible = np.array([result.feasible for result in self._results], bool)
        rows = np.flatnonzero(feasible & self.space.holds(self._codes))
        if not len(rows):
            return None
        values = self.model().predict(self._codes[rows]) if self.noisy else self._values()[rows]
        result = self._results[rows[values.argmax() if self.maximize else values.argmin()]]
        return result._replace(point=self._outward(result.point))

    def ask(self, n: int | None = None) -> Any:
        """The next point, or a batch of `n`. They stay pending until they are told.

        A batch is shorter if the space runs out, and `SpaceExhausted` is raised if nothing is left.
        """
        if n is not None and n < 1:
            raise ValueError(f"Ask for at least one point, not {n}.")
        points: list[Point] = []
        while len(points) < (n or 1):
            code = propose(self.space, self._history(points), self._memory, self._seed, repeat=self.noisy)
            if code is None:
                break
            points.append(self.space.decode(code))
        if not points:
            broken = ", or breaks a constraint" if self.space.linear else ""
            raise SpaceExhausted(f"The space is used up: every point has been tried or is pending{broken}.")
        self._pending += points
        outward = [self._outward(point) for point in points]
        return outward[0] if n is None else outward if self._named else np.array(outward)

    def tell(self, points: Any, values: Any, constraints: Any = None) -> None:
        """Record one point's value, or several points' values. The points need not have been asked for.

        None, NaN or infinity marks a failed evaluation. `constraints` are each point's measured constraint
        values, which are met at 0 or below.
        """
        single = np.ndim(values) == 0
        points = self._points([points] if single else points)
        values = np.atleast_1d(np.asarray(values, float))
        if values.shape != (len(points),):
            raise ValueError(f"There are {len(points)} points, but values of shape {values.shape}.")
        values = np.where(np.isfinite(values), values, np.nan)
        measured = (
            np.empty((len(points), 0))
            if constraints is None
            else np.asarray(constraints, float).reshape(len(points), -1)
        )
        worked = (result for result in self._results if not np.isnan(result.value))
        if (earlier := next(worked, None)) and not np.isnan(values).all():
            expected, given = len(earlier.constraints), measured.shape[1]
            if given != expected:
                raise ValueError(
                    f"Earlier results have {expected} constraint value(s), but these have {given}."
                )
        codes = self.space.encode(points)

        self._codes, self._model = np.vstack([self._codes, codes]), None
        self._results += [
            Result(*row) for row in zip(points, values.tolist(), map(tuple, measured.tolist()), strict=True)
        ]
        for code in codes if self._pending else ():
            self._withdraw(code)

    def add_pending(self, points: Any) -> None:
        """Say that these points are being evaluated, though they were not asked for."""
        points = self._points(points)
        self.space.encode(points)
        self._pending += points

    def cancel(self, points: Any) -> None:
        """Say that these pending points will not be evaluated."""
        for code in self.encode(points):
            self._withdraw(code)

    def encode(self, points: Any) -> Array:
        """The points as rows of numbers from 0 to 1, with a column for each choice of a category."""
        return self.space.encode(self._points(points))

    def model(self) -> SIPRegressor:
        """A regression of the values on the points' codes, which `encode` gives."""
        if self._model is None:
            values = self._values()
            if not (worked := np.isfinite(values)).any():
                raise ValueError("There are no results to predict from yet.")
            self._model = SIPRegressor().fit(self._codes[worked], values[worked])
        return copy(self._model)  # The caller may fit it again.

    def predict(self, points: Any) -> Prediction:
        """The distribution of the value that an evaluation at each point would give."""
        return self.model().predictive(self.encode(points))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the whole state as JSON. `Optimizer.load` then makes the same suggestions."""
        own = {name: getattr(self, f"_{name}") for name in ("named", "seed", "results", "pending")}
        state.write(path, self.space, self._memory, own | {"maximize": self.maximize, "noisy": self.noisy})

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Optimizer":
        def restore(space: Space, memory: Memory, own: dict[str, Any]) -> Optimizer:
            optimizer = cls(space.dimensions, maximize=own["maximize"], noisy=own["noisy"])
            optimizer.space, optimizer._memory = space, memory
            optimizer._named, optimizer._seed, optimizer._pending = own["named"], own["seed"], own["pending"]
            optimizer._results = [
                Result(point, value, tuple(limits)) for point, value, limits in own["results"]
            ]
            optimizer._codes = space.encode([result.point for result in optimizer._results])
            return optimizer

        return state.read(path, restore)

    def _values(self) -> Array:
        return np.array([result.value for result in self._results])

    def _history(self, also_pending: list[Point]) -> History:
        losses = -self._values() if self.maximize else self._values()
        width = max((len(result.constraints) for result in self._results), default=0)
        constraints = np.full((len(losses), width), np.nan)
        for row, result in zip(constraints, self._results, strict=True) if width else ():
            row[: len(result.constraints)] = result.constraints
        return History(self._codes, losses, constraints, self.space.encode(self._pending + also_pending))

    def _withdraw(self, code: Array) -> None:
        gaps = np.abs(self.space.encode(self._pending) - code)
        gaps = np.where(self.space.stepless | (gaps < 1e-9), gaps, np.inf).max(axis=1)
        if gaps.min(initial=np.inf) < _SAME_POINT:
            del self._pending[int(gaps.argmin())]

    def _points(self, table: Any) -> list[Point]:
        return inputs.as_points(self._names, table)

    def _outward(self, point: Point) -> Any:
        if self._named:
            return dict(point)
        numeric = all(isinstance(dimension, Real) for dimension in self.space.dimensions.values())
        return np.array([point[name] for name in self._names], float if numeric else object)
