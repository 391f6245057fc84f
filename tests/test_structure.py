"""The rules of the source's layout that import-linter cannot state."""

import ast
import graphlib
import re

import grimp
import pytest

from tests.support import ROOT

FRONT_ENDS = ["torc/cli", "torc/http", "torc/compat", "torc/plugins"]
FRONT_ENDS += ["torc/testing.py", "torc/api.py", "workers"]
OWN_PROCESS = r"os\.(environ|getenv|getcwd)|Path\.cwd|getpass\.\w+|sys\.std(in|out|err)|print"


def sources(place):
    path = ROOT / place
    files = [path] if path.is_file() else sorted(path.rglob("*.py"))
    assert files
    return {file.relative_to(ROOT).as_posix(): ast.parse(file.read_bytes()) for file in files}


def is_store(node):
    """Whether an expression is such as `store`, `client.store` or `context.store()`."""
    node = node.func if isinstance(node, ast.Call) else node
    return getattr(node, "id", getattr(node, "attr", "")).lstrip("_") in ("store", "open_store")


def uses_of_the_store(tree):
    """The lines that take an attribute of a store, or hide one under another name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and is_store(node.value):
            yield node.lineno
        elif isinstance(node, ast.Assign):
            sides = [getattr(side, "elts", [side]) for side in (node.targets[0], node.value)]
            if any(
                is_store(value) and not is_store(name) for name, value in zip(*sides, strict=False)
            ):
                yield node.lineno


@pytest.mark.parametrize(
    ("code", "is_use"),
    [
        ("client.store.jobs.get(1)", True),
        ("context.store().now()", True),
        ("number, broker = 1, self._store", True),
        ("store, number = context.store(), 1", False),
        ("get_job(client.store, 1).name", False),
    ],
)
def test_a_use_of_the_store_is_recognized(code, is_use):
    assert any(uses_of_the_store(ast.parse(code))) == is_use


@pytest.mark.parametrize("place", FRONT_ENDS)
def test_a_front_end_only_hands_the_store_to_services(place):
    trees = sources(place).items()
    assert [f"{name}:{line}" for name, tree in trees for line in uses_of_the_store(tree)] == []


def test_services_print_nothing_and_read_neither_environment_nor_working_directory():
    trees = sources("torc/services")
    found = [
        f"{name}:{node.lineno}"
        for name, tree in trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute | ast.Name)
        and re.fullmatch(OWN_PROCESS, ast.unparse(node))
    ]
    assert found == []


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and for type checkers count too. A failure names the circle."""
    graph = grimp.build_graph("torc", "torc_workers", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "torc.model.errors" in graphlib.TopologicalSorter(imports).static_order()
