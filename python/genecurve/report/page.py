"""What every report is: a heading, notes, sections and methods, in one offline file."""

import base64
import hashlib
import os
import platform
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from ..atomic import replacing
from ..messages import GIVEN
from ..versions import version_of
from .sections import Section, cells

_SCRIPTS = "dom.js", "drawing.js", "downloads.js", "sections.js"
_EXPLORER_SCRIPTS = "data.js", "gene.js", "heatmap.js", "filters.js", "table.js", "explorer.js"


class Page(NamedTuple):
    title: str
    design: list[str]
    notes: list[str]
    sections: list[Section]
    methods: list[str]
    settings: Mapping[str, Any]
    # For the table of genes and their plots: its numbers, and the text of each picture's values.
    explorer: dict[str, Any] | None = None
    shares: Sequence[str] = ()

    def write(self, path: str | os.PathLike[str]) -> None:
        script = "\n".join(map(asset, _SCRIPTS + (_EXPLORER_SCRIPTS if self.explorer else ())))
        text = template("page.html").render(
            page=self,
            cells=cells,
            data={"sections": [own.data() for own in self.sections], **(self.explorer or {})},
            methods=" ".join(filter(None, [*self.methods, software()])),
            settings=settings_in_words(self.settings),
            style=asset("page.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        with replacing(path) as file:
            file.write(text.encode(errors="backslashreplace"))


def settings_in_words(settings: Mapping[str, Any]) -> str:
    given = {name: value for name, value in settings.items() if value is not None}
    return ", ".join(f"{name}={own if own == GIVEN else repr(own)}" for name, own in given.items())


def software() -> str:
    libraries = ", ".join(f"{name} {version_of(name)}" for name in ("NumPy", "SciPy", "pandas"))
    return (
        f"The report was made with genecurve {version_of('genecurve')} "
        f"(Python {platform.python_version()}, {libraries})."
    )


def asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


@cache
def template(name: str) -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template(name)
