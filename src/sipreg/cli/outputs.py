"""Check where results will go before the work starts, and write them there."""

import io
import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from sipreg.cli.options import RASTERS
from sipreg.cli.terminal import printable
from sipreg.files import replacing
from sipreg.tables import name_key, write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
        if path.is_file() or not path.exists():
            _check_parent(path)


def check_new_folder(path: Path, source: Path) -> None:
    """Refuse a place for a folder of results where they would replace other files, or be read with them."""
    place = path.resolve()
    if place.is_relative_to(source.resolve()):
        raise ValueError(f"cannot write {path} within the input {source}; choose another place")
    if place.exists() and (not place.is_dir() or any(place.iterdir())):
        raise ValueError(f"{path} exists and is not an empty folder; remove it, or choose another name")
    if place == Path.cwd() or os.path.ismount(place):
        raise ValueError(f"cannot replace the folder {path}; name a new folder inside it")
    _check_parent(path)


def _check_parent(path: Path) -> None:
    folder = path.resolve().parent
    if not folder.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(folder, os.W_OK):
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


def write_picture(path: Path, figure: "Figure") -> None:
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix[1:].lower())


def write_results(
    path: Path, headers: list[str], results: list[str], blocks: Iterable[Sequence[Any]]
) -> list[str]:
    """Write blocks of columns as CSV: the input's, then the results. Returns notes on those it had to rename."""
    names, notes = output_names(headers, results)
    frames = (
        pl.DataFrame({str(index): cells for index, cells in enumerate(block)}, strict=False)
        for block in blocks
    )
    with _open_output(path) as write:
        write_csv(write, names, frames)
    return notes


def output_names(headers: list[str], results: list[str]) -> tuple[list[str], list[str]]:
    """The names of the input's columns and then the results', and notes on those that had to change."""
    renamed = _clear_of(results, headers)
    changes = [(old, new) for old, new in zip(headers, renamed, strict=True) if old != new]
    notes = [f"The input column '{old}' is called '{new}' in the output." for old, new in changes]
    return [*renamed, *results], notes


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A hidden folder that becomes `path` once the block ends without an error. It replaces only an empty one."""
    place = path.resolve()
    draft = place.with_name(f".{secrets.token_hex(8)}.part")
    draft.mkdir()
    try:
        if place.is_dir():
            shutil.copymode(place, draft)
        yield draft
        with suppress(FileNotFoundError):
            place.rmdir()
        draft.rename(place)
    finally:
        if draft.exists():  # Moved first, so that workers still running can add nothing to it.
            shutil.rmtree(draft.rename(draft.with_suffix(".failed")))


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
