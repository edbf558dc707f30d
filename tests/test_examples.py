"""The examples, and the code in the README and the docs, run as they stand."""

import re
import runpy
import shlex
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from sipreg.cli import main
from sipreg.estimators import storage

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("name", "printed", "pictures"),
    [
        ("quickstart", "Leave-one-out", 1),
        ("matern_and_splines", "2.065603 ± 0.635927", 1),
        ("paper_figures", "10", 4),
    ],
)
def test_example(name, printed, pictures, capsys, monkeypatch):
    years = np.arange(1896, 2016, 4)
    np.savetxt("pace.csv", np.column_stack([years, 4 + np.cos(years)]), delimiter=",", header="year,pace")
    monkeypatch.setattr(sys, "argv", [name, "pace.csv"])
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert printed in capsys.readouterr().out
    assert len(list(Path().glob("*.png"))) == pictures


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def write_tables():
    """The files that the pages' commands read."""
    random = np.random.default_rng(0)
    a, b, noise = random.uniform(0, 5, (3, 20))
    result = 9 + np.sin(a) + b + noise / 20
    tables = {
        "data": {"speed": a, "load": result - b},
        "new": {"speed": a},
        "sales": {"date": np.datetime64("2020-01-01") + (200 * a).astype(int), "sales": result},
        "soil": {"x": 180_000 + 100 * a, "y": 330_000 + 100 * b, "zinc": result},
        "cells": {
            "x": 180_000 + 100 * a,
            "y": 330_000 + 100 * b,
            "district": np.where(a < 2, "west", "east"),
        },
        "runs": {"temperature": 20 + 10 * noise, "acid": a, "base": b, "yield": result},
    }
    for name, columns in tables.items():
        pl.DataFrame(columns).write_csv(f"{name}.csv")


@pages_with("python")
def test_python_in_the_docs(page):
    if page.stem == "dask":
        pytest.importorskip("distributed")
    names = {}
    if page.stem == "gpu":  # It follows on from the guide.
        exec(blocks(ROOT / "docs" / "guide.md", "python")[0], names)
    for code in blocks(page, "python"):
        exec(code.replace('"cuda"', '"cpu"'), names)


@pages_with("sh")
def test_commands_in_the_docs(page, capsys):
    """Those for a cluster are left to the tests that have one."""
    write_tables()
    for line in "".join(blocks(page, "sh")).replace("cuda", "cpu").splitlines():
        if line.startswith("sipreg ") and "--scheduler" not in line:
            assert main(shlex.split(line, comments=True)[1:]) == 0, capsys.readouterr().err


def test_links_lead_to_headings():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], (
                    page.name
                )


def test_the_file_format_names_every_record_and_field():
    lines = (ROOT / "docs" / "model-file.md").read_text("utf-8").splitlines()
    for record in filter(is_dataclass, storage._RECORDS.values()):
        names = [record.__name__, *(field.name for field in fields(record))]
        assert any(all(f"`{name}`" in line for name in names) for line in lines), names
