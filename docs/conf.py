"""The manual's settings. `make docs` builds it."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = "genecurve"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "run_examples"]
html_theme = "furo"
html_title = project
html_show_copyright = False
myst_heading_anchors = 3
default_role = "code"

autodoc_default_options = {"members": True, "undoc-members": True, "inherited-members": True}
autodoc_member_order = "groupwise"
maximum_signature_line_length = 88
napoleon_use_rtype = False
