"""Runs the command line as `python -m sipreg`."""

import sys

from sipreg.cli import main

sys.exit(main())
