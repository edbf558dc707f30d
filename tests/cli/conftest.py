import csv
import io
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

from sipreg import SIPRegressor
from sipreg.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.reader(io.StringIO(self.out)))

    @property
    def frame(self):
        return pl.read_csv(self.out.encode())


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def attempt(capsys):
    def attempt(command, *more):
        return Result(main([*command.split(), *more]), *capsys.readouterr())

    return attempt


@pytest.fixture
def run(attempt):
    def run(*command):
        result = attempt(*command)
        assert result.code == 0, result.err
        return result

    return run


@pytest.fixture
def refusal(attempt):
    """The one line with which a command fails."""

    def refusal(*command):
        result = attempt(*command)
        assert result.code != 0
        assert result.out == ""
        (line,) = result.err.splitlines()
        assert line.startswith("Error: ")
        return line

    return refusal


@pytest.fixture
def data(_in_scratch_folder):
    """The contents of data.csv."""
    random = np.random.default_rng(0)
    speed, angle = random.uniform(0, 4, (2, 30)).round(2)
    load = (np.sin(speed) + angle / 2 + random.normal(0, 0.1, 30)).round(3)
    frame = pl.DataFrame({"speed": speed, "angle": angle, "load": load})
    frame.write_csv("data.csv")
    return frame


@pytest.fixture
def model(data):
    """The library's fit to data.csv, saved as m.sipreg."""
    model = SIPRegressor().fit(data.drop("load"), data["load"])
    model.save("m.sipreg")
    return model
