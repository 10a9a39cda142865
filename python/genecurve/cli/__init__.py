"""The command line. Heavy imports wait until a command runs."""

import io
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import typer

from .branches import branches
from .demo import demo
from .lineages import lineages
from .options import spread_lists
from .timecourse import timecourse

app = typer.Typer(
    help="How each gene changes along pseudotime, measured time, lineages and conditions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(no_args_is_help=True)(lineages)
app.command(no_args_is_help=True)(timecourse)
app.command(no_args_is_help=True)(branches)
for name in ("groups", "changepoints", "segmented"):
    if find_spec(f".{name}", __name__):
        app.command(no_args_is_help=True)(getattr(import_module(f".{name}", __name__), name))
app.command()(demo)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = sys.argv[1:] if arguments is None else arguments
        app(spread_lists(arguments, _list_options(arguments)), prog_name="genecurve")
    except (ValueError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def _list_options(arguments: list[str]) -> set[str]:
    """The options of the chosen command that take several values."""
    commands: Any = typer.main.get_command(app)
    chosen = commands.commands.get(arguments[0]) if arguments else None
    return {name for own in chosen.params if own.multiple for name in own.opts} if chosen else set()
