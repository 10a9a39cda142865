"""Keeps a command's fit from the moment that it is made until its results are all written."""

import shlex
import sys
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any

# A fit that took less is not worth a file after a mistake in the question.
_SECONDS_WORTH_KEEPING = 10


class Rescue:
    def __init__(self, folder: Path) -> None:
        self._folder, self._seconds = folder, 0.0
        self._path: Path | None = None
        self._made: list[Path] = []

    def keep(self, fit: Any, seconds: float) -> None:
        from ..saving import save

        folder = self._folder.absolute()
        self._made = list(takewhile(lambda own: not own.exists(), (folder, *folder.parents)))
        folder.mkdir(parents=True, exist_ok=True)
        names = (f"unfinished{f'-{n}' if n > 1 else ''}.genecurve" for n in count(1))
        path = next(own for name in names if not (own := self._folder / name).exists())
        self._path, self._seconds = path, seconds
        save(fit, path, deflates=False)  # It is short-lived, so speed counts for more than size.

    def __enter__(self) -> "Rescue":
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        if self._path is None:
            return
        is_mistake = isinstance(error, ValueError) and self._seconds < _SECONDS_WORTH_KEEPING
        if error is not None and not is_mistake and self._path.exists():
            option = f"--from-fit {shlex.quote(str(self._path))}"
            print(f"The fit was kept. To go on from it, add {option}", file=sys.stderr)
            return
        self._path.unlink(missing_ok=True)
        with suppress(OSError):  # A folder that holds anything stays.
            for folder in self._made:
                folder.rmdir()
