"""The stubs of the compiled modules say what those hold."""

import ast
import re
from pathlib import Path

import pytest
from genecurve import _native
from genecurve._native import _cpu, _text, core


def declared(body):
    kinds = ast.FunctionDef | ast.ClassDef
    return {node.name: node for node in body if isinstance(node, kinds)}


def parameters(node):
    """pybind11 numbers those that have no name."""
    by_position = [each.arg for each in node.args.posonlyargs if each.arg != "self"]
    named = [each.arg for each in node.args.args + node.args.kwonlyargs if each.arg != "self"]
    return [f"arg{i}" for i in range(len(by_position))] + named


@pytest.mark.parametrize(("stub", "module"), [("_core", core), ("_text", _text), ("_cpu", _cpu)])
def test_a_stub_has_its_modules_names_and_parameters(stub, module):
    text = Path(_native.__file__).with_name(f"{stub}.pyi").read_text("utf-8")
    nodes = declared(ast.parse(text).body)
    assert set(nodes) == {name for name in vars(module) if not name.startswith("_")}
    for name, node in nodes.items():
        own = getattr(module, name)
        methods = [(getattr(own, key), each) for key, each in declared(node.body).items()]
        for function, each in [(own, node)] if isinstance(node, ast.FunctionDef) else methods:
            assert re.findall(r"\b(?!self)(\w+): ", function.__doc__) == parameters(each), name
