"""Answers for many genes, worked out a block at a time so that each step's arrays stay small."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..data.blocks import slices

Shared = TypeVar("Shared")
# By name, with a row per gene.
Arrays = dict[str, np.ndarray]

_VALUES_PER_BLOCK = 2**18
# Each block evaluates the design's rows again, which takes as long as some hundreds of genes.
_FEWEST_GENES = 2000


def in_gene_blocks(
    work: Callable[[np.ndarray], tuple[Shared, Arrays]], genes: np.ndarray
) -> tuple[Shared, Arrays]:
    """The same as `work(genes)`, which gives something that all genes share, and their arrays."""
    shared, first = work(genes[:_FEWEST_GENES])
    rest = genes[_FEWEST_GENES:]
    if len(rest) == 0:
        return shared, first
    whole = {name: np.empty((len(genes), *own.shape[1:]), own.dtype) for name, own in first.items()}
    for name, own in first.items():
        whole[name][:_FEWEST_GENES] = own
    per_gene = max(1, *(own[:1].size for own in first.values()))
    for block in slices(len(rest), max(_VALUES_PER_BLOCK // per_gene, _FEWEST_GENES)):
        for name, own in work(rest[block])[1].items():
            whole[name][_FEWEST_GENES:][block] = own
    return shared, whole
