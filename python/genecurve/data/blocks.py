"""The one scheduler: blocks of work on a thread pool, with progress and Ctrl-C."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from ..messages import check_whole

Result = TypeVar("Result")


@dataclass(frozen=True)
class Scheduler:
    n_jobs: int
    progress: bool | None = False

    @classmethod
    def create(cls, n_jobs: int | None, progress: bool | None = False) -> "Scheduler":
        if n_jobs is None or n_jobs == -1:
            affinity = getattr(os, "sched_getaffinity", None)
            n_jobs = len(affinity(0)) if affinity else os.cpu_count() or 1
        check_whole("n_jobs", n_jobs, 1, 4096)
        return cls(n_jobs, progress)

    def split(self, size: int, most: int) -> list[slice]:
        """Blocks of at most `most` items, and enough of them to keep every thread busy."""
        wanted = size if self.n_jobs == 1 else -(-size // (8 * self.n_jobs))
        return slices(size, min(most, wanted))

    def map(
        self, work: Callable[[slice], Result], blocks: Sequence[slice], label: str | None = None
    ) -> Iterator[tuple[slice, Result]]:
        """Yield the blocks' results in order. A label asks for a progress bar."""
        if label is None or self.progress is False or not (self.progress or _is_interactive()):
            yield from self._run(work, blocks)
            return
        from tqdm import tqdm

        total = sum(block.stop - block.start for block in blocks)
        delay = 0 if self.progress else 1
        with tqdm(total=total, desc=label, unit="gene", delay=delay) as bar:
            for block, result in self._run(work, blocks):
                bar.update(block.stop - block.start)
                yield block, result

    def _run(
        self, work: Callable[[slice], Result], blocks: Sequence[slice]
    ) -> Iterator[tuple[slice, Result]]:
        if self.n_jobs == 1 or len(blocks) == 1:
            yield from ((block, work(block)) for block in blocks)
            return
        pool = ThreadPoolExecutor(self.n_jobs)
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
            pool.shutdown(cancel_futures=True)


def slices(size: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, min(start + step, size)) for start in range(0, size, step)]


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
