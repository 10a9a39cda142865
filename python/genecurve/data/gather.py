"""Work on blocks of genes, wherever the matrix is and wherever the work runs."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..versions import version_of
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

    Without `size`, the blocks follow the number of threads. Work needs one if a gene's digits
    depend on its block, as they do in a matrix product over all of the block's genes.
    """
    matrices = [each and each.staged() for each in (matrix, *others)]
    most = min(_ROWS_PER_BLOCK // max(cost, 1), _MOST_GENES_PER_BLOCK)
    blocks = slices(len(genes), size) if size else scheduler.split(len(genes), most)

    def inputs(block: slice) -> list[Any]:
        return [each and each.block(genes[block]) for each in matrices]

    def stage() -> None:
        for each in filter(None, matrices):
            each.stage()

    yield from scheduler.spread(work, inputs, blocks, label, stage)


def kept_blocks(
    scheduler: Scheduler,
    matrix: Matrix,
    genes: np.ndarray,
    cost: int,
    work: Callable[..., Any],
    label: str | None = None,
    others: Sequence[Matrix | None] = (),
    size: int | None = None,
) -> Iterator[tuple[np.ndarray, Arrays]]:
    """The same for distinct genes in any order, through the checkpoint if there is one.

    `work` returns named arrays, as a dict or as pairs. Each comes with its places among `genes`.
    """
    order, step, checkpoint = np.argsort(genes), None, scheduler.checkpoint
    if checkpoint and checkpoint.is_open:
        contents = [each and (each.shape, each.checksum) for each in (matrix, *others)]
        step = checkpoint.begin(version_of("genecurve"), contents, genes, work)
        done = np.zeros(len(genes), dtype=bool)
        for places, part in checkpoint.load(step):
            done[places] = True
            yield places, part
        order = order[~done[order]]
    for block, part in map_genes(scheduler, matrix, genes[order], cost, work, others, label, size):
        if checkpoint and step:
            checkpoint.save(step, order[block], dict(part))
        yield order[block], dict(part)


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
    """The same for arrays with a row per gene, which come back joined in the order of `genes`."""
    arrays: Arrays = {}
    for places, part in kept_blocks(scheduler, matrix, genes, cost, work, label, others, size):
        for name, values in part.items():
            if name not in arrays:
                arrays[name] = np.empty((len(genes), *values.shape[1:]), values.dtype)
            arrays[name][places] = values
    return arrays
