"""The `sipreg` command."""

from sipreg.cli.entry import main

__all__ = ["main"]
