"""Imports go one way: down the layers, and never in a circle among modules."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sipreg

LAYERS = [
    ["arrays", "errors", "files", "progress"],
    ["linalg", "shelf"],
    ["data"],
    ["covariances", "distributions", "encoding"],
    ["solvers"],
    ["inference"],
    ["selection"],
    ["estimators"],
    ["optimise"],
    ["__init__"],
    ["optuna", "tables"],
    ["maps"],
    ["plots"],
    ["cli"],
    ["__main__"],
]
"""From the bottom up. Packages in one layer know nothing of each other."""

HEIGHTS = {package: height for height, layer in enumerate(LAYERS) for package in layer}
ROOT = Path(sipreg.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imports(tree, package):
    """The modules of sipreg that are imported anywhere in `tree`, in any form."""
    names = []
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom():
                base = resolve_name("." * node.level + (node.module or ""), package)
                members = (f"{base}.{alias.name}" for alias in node.names)
                names += [member if member in MODULES else base for member in members]
            case ast.Call(args=[ast.Constant(str(name)), *_]) if "import" in ast.unparse(node.func):
                names.append(resolve_name(name, package))
    return set(names) & MODULES.keys()


def package_of(module):
    return f"{module}.__init__".split(".")[1]


def import_graph(*, with_types):
    graph = {}
    for module, path in MODULES.items():
        tree = ast.parse(path.read_text("utf-8"))
        if not with_types:
            tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING")]
        graph[module] = imports(tree, ".".join(path.parent.relative_to(ROOT.parent).parts))
    return graph


def test_imports_go_down():
    upward = [
        (module, other)
        for module, others in import_graph(with_types=True).items()
        for other in others
        if package_of(other) != package_of(module)
        and HEIGHTS[package_of(other)] >= HEIGHTS[package_of(module)]
    ]
    assert not upward


def test_no_modules_import_each_other():
    TopologicalSorter(import_graph(with_types=False)).prepare()


@pytest.mark.parametrize(
    "source",
    [
        "import sipreg.cli",
        "import os, sipreg.cli as tool",
        "from sipreg import cli",
        "from sipreg.cli import *",
        "from .. import cli",
        "from ..cli import main",
        "def late():\n    from sipreg.cli import main",
        "importlib.import_module('sipreg.cli')",
        "__import__('sipreg.cli')",
    ],
)
def test_every_form_of_import_is_seen(source):
    assert imports(ast.parse(source), "sipreg.data") == {"sipreg.cli"}
