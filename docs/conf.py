"""The manual's settings. `make docs` builds it."""

import re
import sys
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

sys.path.insert(0, str(Path(__file__).parent))

project = "genecurve"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "run_examples"]
html_theme = "furo"
html_title = project
html_show_copyright = False
myst_heading_anchors = 3
default_role = "code"

autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_member_order = "groupwise"
maximum_signature_line_length = 88
napoleon_use_ivar = True
napoleon_custom_sections = ["Returns"]  # Ours are prose, with no type first.


def mend_docstring(*details: Any) -> None:
    """Bars are absolute values, and a sentence after the parameters is not one of them."""
    lines = details[-1]
    text = re.sub(r"\|(\w+)\|", r"`|\1|`", "\n".join(lines))
    lines[:] = re.sub(r"(\n    .*\n\n)(?=\w+ )", r"\1\n", text).split("\n")


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", mend_docstring, priority=400)
