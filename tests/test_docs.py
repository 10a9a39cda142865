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


def exists_with_its_options(call):
    owner, *path = ast.unparse(call.func).split(".")
    owners = [getattr(gc, path[0]) if path[1:] else gc] if owner == "gc" else FITS
    found = [getattr(each, path[-1]) for each in owners if hasattr(each, path[-1])]
    options = {keyword.arg for keyword in call.keywords}
    return any(options <= set(inspect.signature(each).parameters) for each in found)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name
)
def test_calls_in_the_text_exist_with_their_options(page):
    for text in re.findall(r"`(?:\w+ = )?((?:gc|fit)\.[\w.]+\([^`]*\))`", page.read_text("utf-8")):
        call = ast.parse(re.sub(r"=(?=[,)])", "=0", text), mode="eval").body
        while isinstance(call.func.value, ast.Call):
            call = call.func.value
        assert exists_with_its_options(call), text


@pytest.mark.parametrize(
    "page", sorted(ROOT.glob("docs/tutorials/*.md")), ids=lambda page: page.name
)
def test_the_tutorials_call_what_exists(page):
    """They need downloads, so no build runs them."""
    code = "".join(re.findall(r"```py\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    ours = r"(gc|gc\.pl|fit|pathways|together|by_type|monocytes)\.\w+"
    calls = [node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call)]
    calls = [call for call in calls if re.fullmatch(ours, ast.unparse(call.func))]
    assert calls
    for call in calls:
        assert exists_with_its_options(call), ast.unparse(call)
