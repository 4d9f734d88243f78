"""Imports point one way, and the paths that the manual has shown keep working."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = (
    ("cli",),
    ("node",),
    ("calibrator",),
    ("engine",),
    ("layout", "tracking", "bundle"),
    ("numerics",),
)
PUBLISHED = {
    "jigsaw_node": "Calibrator InputError PixelMap Subscriber",
    "jigsaw_node.scoring": "neighbours_percent ray_error_deg shape_percent",
    "jigsaw_node.simulate": "Scene lens_rays record",
    "jigsaw_node.sources": "open_recording",
    "annealing": "Measure Search anneal elastic_net grid measure score solve",
}


def statements(node):
    """The imports that can run, within functions too."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from statements(child)


@cache
def graph():
    """The modules that each of `jigsaw_node`'s imports."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "jigsaw_node").rglob("*.py")
    }
    imports = {module: set() for module in paths}
    for module, path in paths.items():
        package = ".".join(path.parent.relative_to(ROOT).parts)
        for node in statements(ast.parse(path.read_text("utf-8"))):
            for alias in node.names:
                name = alias.name
                if isinstance(node, ast.ImportFrom):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    name = f"{base}.{name}" if f"{base}.{name}" in paths else base
                imports[module].add(name)
    return imports


def reached_from(room):
    """The other rooms that this one imports, directly or not."""
    waiting = [module for module in graph() if module.split(".")[1:2] == [room]]
    assert waiting
    found = set(waiting)
    while waiting:
        fresh = (graph()[waiting.pop()] & graph().keys()) - found
        found |= fresh
        waiting += fresh
    return {module.split(".")[1] for module in found if "." in module} - {room}


@pytest.mark.parametrize("depth", range(len(LAYERS)))
def test_a_layer_imports_those_below_and_none_above_or_beside(depth):
    forbidden = {room for layer in LAYERS[: depth + 1] for room in layer}
    for room in LAYERS[depth]:
        assert not reached_from(room) & forbidden
        assert room == "numerics" or "numerics" in reached_from(room)


def test_the_model_imports_no_drawing():
    assert "drawing" not in reached_from("model")


def test_the_node_never_imports_annealing():
    assert "annealing" not in {name.split(".")[0] for names in graph().values() for name in names}


def test_there_are_no_cycles():
    assert set(TopologicalSorter(graph()).static_order()) >= graph().keys()


@pytest.mark.parametrize("module", PUBLISHED)
def test_published_names_can_be_imported(module):
    for name in PUBLISHED[module].split():
        assert callable(getattr(import_module(module), name))
