"""A Sphinx extension that runs each page's `python` blocks and shows what they give.

The blocks of a page share one namespace and one scratch folder. A block fenced as `py` is not run.
"""

import ast
import contextlib
import io
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any, Literal

import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
from docutils import nodes
from genecurve.fits.outputs import Outputs
from sphinx.application import Sphinx


def setup(app: Sphinx) -> dict[str, bool]:
    matplotlib.use("agg")
    # Before Sphinx collects the page's images.
    app.connect("doctree-read", run_page, priority=400)
    return {"parallel_read_safe": True}


def run_page(app: Sphinx, page: nodes.document) -> None:
    blocks = [
        block for block in page.findall(nodes.literal_block) if block.get("language") == "python"
    ]
    pictures = Path(app.doctreedir, "pictures")
    pictures.mkdir(parents=True, exist_ok=True)
    names: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for number, block in enumerate(blocks):
            text = run(block.astext(), names, f"{block.source}, block at line {block.line}")
            outputs = [nodes.literal_block(text, text, language="text")] if text else []
            for figure in plt.get_fignums():
                path = pictures / f"{app.env.docname}-{number}-{figure}.png"
                plt.figure(figure).savefig(path, dpi=100, bbox_inches="tight")
                uri = "/" + Path(os.path.relpath(path, app.srcdir)).as_posix()
                outputs.append(nodes.image(uri=uri, alt="A plot drawn by the code above"))
            plt.close("all")
            block.parent.insert(block.parent.index(block) + 1, outputs)


def run(
    code: str,
    names: dict[str, Any],
    source: str,
    warning_action: Literal["error", "default"] = "error",
) -> str:
    """What the code prints and, as in a notebook, the table or fit on its last line."""
    tree = ast.parse(code, source)
    last = None
    if isinstance(statement := tree.body[-1], ast.Expr):
        last, tree.body = statement.value, tree.body[:-1]
    display = ("display.max_rows", 8, "display.min_rows", 6, "display.width", 90)
    with (
        contextlib.redirect_stdout(io.StringIO()) as printed,
        warnings.catch_warnings(action=warning_action),
        pd.option_context(*display, "display.max_columns", 20, "display.precision", 3),
    ):
        exec(compile(tree, source, "exec"), names)
        value = eval(compile(ast.Expression(last), source, "eval"), names) if last else None
        if isinstance(value, pd.DataFrame | pd.Series | Outputs):
            print(value)
    return printed.getvalue().rstrip()
