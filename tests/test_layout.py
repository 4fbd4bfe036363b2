"""Imports point down the layers."""

import ast
from pathlib import Path

import seedwise

LAYERS = [
    "core",
    "nets",
    "io",
    "spectra",
    "criteria",
    "measure",
    "learners",
    "training",
    "ship",
    "torch",
    "landscape",
    "experiments",
    "reporting",
    "cli",
]
LATE_IMPORTS_UPWARD = {("core/pool.py", "io"), ("core/results.py", "reporting")}


def test_imports_point_down():
    root, upward = Path(seedwise.__file__).parent, set()
    for path in root.glob("*/**/*.py"):
        file = path.relative_to(root)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("seedwise."):
                layer = node.module.split(".")[1]
                if LAYERS.index(layer) > LAYERS.index(file.parts[0]):
                    upward.add((file.as_posix(), layer))
    assert upward == LATE_IMPORTS_UPWARD


def test_every_public_name_resolves_to_more_than_a_subpackage():
    assert all(callable(getattr(seedwise, name)) for name in seedwise.__all__)
