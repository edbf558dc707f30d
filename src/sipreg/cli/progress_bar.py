"""Show the library's progress reports on a terminal."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from sipreg import progress

QUIET_SECONDS = 1.0
_TICK_SECONDS = 0.25
_WITH_TOTAL = "{desc} {percentage:3.0f}% |{bar:30}| {elapsed}, {remaining} to go"
_WITHOUT_TOTAL = "{desc} ... {elapsed}"


class _Display:
    """One line for the current stage, which stays hidden while the work is short."""

    def __init__(self, quiet_seconds: float) -> None:
        self._visible_from = time.monotonic() + quiet_seconds
        self._lock = threading.Lock()
        self._bar: Any = None

    def report(self, stage: str, done: int, total: int | None) -> None:
        with self._lock:
            if self._bar is None or (self._bar.desc, self._bar.total) != (stage, total) or done < self._bar.n:
                self.close()
                self._bar = tqdm(
                    desc=stage,
                    total=total,
                    bar_format=_WITH_TOTAL if total else _WITHOUT_TOTAL,
                    delay=max(self._visible_from - time.monotonic(), 0),
                    leave=False,
                    miniters=0,
                    smoothing=0,
                )
            self._bar.update(done - self._bar.n)

    def tick_until(self, finished: threading.Event) -> None:
        """Keep the clock running between reports."""
        while not finished.wait(_TICK_SECONDS):
            with self._lock:
                if self._bar is not None:
                    self._bar.update(0)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


@contextmanager
def showing_progress(*, enabled: bool = True, at_once: bool = False) -> Iterator[None]:
    """Show the block's progress on standard error if that is a terminal, and wipe it at the end.

    `at_once` is for work known to be long: nothing can be drawn once a LAPACK call holds the interpreter.
    """
    if not (enabled and sys.stderr.isatty()):
        yield
        return
    display, finished = _Display(0 if at_once else QUIET_SECONDS), threading.Event()
    clock = threading.Thread(target=display.tick_until, args=(finished,), daemon=True)
    clock.start()
    try:
        with progress.listen(display.report):
            yield
    finally:
        finished.set()
        clock.join()
        display.close()
