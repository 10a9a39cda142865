"""Filling a folder without losing earlier results or leaving half of the new."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from ..atomic import scratch_name

# Names the files of the last run, so that the next can tell them from the user's own.
MANIFEST = ".genecurve-files"
FIT, REPORT, SUMMARY = "fit.genecurve", "report.html", "fit.txt"
WORKBOOK = "results.xlsx"


class Folder:
    """Made before the work starts, so that what can be refused is refused at once."""

    def __init__(self, path: Path, force: bool, inputs: Sequence[Path] = ()) -> None:
        self.path, self._force = path.resolve() if path.is_symlink() else path, force
        self._inputs = [each.resolve() for each in inputs]
        if not (nearest := self._nearest()).is_dir():
            raise ValueError(f"--out must be a folder, but {nearest} is a file.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise ValueError(f"You may not write in {nearest}. Choose another --out.")
        if obstacle := self._obstacle(self._in_the_way([FIT, REPORT, SUMMARY])):
            raise ValueError(obstacle)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A hidden folder, whose files move into this one once all are written."""
        scratch = self._nearest() / scratch_name()
        new, old = scratch / "new", scratch / "old"
        try:
            new.mkdir(parents=True)
            old.mkdir()
            yield new
            names = sorted(path.name for path in new.iterdir())
            (new / MANIFEST).write_text("\n".join(names) + "\n", encoding="utf-8")
            self._publish(new, old, [MANIFEST, *names])
        finally:
            shutil.rmtree(new, ignore_errors=True)
            # Earlier results that could not be put back are left here, not deleted.
            if old.is_dir() and not any(old.iterdir()):
                shutil.rmtree(scratch)

    def _publish(self, new: Path, old: Path, names: list[str]) -> None:
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            new.rename(self.path)
            return
        earlier = self._in_the_way(names)
        if obstacle := self._obstacle(earlier):
            spare = next(p for n in count(1) if not (p := self.path / f"genecurve-{n}").exists())
            new.rename(spare)
            raise ValueError(f"{obstacle} Nothing was replaced; the new results are in {spare}.")
        # All earlier files go first, so that the folder never holds tables of two runs.
        moves = [(path, old / path.name) for path in earlier]
        moves += [(new / name, self.path / name) for name in names]
        done = []
        try:
            for source, target in moves:
                # Where letter case is ignored, two of the earlier names can be one file.
                if os.path.lexists(source):
                    done.append((source, target))
                    source.rename(target)
        except BaseException:
            for source, target in reversed(done):
                if not os.path.lexists(source):
                    target.rename(source)
            raise
        for path in old.iterdir():
            path.unlink()

    def _nearest(self) -> Path:
        path = self.path.absolute()
        return next(folder for folder in (path, *path.parents) if folder.exists())

    def _listed(self) -> list[str]:
        manifest = self.path / MANIFEST
        return manifest.read_text(encoding="utf-8").splitlines() if manifest.is_file() else []

    def _in_the_way(self, names: Iterable[str]) -> list[Path]:
        """What is left of the last run's files, and any others that have these names."""
        if not self.path.exists():
            return []
        listed = self._listed()
        # Matching what the folder holds keeps a manifest from naming a file outside it.
        left = {path for path in self.path.iterdir() if path.name in listed}
        return sorted(
            left | {self.path / name for name in names if os.path.lexists(self.path / name)}
        )

    def _obstacle(self, paths: list[Path]) -> str | None:
        ours = {MANIFEST, *self._listed()}
        for path in paths:
            if path.is_dir():
                return f"{path} is a folder. Choose another --out."
            # A 10x folder has a genes.tsv of its own.
            in_input = self.path.resolve() in self._inputs and path.name not in ours
            if in_input or path.resolve() in self._inputs:
                return f"{path} is part of the input. Choose another --out."
            if not self._force and path.name != MANIFEST:
                if path.name in ours:
                    return (
                        f"{self.path} holds an earlier run. Choose another --out, or pass --force."
                    )
                return f"{path} already exists. Choose another --out, or pass --force."
        return None
