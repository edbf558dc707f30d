"""The README's figures, from the tables of docs/benchmarks.md."""

import re
from collections.abc import Iterable

from benchmarks.measure import table

Row = dict[str, str]


def headlines(page: str) -> str:
    accuracy = {row["Suite"]: row for row in _rows(page, "Suite")}
    overall, held_out = accuracy["all"], accuracy["held out"]
    small = [row for row in _rows(page, "libKriging") if row["Rows"] == "1,000"]
    large = _rows(page, "Peer")
    single = [row for row in _rows(page, "Against") if re.match(r"One mean.* rows", row["Call"])]
    *functions, regrets = _rows(page, "Evaluations")
    suggestions = [row for row in _rows(page, "Observations") if row["Speed-up"]]

    def lower(row: Row) -> str:
        return f"{1 - float(row['`SIPRegressor`']):.0%}"

    def than(peer: str) -> str:
        return _span(_seconds(row[peer]) / _seconds(row["`SIPRegressor`"]) for row in small)

    def speed_up(rows: Iterable[Row]) -> str:
        return _span(float(row["Speed-up"].removesuffix("×")) for row in rows)

    def beside(peer: str, rows: str) -> str:
        return speed_up(
            row for row in large if (row["Peer"], row["Rows"]) == (peer, rows) and "η" not in row["Problem"]
        )

    coverage, peers_coverage = overall["Our coverage"], overall["Best peer's"]
    return table(
        ["Job", "Against", "Result"],
        [
            [
                f"Accuracy (CRPS) on {overall['Problems']} problems",
                "The best of scikit-learn, BoTorch and libKriging on each",
                f"{lower(overall)} lower; "
                f"{lower(held_out)} on the {held_out['Problems']} real tables held out from development",
            ],
            ["Coverage of the 95% band", "The same", f"{coverage}, against {peers_coverage}"],
            [
                "Fit and predict, 1,000 rows",
                "scikit-learn; libKriging",
                f"{than('scikit-learn')} and {than('libKriging')} as fast",
            ],
            ["1,000,000 rows, one feature", "celerite2", f"{beside('celerite2', '1,000,000')} as fast"],
            ["100,000 rows, two or five features", "GPBoost", f"{beside('GPBoost', '100,000')} as fast"],
            [
                "Predicting one row of an array",
                "scikit-learn",
                f"{_span((1 / float(row['Ratio']) for row in single), 1)} as fast",
            ],
            [
                f"Optimisation, on the {len(functions)} functions it was developed with",
                "Optuna's `GPSampler`",
                f"A regret {1 / float(regrets['`GPSampler`']):.0f} times smaller, "
                f"with suggestions {speed_up(suggestions)} as fast",
            ],
        ],
    )


def _rows(page: str, column: str) -> list[Row]:
    """Those of the one table that has this column."""
    tables = [
        [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()]
        for text in re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE)
    ]
    [(header, _, *rows)] = [lines for lines in tables if column in lines[0]]
    return [dict(zip(header, row, strict=True)) for row in rows]


def _seconds(cell: str) -> float:
    number, unit = cell.split()[:2]
    return float(number) * {"ms": 1e-3, "s": 1.0}[unit]


def _span(ratios: Iterable[float], digits: int = 0) -> str:
    ordered = sorted(ratios)
    return "–".join(dict.fromkeys(f"{ratio:.{digits}f}" for ratio in (ordered[0], ordered[-1]))) + "×"
