"""Progress reports from long work. The library is silent unless a caller listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int | None], None]
"""Called with a stage's name, the steps done, and the steps in all where that is known."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listen(listener: Listener) -> Iterator[None]:
    """Send the reports made inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def muted() -> AbstractContextManager[None]:
    """Drop the reports made inside the block."""
    return listen(lambda *_: None)


def report(stage: str, done: int = 0, total: int | None = None) -> None:
    """Tell the listener, if there is one, how far `stage` has come."""
    if listener := _listener.get():
        listener(stage, done, total)
