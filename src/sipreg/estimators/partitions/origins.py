"""Name a faulty row by its partition and its place there."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from sipreg.errors import RowError


@contextmanager
def naming_origins(origin: Callable[[int], Sequence[int]]) -> Iterator[None]:
    """`origin` gives a row's partition and place."""
    try:
        yield
    except RowError as error:
        places = [f"{place} of partition {index}" for index, place in map(origin, error.rows)]
        raise ValueError(error.describe(places)) from None


def naming_partition(index: int) -> AbstractContextManager[None]:
    """For rows that are all of one partition."""
    return naming_origins(lambda row: (index, row))
