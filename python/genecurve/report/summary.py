"""A fit in a few lines, for a terminal or a notebook."""

import textwrap

from .page import template
from .sections import cells
from .view import View

_MOST_ROWS = 12
_WIDTH = 100


def as_text(view: View, calls: list[str]) -> str:
    rows, hidden = _first_rows(view)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        _wrapped(f"{view.heading()}: {' '.join([*view.shown_design(), *view.outcome()])}"),
        *("  ".join(map(str.rjust, row, widths)) for row in rows),
        *([f"and {hidden} more"] if hidden else []),
        f"{view.row_noun.title()}s: {view.status_counts()}",
        *view.notes(),
        _wrapped(f"Next: {', '.join(calls)}"),
    ]
    return "\n".join(lines)


def as_html(view: View, calls: list[str]) -> str:
    rows, hidden = _first_rows(view)
    return template("summary.html").render(view=view, table=rows, hidden=hidden, calls=calls)


def _first_rows(view: View) -> tuple[list[list[str]], int]:
    """With the number that are left out."""
    rows = cells(view.table())
    return rows[: _MOST_ROWS + 1], len(rows[_MOST_ROWS + 1 :])


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_on_hyphens=False)
