"""Run a command, and turn whatever stops it into one line and an exit code."""

import io
import sys
import warnings
from collections.abc import Sequence

import click

from sipreg.cli.commands import sipreg
from sipreg.cli.terminal import tell

_FAILED = 1
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Summaries hold Greek letters.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: tell(f"Warning: {message}")
            # Click itself ends quietly on a broken pipe, and turns Ctrl-C into Abort.
            return sipreg.main(arguments, prog_name="sipreg", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        tell(f"Error: {error.format_message()}")
        return error.exit_code
    except click.Abort:
        return _INTERRUPTED
    except OSError as error:
        tell(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
    except (ValueError, MemoryError) as error:
        tell(f"Error: {str(error) or 'out of memory'}")
    return _FAILED
