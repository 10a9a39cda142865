"""What every command on a user's files shares: its options, its input and its output."""

import inspect
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..messages import check_choice, unknown
from .asking import read_requests
from .folder import Folder
from .options import (
    Ask,
    Checkpoint,
    Cluster,
    Controls,
    Counts,
    Dispersion,
    Family,
    Figures,
    Force,
    FromFit,
    Genes,
    GeneSets,
    GenesIn,
    Jobs,
    Layer,
    Memory,
    MinGenes,
    Obs,
    Offset,
    Out,
    Reference,
    Subset,
    Symbols,
    Tx2Gene,
    Xlsx,
    unless_none,
)
from .rescue import Rescue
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
    min_genes: MinGenes = 3
    symbols: Symbols = None
    controls: Controls = None
    reference: Reference = None
    subset: Subset = False
    genes_in: GenesIn = "auto"
    tx2gene: Tx2Gene = None
    ask: Ask = None
    figures: Figures = "png"
    xlsx: Xlsx = False
    from_fit: FromFit = None
    n_jobs: Jobs = None
    memory: Memory = None
    checkpoint: Checkpoint = None
    scheduler: Cluster = None
    force: Force = False

    def __post_init__(self) -> None:
        check_figures(self.figures)
        self.requests = read_requests(self.ask)
        self.rescue: Rescue | None = None
        self.client: Any = None
        self.notes: list[str] = []
        self.sets: Any = None
        if self.gene_sets:
            from ..data.sets.reading import read_sets

            self.sets = read_sets(self.gene_sets)

    @property
    def inputs(self) -> list[Path]:
        return [path for path in (self.counts, self.obs, self.tx2gene, self.symbols_file) if path]

    @property
    def symbols_file(self) -> Path | None:
        name = unless_none(self.symbols, None)
        return Path(name) if name and Path(name).is_file() else None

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
        if self.symbols and self.symbols not in data.var and unless_none(self.symbols, None):
            self._add_symbols(data.var)
        if self.sets:
            from .gene_sets import check_overlap

            check_overlap(self.sets, data, unless_none(self.symbols, False))
        return data

    def _add_symbols(self, var: Any) -> None:
        """The file becomes the column that `--symbols` names."""
        from ..data.genes import read_symbols
        from ..data.read.symbols import read_symbol_table

        if self.symbols_file is None:
            raise unknown("symbols file or column", self.symbols, var.columns)
        var[self.symbols] = read_symbols(var, read_symbol_table(self.symbols_file, var.index), [])

    def fit(self, model: Callable[..., Any], data: Any, /, *arguments: Any, **options: Any) -> Any:
        """Calls a model's function, and saves its fit before anything is asked of it."""
        kind = inspect.signature(model).return_annotation
        if isinstance(kind, type) and kind is not Any:
            for request in self.requests:
                request.check(kind)
        if self.from_fit:
            self.notes.append(f"The fit and its order of levels are those of {self.from_fit.name}.")
            return saved_fit(self.from_fit, model, data, *arguments, **options)
        start = time.monotonic()
        fit = model(data, *arguments, **options)
        if self.rescue:
            self.rescue.keep(fit, time.monotonic() - start)
        return fit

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


def check_figures(figures: str) -> None:
    check_choice("--figures", figures, ("png", "pdf", "svg"))


def saved_fit(
    path: Path, model: Callable[..., Any], data: Any, /, *arguments: Any, **options: Any
) -> Any:
    """It is refused unless this call of the model would have made it."""
    from ..fits.settings import brief, settings_of
    from ..saving import load

    fit, given = load(path), settings_of(model, data, *arguments, **options)
    if given.keys() != fit.settings.keys():
        raise ValueError(f"{path} is a {type(fit).__name__}, which this command does not make.")
    for name, value in given.items():
        if _as_list(brief(value)) != _as_list(fit.settings[name]):
            raise ValueError(
                f"The fit in {path} was made with {fit.settings[name]!r} as its {name}, not "
                f"{brief(value)!r}. Give the options that made it, or drop --from-fit."
            )
    return fit.with_data(data)


def _as_list(setting: Any) -> list[Any]:
    """A command gives a list where Python may give its one item."""
    return setting if isinstance(setting, list) else [setting]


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
            run.rescue = stack.enter_context(Rescue(folder.path))
            results = analyse(run, **options)
            results.add_answers(run.requests)
            results.notes[:0] = run.notes
            if run.gene_sets:
                from .gene_sets import set_results

                results.of_sets = set_results(results, run.sets, run.min_genes)
                results.of_sets.notes.insert(0, f"The sets were read from {run.gene_sets.name}.")
            print(results.write(folder, run.figures, run.xlsx))

    counts, obs, *last, out = shared.values()
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (counts, obs, out, *own, *last)]
    execute.__dict__["__signature__"] = inspect.Signature(parameters)
    execute.__annotations__ = {each.name: each.annotation for each in parameters}
    execute.__name__, execute.__doc__ = analyse.__name__, analyse.__doc__
    execute.__dict__["analyse"] = analyse
    return execute
