"""Print text that may come from a user's file without letting it control the terminal."""

import re
from collections.abc import Iterable
from itertools import islice

import click

# Control characters other than the line break, and those that reverse the direction of text.
_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with its control characters spelled out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def show(text: str) -> None:
    """Print a result."""
    click.echo(printable(text))


def tell(message: str) -> None:
    """Print a remark or an error on one line of standard error."""
    click.echo(printable(message.replace("\n", " ")), err=True)


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few, with an ellipsis for any more."""
    first = [*map(str, islice(items, most + 1))]
    return ", ".join(first[:most] + ["..."] * (len(first) > most))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
