"""Imports point one way and form no cycle. Those inside functions or for type checking count too."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

LAYERS = [
    "__main__",
    "cli",
    "jobs transforms",
    "__init__",
    "api",
    "training maps datasets",
    "spatial temporal pictures",
    "field filters",
    "formats metrics models",
    "packing",
    "runtime windows",
    "events checks",
    "sides",
    "errors choices layouts version",
]
"""Each part of the package may import from itself and from the lines below its own."""

SCRIPTS = {"evsr.training.samples"}
"""Run with `python -m` and imported by no module, so they stand beside `__main__`."""


def name_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imported_by(source, modules):
    """The modules among `modules` that this source names. `from a import b` names a.b if that is one."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            for alias in node.names:
                found.add(whole if (whole := f"{node.module}.{alias.name}") in modules else node.module)
    return found & set(modules)


@cache
def graph():
    paths = {name_of(path): path for path in (ROOT / "evsr").rglob("*.py")}
    return {name: imported_by(path.read_text("utf-8"), paths) - {name} for name, path in paths.items()}


def part_of(module):
    return "__main__" if module in SCRIPTS else (module + ".__init__").split(".")[1]


def within(module, package):
    return (module + ".").startswith(package + ".")


def reached_from(package):
    reached = {module for module in graph() if within(module, package)}
    assert reached, f"{package} is gone"
    while more := set().union(*(graph()[module] for module in reached)) - reached:
        reached |= more
    return reached


def test_late_and_type_checking_imports_are_seen():
    source = "import a.b\nif TYPE_CHECKING:\n    from a import c\ndef f():\n    from a.d import e"
    assert imported_by(source, {"a", "a.b", "a.c", "a.d"}) == {"a.b", "a.c", "a.d"}


def test_imports_form_no_cycle():
    TopologicalSorter(graph()).prepare()


def test_imports_point_down_the_layers():
    depth = {part: index for index, layer in enumerate(LAYERS) for part in layer.split()}
    assert {part_of(module) for module in graph()} == set(depth), "LAYERS must list each part of the package"
    upward = [
        f"{module} imports {other}"
        for module, others in graph().items()
        for other in others
        if part_of(other) != part_of(module) and depth[part_of(other)] <= depth[part_of(module)]
    ]
    assert not upward


@pytest.mark.parametrize(
    ("package", "stranger"),
    [
        ("evsr.spatial", "evsr.formats"),
        ("evsr.temporal", "evsr.formats"),
        ("evsr.filters", "evsr.formats"),
        ("evsr.spatial.li2019", "evsr.spatial.learned"),
        ("evsr.temporal.xiang2022", "evsr.temporal.learned"),
        ("evsr.temporal.flow", "evsr.temporal.learned"),
        ("evsr.temporal.flow", "evsr.temporal.xiang2022"),
    ],
)
def test_methods_need_no_format_and_papers_no_other_method(package, stranger):
    assert not [module for module in reached_from(package) if within(module, stranger)]


def test_only_the_command_line_imports_click():
    users = [
        path for path in (ROOT / "evsr").rglob("*.py") if imported_by(path.read_text("utf-8"), {"click"})
    ]
    assert {part_of(name_of(path)) for path in users} == {"cli"}
