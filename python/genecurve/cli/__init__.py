"""The command line. Heavy imports wait until a command runs."""

import io
import sys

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
app.command()(demo)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(spread_lists(sys.argv[1:] if arguments is None else arguments), prog_name="genecurve")
    except (ValueError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
