"""Rules for the source as a whole. ``make lint`` holds the order of the layers."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import grimp

import seedwise

ROOT = Path(seedwise.__file__).parent
SOURCES = {path: ast.parse(path.read_text(encoding="utf-8")) for path in ROOT.rglob("*.py")}


def nodes(kind):
    found = ((path, node) for path, tree in SOURCES.items() for node in ast.walk(tree))
    return [(path.relative_to(ROOT), node) for path, node in found if isinstance(node, kind)]


def test_no_files_import_each_other():
    """import-linter compares siblings, and so misses a cycle through a package's __init__.py."""
    graph = grimp.build_graph("seedwise", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == graph.modules


def test_no_two_classes_share_a_name():
    names = Counter(node.name.lstrip("_") for _, node in nodes(ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_no_subpackage_hides_a_public_function():
    assert all(callable(getattr(seedwise, name)) for name in seedwise.__all__)


def test_only_the_commands_own_code_names_a_flag():
    """Code that Python callers reach spells an option with ``display.options.option``."""
    only_commands = ("cli/", "tabular/", "display/options.py")
    named = [
        f"{path}:{node.lineno}"
        for path, node in nodes(ast.Constant)
        if isinstance(node.value, str) and re.search(r"(?<![\w-])--[a-z]", node.value)
        if not path.as_posix().startswith(only_commands)
    ]
    assert named == []
