"""The file that holds an optimiser's state: one JSON object, laid out in docs/model-file.md."""

import json
from collections.abc import Callable
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from sipreg.files import replacing
from sipreg.optimise.dimensions import Categorical, Integer, Real
from sipreg.optimise.history import Memory
from sipreg.optimise.space import Linear, Space

FORMAT = "sipreg optimizer"
VERSION = 1
_KINDS = {kind.__name__: kind for kind in (Real, Integer, Categorical)}

Restored = TypeVar("Restored")


def write(path: str | PathLike[str], space: Space, memory: Memory, others: dict[str, Any]) -> None:
    for name, dimension in space.dimensions.items():
        choices = dimension.choices if isinstance(dimension, Categorical) else ()
        if not all(isinstance(choice, str | int | float | np.generic | None) for choice in choices):
            raise ValueError(f"Cannot save '{name}': choices must be text, numbers, booleans or None.")
    state = {
        "format": FORMAT,
        "version": VERSION,
        "dimensions": {name: [type(part).__name__, asdict(part)] for name, part in space.dimensions.items()},
        "fixed": space.fixed,
        "linear": [[constraint.weights, constraint.lower, constraint.upper] for constraint in space.linear],
        "candidates": space.candidates,
        "memory": asdict(memory),
    }
    text = json.dumps(state | others, default=_plain)
    with replacing(Path(path)) as file:
        file.write(text.encode())


def _plain(value: Any) -> Any:
    """A point may carry a table's other columns, such as a date, and those become text."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def read(path: str | PathLike[str], restore: Callable[[Space, Memory, dict[str, Any]], Restored]) -> Restored:
    """`restore` is given what `write` was."""
    content = Path(path).read_bytes()
    try:
        state = json.loads(content)
        version = {FORMAT: state["version"]}[state["format"]]
        if version <= VERSION:
            dimensions = {
                name: _KINDS[kind](**fields) for name, (kind, fields) in state["dimensions"].items()
            }
            linear = [Linear(*row) for row in state["linear"]]
            space = Space(dimensions, state["fixed"], linear, state["candidates"])
            memory = Memory(**state["memory"])
            for values in memory.hyperparameters.values():
                values.update({name: np.array(value) for name, value in values.items()})
            return restore(space, memory, state)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a sipreg optimizer file, or it is damaged or cut short.") from error
    raise ValueError(
        f"{path} has format version {version}, newer than this sipreg reads ({VERSION}). Upgrade sipreg."
    )
