"""What every command on a user's files shares: its options, its input and its output."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .folder import Folder
from .options import Counts, Force, Genes, Jobs, Layer, Obs, Out
from .results import Results


@dataclass(frozen=True)
class Run:
    """Each field is an option of every command."""

    counts: Counts
    out: Out
    obs: Obs = None
    layer: Layer = None
    genes: Genes = None
    n_jobs: Jobs = None
    force: Force = False

    def read(self) -> Any:
        from .. import read

        return read(self.counts, self.obs)

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that every model takes."""
        return {"layer": self.layer, "genes": self.genes, "n_jobs": self.n_jobs}


def command(analyse: Callable[..., Results]) -> Callable[..., None]:
    """Makes a command of `analyse(run, ...)`, whose other parameters are its own options."""
    shared = inspect.signature(Run).parameters
    own = list(inspect.signature(analyse).parameters.values())[1:]

    def execute(**options: Any) -> None:
        run = Run(**{name: options.pop(name) for name in shared})
        inputs: list[Path] = [path for path in (run.counts, run.obs) if path]
        folder = Folder(run.out, run.force, inputs)
        print(analyse(run, **options).write(folder))

    counts, out, obs, *last = shared.values()
    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (counts, obs, out, *own, *last)]
    execute.__dict__["__signature__"] = inspect.Signature(parameters)
    execute.__annotations__ = {each.name: each.annotation for each in parameters}
    execute.__name__, execute.__doc__ = analyse.__name__, analyse.__doc__
    return execute
