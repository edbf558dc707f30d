"""Check where results will go before the work starts, and write them there."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl

from sipreg.cli.options import RASTERS
from sipreg.cli.terminal import printable
from sipreg.files import replacing
from sipreg.tables import name_key, write_csv

_STANDARD_OUTPUT = Path("-")
_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zip", ".tsv", ".json", ".sipreg", *RASTERS)


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[str | None]) -> None:
    """Refuse a path that cannot be written, or that would replace an input or another output."""
    paths = [path for path in outputs if path and path != _STANDARD_OUTPUT]
    if len({path.resolve() for path in paths}) < len(paths):
        raise ValueError(f"{paths[0]} is named for two outputs")
    for path in paths:
        if path.is_file() and any(_is_same_file(path, source) for source in inputs if source):
            raise ValueError(f"{path} is an input and would be overwritten; choose another name")
        folder = path.resolve().parent
        if not (path.exists() or folder.is_dir()):
            raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
        if (path.is_file() or not path.exists()) and not os.access(folder, os.W_OK):
            raise ValueError(f"cannot write {path}: its folder is read-only")


def _is_same_file(path: Path, source: str) -> bool:
    if source != "-":
        return path.samefile(source)
    with suppress(io.UnsupportedOperation):
        return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
    return False


def check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in _PICTURES:
        raise ValueError(f"cannot draw {path}: the name must end in one of {', '.join(_PICTURES)}")


def check_csv_name(path: Path) -> None:
    if path.suffix.lower() in _NOT_CSV:
        raise ValueError(f"cannot write {path}: predictions are written as CSV, so end the name in .csv")


def is_terminal(path: Path) -> bool:
    return path == _STANDARD_OUTPUT and sys.stdout.isatty()


def write_results(
    path: Path, headers: list[str], results: list[str], blocks: Iterable[Sequence[Any]]
) -> list[str]:
    """Write blocks of columns as CSV: the input's, then the results. Returns notes on those it had to rename."""
    renamed = _clear_of(results, headers)
    frames = (
        pl.DataFrame({str(index): cells for index, cells in enumerate(block)}, strict=False)
        for block in blocks
    )
    with _open_output(path) as write:
        write_csv(write, [*renamed, *results], frames)
    changes = zip(headers, renamed, strict=True)
    return [
        f"The input column '{old}' is called '{new}' in the output." for old, new in changes if old != new
    ]


def _clear_of(reserved: list[str], headers: list[str]) -> list[str]:
    """The headers, with a prefix on those that the output's own columns would hide."""
    taken = {name_key(name) for name in (*reserved, *headers)}

    def renamed(header: str) -> str:
        return renamed(f"input_{header}") if name_key(header) in taken else header

    return [renamed(header) if name_key(header) in map(name_key, reserved) else header for header in headers]


@contextmanager
def _open_output(path: Path) -> Iterator[Callable[[bytes], object]]:
    """A function that writes to the file or, for "-", to standard output."""
    if is_terminal(path):
        yield lambda data: sys.stdout.write(printable(data.decode()))
    elif path == _STANDARD_OUTPUT:
        yield sys.stdout.buffer.write
        sys.stdout.buffer.flush()  # Here, a closed pipe or a full disk is still handled.
    else:
        with replacing(path) as stream:
            yield stream.write
