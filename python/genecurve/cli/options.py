"""Options that the commands share."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

Out = Annotated[Path, Option(help="The folder for the results.")]
Force = Annotated[bool, Option("--force", help="Replace results already in that folder.")]
Jobs = Annotated[int | None, Option(help="Threads. Default: all cores.")]

_LIST_OPTIONS = {
    "--time",
    "--weights",
    "--condition",
    "--lineages",
    "--knots",
    "--genes",
    "--window",
}


def spread_lists(arguments: list[str]) -> list[str]:
    """`--time a b` to `--time a --time b`, which is the form that typer reads."""
    result: list[str] = []
    current = None
    for argument in arguments:
        if re.match(r"-[^\d.]", argument):
            name = argument.partition("=")[0]
            current = name if name in _LIST_OPTIONS else None
        elif current and result[-1] != current:
            result.append(current)
        result.append(argument)
    return result
