"""What every command on a user's files shares: its options, its input and its output."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .folder import Folder
from .options import (
    Checkpoint,
    Cluster,
    Controls,
    Counts,
    Dispersion,
    Family,
    Force,
    Genes,
    GeneSets,
    GenesIn,
    Jobs,
    Layer,
    Memory,
    Obs,
    Offset,
    Out,
    Reference,
    Subset,
    Symbols,
    Tx2Gene,
    unless_none,
)
from .results import Results


@dataclass
class Run:
    """Each argument is an option of every command."""

    counts: Counts
    obs: Obs = None
    out: Out = field(kw_only=True)
    offset: Offset = "auto"
    family: Family = "auto"
    dispersion: Dispersion = "shrunk"
    layer: Layer = None
    genes: Genes = None
    gene_sets: GeneSets = None
    symbols: Symbols = None
    controls: Controls = None
    reference: Reference = None
    subset: Subset = False
    genes_in: GenesIn = "auto"
    tx2gene: Tx2Gene = None
    n_jobs: Jobs = None
    memory: Memory = None
    checkpoint: Checkpoint = None
    scheduler: Cluster = None
    force: Force = False

    def __post_init__(self) -> None:
        self.client: Any = None
        self.notes: list[str] = []
        self.sets: Any = None
        if self.gene_sets:
            from ..data.sets.reading import read_sets

            self.sets = read_sets(self.gene_sets)

    @property
    def inputs(self) -> list[Path]:
        return [path for path in (self.counts, self.obs, self.tx2gene) if path]

    def read(self) -> Any:
        from ..data.read.annotated import NOTES
        from ..data.read.files import read_annotated

        data = read_annotated(
            self.counts, self.obs, self.subset, self.genes_in, tx2gene=self.tx2gene
        )
        names = " and ".join(path.name or str(path) for path in self.inputs)
        self.notes.append(f"The data were read from {names}.")
        self.notes.extend(data.uns.get(NOTES, []))
        for level in self.reference or []:
            put_first(data.obs, level)
        if self.sets:
            from .gene_sets import check_overlap

            check_overlap(self.sets, data, unless_none(self.symbols, False))
        return data

    def options(self, **choices: Any) -> dict[str, Any]:
        """The keywords that every model takes, and some of its own that it checks itself."""
        names = "family", "dispersion", "layer", "genes", "n_jobs", "memory", "checkpoint", "client"
        shared = {name: getattr(self, name) for name in (*names, "controls")}
        shared["symbols"] = unless_none(self.symbols, False)
        return shared | choices | {"offset": unless_none(self.offset, None)}


@dataclass(frozen=True)
class Demo:
    """As `DEMO` in a model's `command.py`, it lets `genecurve demo` run that model.

    Attributes
    ----------
    options, simulation
        For the command, and for the function of its name in `genecurve.simulate`.
    truths
        The columns of the simulated `var` that mark what the first test should find.
    """

    options: dict[str, Any]
    simulation: dict[str, Any]
    truths: list[str]


def put_first(obs: Any, level: str) -> None:
    from ..data.observations import labels

    names = [name for name, own in obs.items() if own.dtype.kind == "O" and (own == level).any()]
    if not names:
        raise ValueError(f"No column of labels has the --reference level {level!r}.")
    for name in names:
        found = labels(obs[name])
        obs[name] = found.reorder_categories([level, *found.categories.drop(level)])


def command(analyse: Callable[..., Results]) -> Callable[..., None]:
    """Makes a command of `analyse(run, ...)`, whose other parameters are its own options."""
    shared = inspect.signature(Run).parameters
    own = list(inspect.signature(analyse).parameters.values())[1:]

    def execute(**options: Any) -> None:
        run = Run(**{name: options.pop(name) for name in shared})
        folder = Folder(run.out, run.force, [*run.inputs, *filter(None, [run.gene_sets])])
        with ExitStack() as stack:
            if run.scheduler:
                from ..data.cluster import connect

                run.client = stack.enter_context(connect(run.scheduler))
            results = analyse(run, **options)
            results.notes[:0] = run.notes
            if run.gene_sets:
                from .gene_sets import set_results

                results.of_sets = set_results(results, run.sets)
                results.of_sets.notes.insert(0, f"The sets were read from {run.gene_sets.name}.")
            print(results.write(folder))

    counts, obs, *last, out = shared.values()
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (counts, obs, out, *own, *last)]
    execute.__dict__["__signature__"] = inspect.Signature(parameters)
    execute.__annotations__ = {each.name: each.annotation for each in parameters}
    execute.__name__, execute.__doc__ = analyse.__name__, analyse.__doc__
    execute.__dict__["analyse"] = analyse
    return execute
