"""`make docs` runs the manual's examples. These check what it only mentions."""

import ast
import inspect
import re
from pathlib import Path

import genecurve as gc
import pytest

ROOT = Path(__file__).parents[1]
FITS = [value for name in gc.__all__ if inspect.isclass(value := getattr(gc, name))]


def test_the_api_page_has_every_public_name():
    listed = re.findall(r":: (?:genecurve\.)?(\w+)", (ROOT / "docs/api.md").read_text("utf-8"))
    assert set(gc.__all__) <= set(listed)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_calls_in_the_text_exist_with_their_options(page):
    for text in re.findall(r"`(?:\w+ = )?((?:gc|fit)\.[\w.]+\([^`]*\))`", page.read_text("utf-8")):
        call = ast.parse(re.sub(r"=(?=[,)])", "=0", text), mode="eval").body
        while isinstance(call.func.value, ast.Call):
            call = call.func.value
        owner, *path = ast.unparse(call.func).split(".")
        owners = FITS if owner == "fit" else [getattr(gc, path[0]) if path[1:] else gc]
        found = [getattr(each, path[-1]) for each in owners if hasattr(each, path[-1])]
        options = {keyword.arg for keyword in call.keywords}
        assert any(options <= set(inspect.signature(each).parameters) for each in found), text
