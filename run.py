"""Install sipreg into .venv, then run the example, the tests or the linters. Needs only Python 3.11 or newer."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TASKS = {
    "example": (".", [["examples/quickstart.py"]]),
    "test": (".[test]", [["-m", "pytest", "--numprocesses=2", "--dist=loadfile"]]),
    "lint": (".[lint]", [["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy"]]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    requirement, commands = TASKS[parser.parse_args().task]
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True)
    print("Installing into .venv ...", flush=True)
    for command in [["-m", "pip", "install", "--quiet", "--editable", requirement], *commands]:
        if status := subprocess.call([PYTHON, *command], cwd=ROOT):
            sys.exit(status)


if __name__ == "__main__":
    main()
