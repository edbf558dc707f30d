"""The examples, and the Python in the README and the guide, run as they stand."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent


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


@pytest.mark.parametrize(
    ("page", "made"),
    [
        ("README.md", "model"),
        ("docs/guide.md", "prior"),
        ("docs/optimisation.md", "study"),
        ("docs/real-tables.md", "targets"),
        ("docs/dask.md", "coverage"),
        ("docs/maps.md", "averages"),
    ],
)
def test_python_in_the_docs(page, made):
    if "dask" in page:
        pytest.importorskip("distributed")
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(code, names)
    assert made in names
