"""Work on blocks of genes, wherever the matrix is and wherever the work runs."""

from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from .blocks import Scheduler, slices
from .matrix import Matrix

Arrays = dict[str, np.ndarray]

# About a tenth of a second's work, so that progress moves and Ctrl-C is heard.
_ROWS_PER_BLOCK = 1_000_000
_MOST_GENES_PER_BLOCK = 512


def map_genes(
    scheduler: Scheduler,
    matrix: Matrix,
    genes: np.ndarray,
    cost: int,
    work: Callable[..., Any],
    others: Sequence[Matrix | None] = (),
    label: str | None = None,
    size: int | None = None,
) -> Iterator[tuple[slice, Any]]:
    """Yields `work(block)` for GeneBlocks of these increasing genes, with their place among them.

    `cost` is about how many rows a gene's work is worth, unless `size` fixes the genes per block.
    `work` is also given the same block of each of the `others`.
    """
    matrices = [matrix, *others]
    for each in filter(None, matrices):
        each.stage()
    most = min(_ROWS_PER_BLOCK // max(cost, 1), _MOST_GENES_PER_BLOCK)
    blocks = slices(len(genes), size) if size else scheduler.split(len(genes), most)
    return scheduler.spread(
        work, lambda block: [each and each.block(genes[block]) for each in matrices], blocks, label
    )


def gather_blocks(
    scheduler: Scheduler,
    matrix: Matrix,
    genes: np.ndarray,
    cost: int,
    work: Callable[..., Any],
    label: str | None = None,
    others: Sequence[Matrix | None] = (),
    size: int | None = None,
) -> Arrays:
    """The same for distinct genes in any order, with the checkpoint if there is one.

    `work` returns named arrays with a row per gene, as a dict or as pairs. They come back joined,
    in the order of `genes`.
    """
    arrays: Arrays = {}

    def place(places: np.ndarray, part: Arrays) -> None:
        for name, values in part.items():
            if name not in arrays:
                arrays[name] = np.empty((len(genes), *values.shape[1:]), values.dtype)
            arrays[name][places] = values

    order, step = np.argsort(genes), None
    checkpoint = scheduler.checkpoint
    if checkpoint and checkpoint.is_open:
        contents = [each and (each.shape, each.checksum) for each in (matrix, *others)]
        step, done = checkpoint.begin(_version(), contents, genes, work), np.zeros(len(genes), bool)
        for places, part in checkpoint.load(step):
            place(places, part)
            done[places] = True
        order = order[~done[order]]
    for block, part in map_genes(scheduler, matrix, genes[order], cost, work, others, label, size):
        place(order[block], dict(part))
        if checkpoint and step:
            checkpoint.save(step, order[block], dict(part))
    return arrays


def _version() -> str:
    try:
        return version("genecurve")
    except PackageNotFoundError:
        return "not installed"
