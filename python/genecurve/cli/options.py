"""Options that the commands share."""

import csv
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

# Quoted text and calls, such as a formula's s(time, k=5), are matched only to be passed over.
_KEYWORD = re.compile(
    r"(?P<call>pseudobulk)\(data, by=(?P<by>\[.*?\])\)"
    r"|(?<![\w/\\.-])(?P<name>\w+)=(?P<value>'[^']*'|\w+(\.\d+)?)?"
    r"|\B'[^']*'|\w\([^()]*\)"
)

Names = list[str] | None
Counts = Annotated[
    Path,
    Argument(
        metavar="COUNTS",
        help="An .h5ad, zarr, loom, 10x or Matrix Market file, a pipeline's output folder, or a "
        "CSV, TSV or xlsx table (book.xlsx#Sheet).",
    ),
]
Obs = Annotated[Path | None, Option(help="A table with a row per cell or sample, ids first.")]
Subset = Annotated[bool, Option("--subset", help="Leave out observations that --obs lacks.")]
GenesIn = Annotated[str, Option(help="Where a table has its genes: auto, rows or columns.")]
Tx2Gene = Annotated[Path | None, Option(help="A table of transcripts and their genes, to sum by.")]
Reference = Annotated[Names, Option(help="Levels to compare others with. Default: the first.")]
Donor = Annotated[str | None, Option(help="The column of replicates, or 'none'. Default: by name.")]
Covariates = Annotated[str | None, Option(help="A formula, such as '~ batch'.")]
Genes = Annotated[Names, Option(help="The genes to fit, by id or symbol. Default: all.")]
GeneSets = Annotated[
    Path | None, Option(help="A GMT file, or a table of source and target, to test as well.")
]
Symbols = Annotated[
    str | None, Option(help="A file of ids and symbols, the genes' column of symbols, or none.")
]
Controls = Annotated[Names, Option(help="Genes that set the depth, such as spikes.")]
Layer = Annotated[str | None, Option(help="The layer of an .h5ad file to use, or raw.")]
Offset = Annotated[
    str, Option(help="auto, library, tmm, ratio, none, or a column or layer of natural logs.")
]
Family = Annotated[str, Option(help="auto, nb, poisson or gaussian.")]
Dispersion = Annotated[str, Option(help="shrunk or gene.")]
Method = Annotated[str, Option(help="auto, cells, or nodes, which summarise many cells.")]
MinCount = Annotated[float | None, Option(help="The expression filter; 0 turns it off.")]
Threshold = Annotated[float, Option(help="Test for changes and differences beyond this.")]
Shrink = Annotated[bool, Option("--shrink", help="Add shrunken fold changes to the tests.")]
Level = Annotated[float, Option(help="Of the tests' intervals.")]
Conditions = Annotated[Names, Option(help="Test only these conditions, the reference first.")]
Subject = Annotated[
    str | None, Option(help="What was sampled repeatedly, or 'none'. Default: by name.")
]
Rho = Annotated[str, Option(help="The serial correlation: auto, gene, or a number.")]
Permutations = Annotated[int | None, Option(help="The shuffles, for --test permutation.")]
Seed = Annotated[int, Option(help="The seed of those shuffles.")]
MinCells = Annotated[int, Option(help="The fewest cells that a gene must be seen in.")]
MinGenes = Annotated[int, Option(help="The fewest fitted genes in a set.")]
Ask = Annotated[Names, Option(help="More questions, as in Python: 'means=predict(level=0.9)'.")]
Figures = Annotated[str, Option(help="png, or pdf or svg, whose text can be edited.")]
Xlsx = Annotated[bool, Option("--xlsx", help="Also write results.xlsx.")]
FromFit = Annotated[
    Path | None, Option(help="A saved fit of this input and model, to use and not fit again.")
]
Out = Annotated[Path, Option(help="The folder for the results.")]
Force = Annotated[bool, Option("--force", help="Replace results already in that folder.")]
Jobs = Annotated[int | None, Option(help="Threads. Default: all cores.")]
Memory = Annotated[str | None, Option(help="The most memory for counts, such as 2GB.")]
Checkpoint = Annotated[Path | None, Option(help="A folder from which a killed run can resume.")]
Cluster = Annotated[str | None, Option(help="A Dask scheduler's address, or its .json file.")]


def spread_lists(arguments: list[str], list_options: set[str]) -> list[str]:
    """`--time a b` to `--time a --time b`, which is the form that typer reads."""
    result: list[str] = []
    current = None
    for argument in arguments:
        if re.match(r"-[^\d.]", argument):
            name = argument.partition("=")[0]
            current = name if name in list_options else None
        elif current and result[-1] != current:
            result.append(current)
        result.append(argument)
    return result


def as_options(message: str, options: Collection[str]) -> str:
    """Advice such as "pass donor=False", as this command would be given it."""

    def respelt(match: re.Match[str]) -> str:
        name = match["call"] or match["name"] or ""
        if (option := f"--{name.replace('_', '-')}") not in options:
            return match[0]
        value = re.sub(r"[][',]", "", match["by"] or match["value"] or "")
        return (
            f"{option} { {'True': '', 'False': 'none', 'None': 'none'}.get(value, value) }".strip()
        )

    return _KEYWORD.sub(respelt, message)


def one_or_many(names: Names) -> Any:
    return names[0] if names and len(names) == 1 else names


def read_paths(words: Names) -> dict[str, list[str]] | None:
    """A cluster whose name has a comma is quoted, as in a CSV file."""
    paths: dict[str, list[str]] = {}
    for word in words or []:
        name, _, clusters = word.partition("=")
        if not (name and clusters) or name in paths:
            raise ValueError(
                f"--paths takes each lineage once, as 'Ery=HSC,MEP,Ery'; not {word!r}."
            )
        paths[name] = next(csv.reader([clusters], skipinitialspace=True))
    return paths or None


def read_pairs(option: str, words: Names, example: str) -> dict[str, str]:
    """From NAME=VALUE. It splits at the last sign, since a coefficient's name can hold one."""
    pairs: dict[str, str] = {}
    for word in words or []:
        name, _, value = word.rpartition("=")
        if not (name and value) or name in pairs:
            raise ValueError(f"{option} takes each name once, as in {example}; not {word!r}.")
        pairs[name] = value
    return pairs


def number_or_text(given: str) -> Any:
    try:
        return float(given)
    except ValueError:
        return given


def unless_none(value: Any, instead: Any) -> Any:
    return instead if isinstance(value, str) and value.lower() in ("none", "false") else value
