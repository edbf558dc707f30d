"""Kinds of option that several commands share."""

import codecs
import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import click


class WordOrNumber(click.ParamType):  # type: ignore[type-arg]
    """A finite number, or one of some words."""

    name = "number"

    def __init__(self, *words: str) -> None:
        self.words = words

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return "|".join([*self.words, "NUMBER"])

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str | float:
        if value in self.words:
            return value
        number = finite_number(value)
        if number is None:
            self.fail(f"'{value}' is not {' or '.join([*map(repr, self.words), 'a number'])}.", param, ctx)
        return number


def finite_number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _encoding_name(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    try:
        return name and codecs.lookup(name).name.removesuffix("-sig")
    except LookupError:
        raise click.BadParameter(f"'{name}' is not a text encoding.") from None


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options on how to read a table. The command receives them together as `reading`."""

    @click.option("--sheet", metavar="NAME", help="A workbook's sheet.")
    @click.option(
        "--header-line",
        type=click.IntRange(min=0),
        metavar="N",
        help="The line with the column names, or 0 if there is none.",
    )
    @click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark.")
    @click.option("--day-first/--month-first", default=None, help="How to read a date like 01/02/2024.")
    @click.option(
        "--encoding",
        metavar="NAME",
        callback=_encoding_name,
        help="Of text that is not Unicode or Windows-1252.",
    )
    @wraps(command)
    def with_reading(
        sheet: str | None,
        header_line: int | None,
        decimal: str | None,
        day_first: bool | None,
        encoding: str | None,
        **others: Any,
    ) -> None:
        from sipreg.tables import ReadOptions

        mark = decimal and {"point": ".", "comma": ","}[decimal]
        command(reading=ReadOptions(sheet, header_line, encoding, mark, day_first), **others)

    return with_reading
