"""The one scheduler: blocks of work on threads or a Dask cluster, with progress and Ctrl-C."""

import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

from .._native import core
from ..memory import explaining_memory
from ..messages import check_whole
from .checkpoint import Checkpoint
from .cluster import Cluster, WorkLostError

Result = TypeVar("Result")

_LEAST_MEMORY = 10**6


@dataclass(frozen=True)
class Scheduler:
    n_jobs: int
    progress: bool | None = False
    cluster: Cluster | None = None
    memory: int | None = None  # Bytes.
    checkpoint: Checkpoint | None = None

    @classmethod
    def create(
        cls,
        n_jobs: int | None,
        progress: bool | None = False,
        client: Any = None,
        memory: int | str | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> "Scheduler":
        if n_jobs is None or n_jobs == -1:
            affinity = getattr(os, "sched_getaffinity", None)
            n_jobs = len(affinity(0)) if affinity else os.cpu_count() or 1
        check_whole("n_jobs", n_jobs, 1, 4096)
        cluster = None if client is None else Cluster(client)
        budget = None if memory is None else _as_bytes(memory)
        saved = None if checkpoint is None else Checkpoint(checkpoint)
        return cls(n_jobs, progress, cluster, budget, saved)

    @property
    def remote(self) -> Cluster | None:
        """A fit can outlive its cluster, and then does any further work here."""
        return self.cluster if self.cluster and self.cluster.is_usable else None

    @property
    def local(self) -> "Scheduler":
        """For later work on a fit's estimates."""
        return Scheduler(self.n_jobs, self.progress)

    def finish(self) -> None:
        """Ends the run that the checkpoint belongs to, so that later refits stay out of it."""
        if self.checkpoint:
            self.checkpoint.close()

    def split(self, size: int, most: int) -> list[slice]:
        """Blocks of at most `most` items, and enough of them to keep every thread busy."""
        threads = cluster.n_threads() if (cluster := self.remote) else self.n_jobs
        wanted = size if threads == 1 else -(-size // (8 * threads))
        return slices(size, min(most, wanted))

    def map(
        self, work: Callable[[slice], Result], blocks: Sequence[slice], label: str | None = None
    ) -> Iterator[tuple[slice, Result]]:
        """Yield the blocks' results in order, from this process. A label asks for a bar."""
        return self._tracked(self._on_threads(work, blocks), blocks, label)

    def spread(
        self,
        work: Callable[..., Result],
        inputs: Callable[[slice], Sequence[Any]],
        blocks: Sequence[slice],
        label: str | None = None,
        stage: Callable[[], None] = lambda: None,
    ) -> Iterator[tuple[slice, Result]]:
        """The same for `work(*inputs(block))`, on the cluster if there is one.

        `work`, its inputs and its result must pickle. `inputs` is called in this process, after
        `stage`, which puts back whatever inputs a cluster has lost.
        """
        return self._tracked(self._on_cluster(work, inputs, blocks, stage), blocks, label)

    def _on_cluster(
        self,
        work: Callable[..., Result],
        inputs: Callable[[slice], Sequence[Any]],
        blocks: Sequence[slice],
        stage: Callable[[], None],
    ) -> Iterator[tuple[slice, Result]]:
        """Blocks that the cluster loses are sent again or, if it is gone, run on threads."""
        left = deque(blocks)
        while left and (cluster := self.remote):
            stage()
            with suppress(WorkLostError):
                for result in cluster.run(work, map(inputs, list(left))):
                    yield left.popleft(), result
        if left:
            stage()
            yield from self._on_threads(lambda block: work(*inputs(block)), left)

    def _tracked(
        self, results: Iterator[tuple[slice, Result]], blocks: Sequence[slice], label: str | None
    ) -> Iterator[tuple[slice, Result]]:
        wants_bar = _is_interactive() if self.progress is None else self.progress
        with explaining_memory():
            yield from self._with_bar(results, blocks, label) if label and wants_bar else results

    def _with_bar(
        self, results: Iterator[tuple[slice, Result]], blocks: Sequence[slice], label: str
    ) -> Iterator[tuple[slice, Result]]:
        from tqdm import tqdm

        total = sum(block.stop - block.start for block in blocks)
        unit, delay = "tile" if label == "Reading" else "gene", 0 if self.progress else 1
        with tqdm(total=total, desc=label, unit=unit, delay=delay) as bar:
            for block, result in results:
                bar.update(block.stop - block.start)
                yield block, result

    def _on_threads(
        self, work: Callable[[slice], Result], blocks: Sequence[slice]
    ) -> Iterator[tuple[slice, Result]]:
        if self.n_jobs == 1 or len(blocks) == 1:
            yield from ((block, work(block)) for block in blocks)
            return
        stop = core.Stop()
        pool = ThreadPoolExecutor(self.n_jobs, initializer=stop.watch)
        # A short queue bounds the memory held by results that wait their turn.
        waiting = ((block, pool.submit(work, block)) for block in blocks)
        try:
            running: deque[tuple[slice, Future[Result]]] = deque(islice(waiting, 3 * self.n_jobs))
            while running:
                block, future = running.popleft()
                # On Windows, only a wait with a timeout lets Ctrl-C through.
                while not wait([future], timeout=0.2).done:
                    pass
                running.extend(islice(waiting, 1))
                yield block, future.result()
        finally:
            stop.request()
            pool.shutdown(cancel_futures=True)


def slices(size: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def _as_bytes(memory: Any) -> int:
    found = re.fullmatch(
        r"(\d+\.?\d*(?:e\+?\d+)?) ?(?:([kmgt])(i?))?b?", str(memory).strip().lower()
    )
    size = 0.0
    if found:
        size = float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")
    if not _LEAST_MEMORY <= size < 2**63:
        raise ValueError(f"memory must be a size of 1MB or more, such as '2GB', not {memory!r}.")
    return int(size)


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
