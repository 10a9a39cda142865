"""`genecurve demo`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from ..messages import check_choice
from ..models import parts
from .command import Run
from .folder import Folder
from .options import Figures, Force, Jobs, Out, Xlsx

_DEMOS = {name: module for name, module in parts("command").items() if hasattr(module, "DEMO")}


class _Simulated(Run):
    data: Any

    def read(self) -> Any:
        return self.data


def demo(
    model: Annotated[str, Argument(help=f"One of {', '.join(_DEMOS)}.")] = next(iter(_DEMOS)),
    out: Out = Path("genecurve-demo"),
    figures: Figures = "png",
    xlsx: Xlsx = False,
    n_jobs: Jobs = None,
    force: Force = False,
) -> None:
    """Analyse simulated data, and write its files as examples.

    \b
    genecurve demo
    genecurve demo groups --out demo
    """
    from .. import simulate

    check_choice("The model", model, _DEMOS)
    command, own = getattr(_DEMOS[model], model), _DEMOS[model].DEMO
    folder, run = Folder(out, force), _Simulated(out, out=out, figures=figures, n_jobs=n_jobs)
    run.data = data = getattr(simulate, model)(**own.simulation)
    results = command.analyse(run, **own.options)
    name, table = next(iter(results.tests.items()))
    # A response in level alone is no change over time.
    called, true = table["padj"] < 0.05, data.var[own.truths].isin([True, "shape"]).any(axis=1)
    results.notes.append(
        f"The data are simulated. The {name} test found {(called & true).sum()} of "
        f"{true.sum()} true genes, and {(called & ~true).sum()} false."
    )
    results.tables["counts"] = data.to_df().T.rename_axis("gene")
    results.tables["obs"] = data.obs.rename_axis("id")
    words = ["genecurve", model, str(out / "counts.tsv"), "--obs", str(out / "obs.tsv")]
    for option, value in own.options.items():
        words += [f"--{option}", *([value] if isinstance(value, str) else value)]
    print(results.write(folder, figures, xlsx))
    print(f"To run it on the example files there:\n{shlex.join(words)} --out results")
