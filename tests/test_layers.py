import ast
from pathlib import Path

import sipreg

LAYERS = [
    *(
        "arrays",
        "shelf",
        "errors",
        "files",
        "progress",
        "linalg",
        "data",
        "distributions",
        "covariances",
        "solvers",
    ),
    *(
        "encoding",
        "inference",
        "selection",
        "estimators",
        "optimise",
        "__init__",
        "optuna",
        "tables",
        "maps",
        "plots",
        "cli",
        "__main__",
    ),
]


def test_imports_go_one_way():
    root, upward = Path(sipreg.__file__).parent, []
    for path in root.rglob("*.py"):
        own = LAYERS.index(path.relative_to(root).with_suffix("").parts[0])
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "sipreg":
                names = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                upward += [
                    (path, name)
                    for name in names
                    if LAYERS.index(name if name in LAYERS else "__init__") > own
                ]
    assert not upward
