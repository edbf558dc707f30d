"""The whole search in one call, in SciPy's manner."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult
from tqdm import trange

from sipreg.optimise.optimizer import Optimizer, SpaceExhausted

_MOST_ERRORS_FROM_THE_START = 10  # More, with no success at all, means a bug and not a bad region.


def minimize(
    fun: Callable[..., Any],
    bounds: Any,
    max_evaluations: int = 60,
    *,
    args: Any = (),
    x0: Any = None,
    callback: Callable[[OptimizeResult], Any] | None = None,
    progress: bool = False,
    **options: Any,
) -> OptimizeResult:
    """Minimise a costly function within bounds.

    Parameters
    ----------
    fun : gives a value, or a pair of the value and constraint values that must be at most 0.
        An exception or NaN counts as a failed evaluation, and the search learns to avoid those.
    bounds : the space, as for `Optimizer`, which also takes the other `options`, such as `seed`.
    x0 : a point to try first.
    callback : called with the result so far after each evaluation. It stops the search by returning True.
    progress : whether to show a progress bar.

    The result has `x`, `fun`, `nfev`, `nfail`, `success`, `message`, and the `optimizer`, which can go on.
    Ctrl-C ends the search and gives the result so far.
    """
    if max_evaluations < 1:
        raise ValueError(f"max_evaluations must be at least 1, not {max_evaluations}.")
    optimizer, errors, message = Optimizer(bounds, **options), [], "All evaluations were used."
    if x0 is not None:
        if not optimizer.space.holds(optimizer.encode([x0])).all():
            raise ValueError("x0 lies outside the bounds, or breaks a constraint or a fixed value.")
        optimizer.add_pending([x0])
    try:
        with trange(max_evaluations, disable=not progress, unit="evaluation") as bar:
            for count in bar:
                point = (optimizer.pending or [optimizer.ask()])[0]
                try:
                    outcome = fun(point.copy(), *(args if isinstance(args, tuple) else (args,)))
                except Exception as error:
                    errors.append(error)
                    if len(errors) == count + 1 >= min(_MOST_ERRORS_FROM_THE_START, max_evaluations):
                        raise
                    outcome = np.nan
                paired = isinstance(outcome, tuple | list) and len(outcome) == 2
                value, constraints = outcome if paired else (outcome, None)
                optimizer.tell(point, None if value is None else np.asarray(value).item(), constraints)
                if callback or progress:
                    so_far = _result(optimizer, "The search is under way.", errors)
                    bar.set_postfix(best=so_far.fun, refresh=False)
                    if callback and callback(so_far):
                        raise StopIteration
    except SpaceExhausted as error:
        message = str(error)
    except StopIteration:
        message = "The callback stopped the search."
    except KeyboardInterrupt:
        message = "The search was interrupted."
    return _result(optimizer, message, errors)


def _result(optimizer: Optimizer, message: str, errors: list[Exception]) -> OptimizeResult:
    best, results = optimizer.best, optimizer.results
    if best is None:
        message += " No feasible point was found."
    if errors:
        message += f" {len(errors)} evaluation(s) raised an error, the last {errors[-1]!r}."
    return OptimizeResult(
        x=None if best is None else best.point,
        fun=np.nan if best is None else best.value,
        success=best is not None,
        message=message,
        nfev=len(results),
        nit=len(results),
        nfail=sum(bool(np.isnan(result.value)) for result in results),
        optimizer=optimizer,
    )
