"""Run benchmarks, print their tables, and on request put them into docs/benchmarks.md and the README."""

import argparse
import re
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.headlines import headlines

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "docs" / "benchmarks.md"
SECTION = r"(<!-- {name} -->\n).*?(<!-- end -->)"


def main() -> None:
    names = [name for name in re.findall(r"<!-- (\w+) -->", PAGE.read_text("utf-8")) if name != "end"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of public data sets")
    parser.add_argument("--write", action="store_true", help="rewrite the tables in the docs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # The peers warn about convergence.
    for name in arguments.names or names:
        table = import_module(f"benchmarks.{name}").run(arguments.data)
        print(f"## {name}\n\n{table}\n", flush=True)
        if arguments.write:
            _rewrite(PAGE, name, table)
            _rewrite(ROOT / "README.md", "headlines", headlines(PAGE.read_text("utf-8")))


def _rewrite(path: Path, name: str, table: str) -> None:
    text = re.sub(SECTION.format(name=name), rf"\1{table}\n\2", path.read_text("utf-8"), flags=re.DOTALL)
    path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
