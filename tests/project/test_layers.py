"""Imports point one way: the engine knows no rule, layer or plugin."""

import ast
from pathlib import Path

import pytest

import minigrad

PACKAGE = Path(minigrad.__file__).parent
BASICS = {"errors", "tree", "typing"}
MAY_IMPORT = {
    "core": BASICS,
    "registry": BASICS | {"core", "operands", "wrapper"},
    "array": BASICS | {"core", "operands", "registry", "devices"},
}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_a_layer_imports_only_those_beneath_it(layer):
    imported = {
        f"{node.module}.{alias.name}".split(".")[1]
        for path in (PACKAGE / layer).glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "minigrad"
        for alias in node.names
    }
    assert imported
    assert imported <= MAY_IMPORT[layer] | {layer}
