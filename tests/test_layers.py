"""Imports run one way."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import genecurve
from genecurve.models import MODELS, parts

ROOT = Path(genecurve.__file__).parent
# Each may import only from itself and from the lines above it.
LAYERS = [
    "_native aliases atomic memory messages status versions",
    "families",
    "data simulate",
    "design",
    "stats",
    "quality",
    "engines report saving",
    "fits",
    "models",
    "pl",
    "cli",
    "__main__",
]


def module_name(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


def imports():
    """Each module's imports from the package, also those inside functions."""
    paths = {module_name(path): path for path in ROOT.rglob("*.py")}
    found = {name: set() for name in paths if name != "genecurve"}
    for name, targets in found.items():
        for node in ast.walk(ast.parse(paths[name].read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                package = module_name(paths[name].with_name("__init__.py"))
                source = resolve_name("." * node.level + (node.module or ""), package)
                members = (f"{source}.{each.name}" for each in node.names)
                targets |= {member if member in paths else source for member in members}
        targets.discard(name)  # A package that imports a stub of its own.
    return found


def test_no_module_imports_from_a_later_layer():
    rank = {f"genecurve.{name}": i for i, line in enumerate(LAYERS) for name in line.split()}
    rank["genecurve"] = rank["genecurve.pl"]  # It gathers the public names.

    rank["the list of models"] = -1

    def layer(module):
        if module == "genecurve.models":
            return "the list of models"
        if module.startswith("genecurve.models.") and module.endswith(".command"):
            return "genecurve.cli"
        return ".".join(module.split(".")[:2])

    upward = [
        (module, target)
        for module, targets in imports().items()
        for target in targets
        if layer(target) != layer(module) and rank[layer(target)] >= rank[layer(module)]
    ]
    assert upward == []


def test_no_modules_import_each_other():
    graph = imports()
    assert set(TopologicalSorter(graph).static_order()) >= set(graph)


def test_the_report_the_commands_and_the_plots_of_curves_know_no_model():
    plots = (
        "pl.canvas",
        "pl.curves",
        "pl.diagnostics",
        "pl.heat",
        "pl.overview",
        "pl.quality",
        "pl.style",
    )
    generic = tuple(f"genecurve.{name}" for name in ("report", "cli", *plots))
    knowing = [
        (module, target)
        for module, targets in imports().items()
        for target in targets
        if module.startswith(generic) and target.startswith("genecurve.models.")
    ]
    assert knowing == []


def test_every_folder_of_models_is_listed_and_has_a_view():
    folders = {path.parent.name for path in ROOT.glob("models/*/__init__.py")}
    assert folders == set(MODELS) == set(parts("view"))


def test_plots_and_reports_ask_the_family_and_do_not_compare_its_name():
    patterns = "pl/*.py", "report/*.py", "fits/*.py", "models/*/view.py", "models/*/fit.py"
    for path in (path for pattern in patterns for path in ROOT.glob(pattern)):
        assert not re.search(r'family [=!]= "', path.read_text()), path
