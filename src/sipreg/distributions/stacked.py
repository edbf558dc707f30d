"""The distributions of several targets, side by side."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sipreg.arrays import Array
from sipreg.distributions.distribution import Distribution, generator


class Stacked:
    """Has the members of `targets`, which are independent, with a last axis for the target."""

    def __init__(self, targets: Sequence[Distribution]) -> None:
        self.targets = targets

    def __len__(self) -> int:
        return len(self.targets[0])

    def __repr__(self) -> str:
        return f"<{len(self.targets)} targets, each a {self.targets[0]!r}>"

    def __getattr__(self, name: str) -> Any:
        if name == "targets" or name.startswith("_"):
            raise AttributeError(name)
        members = [getattr(target, name) for target in self.targets]
        return (
            (lambda *given, **named: _each(members, *given, **named))
            if callable(members[0])
            else stack(members)
        )

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        return stack([target.interval(level) for target in self.targets])

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """(M, targets, n_samples) joint draws."""
        random = generator(random_state)
        return np.stack([target.sample(n_samples, random) for target in self.targets], axis=1)  # type: ignore[attr-defined]


def stack(results: Sequence[Any]) -> Any:
    """One result from one for each target. What is neither numbers nor a distribution becomes a list."""
    first = results[0]
    if isinstance(first, Distribution):
        return Stacked(results)
    if type(first) is tuple:
        return tuple(stack(parts) for parts in zip(*results, strict=True))
    return np.stack(results, axis=-1) if isinstance(first, np.ndarray | float) else list(results)


def _each(methods: Sequence[Callable[[Array], Array]], *given: ArrayLike, **named: ArrayLike) -> Array:
    """Their one argument is a number, or has a last axis for the target."""
    [argument] = (np.asarray(each, float) for each in (*given, *named.values()))
    if argument.shape[-1:] not in ((), (1,), (len(methods),)):
        raise ValueError(f"Give one number, or an array whose last axis counts the {len(methods)} targets.")
    arguments = np.broadcast_to(argument, (*argument.shape[:-1], len(methods)))
    return stack([method(arguments[..., index]) for index, method in enumerate(methods)])
