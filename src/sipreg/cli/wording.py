"""The library's messages in the command line's terms."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from sipreg.errors import RowError
from sipreg.tables import Table

_Rewording = dict[str, str]
"""Patterns and their replacements."""

_SETTINGS: _Rewording = {
    r"\bbounds='positive'": "--positive",
    r"\bperiod=\{'(.*)': \['?([^',\]]*).*\}": r"--period '\1=\2'",
    r"\bdevice='([\w:]+)'": r"--device \1",
    r"\b(noise|solver|regularity|scaling|nu|period)=(?:'(\w+)'|(\d+(?:\.\d+)?(?:e[-+]\d+)?))": r"--\1 \2\3",
}
_NAMES: _Rewording = {
    r"^(noise|regularity|nu|amplitude|period|bounds|coordinates|categorical|device) ": r"--\1 ",
    r"^length_scale ": "--length-scale ",
    r"^mean_std ": "--mean-std ",
    r"(?<!')\bsample_weight\b": "--weight",
    r"(?<!')\bnoise_std\b": "--noise-std",
    r"(?<=') of X\b": "",
}


def in_options(text: str, rewording: _Rewording = _SETTINGS) -> str:
    """The text with options in place of settings such as noise='varying'."""
    for pattern, replacement in rewording.items():
        text = re.sub(pattern, replacement, text)
    return text


@contextmanager
def reworded(table: Table | None = None) -> Iterator[None]:
    """Put the library's refusals in terms of options, and of the lines of the table whose rows it was given."""
    try:
        yield
    except ValueError as error:
        message = str(error)
        if table is not None and isinstance(error, RowError):
            lines = table.lines[error.rows].to_list()
            remark = f"(The numbers are the file's {table.row_word}s.)"
            message = f"{table.source}: {error.describe(lines)} {remark}"
        raise ValueError(in_options(message, _SETTINGS | _NAMES)) from error
