"""Finished blocks on disk, so that a run that was killed can resume."""

import hashlib
import os
import re
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ..atomic import replacing
from .recipe import Recipe

# A file's name holds its step in the run, that step's fingerprint, and its first gene.
_NAME = re.compile(r"step(\d+)-([0-9a-f]{32})-\d+\.npz")


class Checkpoint:
    """A run is a fixed sequence of steps, each of which fits some genes."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        if not isinstance(folder, str | os.PathLike) or not str(folder):
            raise ValueError(f"checkpoint must be the name of a folder, not {folder!r}.")
        self.folder, self.is_open, self._steps = Path(folder).expanduser().absolute(), True, 0
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise ValueError(
                f"The checkpoint {str(folder)!r} is not a folder that can be written to."
            ) from error

    def close(self) -> None:
        self.is_open = False

    def begin(self, *inputs: Any) -> str:
        """Names the next step, which is a function of these inputs alone."""
        self._steps += 1
        digest = hashlib.blake2b(digest_size=16)
        for part in _contents(inputs):
            digest.update(part)
        for found in filter(None, map(_NAME.fullmatch, os.listdir(self.folder))):
            if int(found[1]) == self._steps and found[2] != digest.hexdigest():
                raise ValueError(
                    f"The checkpoint {str(self.folder)!r} is from other input, other settings or "
                    "another version of genecurve. Delete it, or name another folder."
                )
        return f"step{self._steps}-{digest.hexdigest()}"

    def load(self, step: str) -> Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]:
        for path in self.folder.glob(f"{step}-*.npz"):
            try:
                with path.open("rb") as file:
                    arrays = dict(np.load(file))
            except (zipfile.BadZipFile, EOFError, ValueError):
                # The genes of a damaged file are fitted again.
                continue
            yield arrays.pop("_places"), arrays

    def save(self, step: str, places: np.ndarray, arrays: dict[str, Any]) -> None:
        with replacing(self.folder / f"{step}-{places[0]}.npz") as file:
            np.savez(file, _places=places, **arrays)


def _contents(value: Any) -> Iterator[Any]:
    """Bytes that tell any two pieces of work apart. A pickle also varies with objects' identity."""
    parts: Any
    if isinstance(value, np.ndarray) and value.dtype != object:
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8)
        return
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float | slice):
        yield f"{value!r},".encode()
        return
    if isinstance(value, Recipe):
        parts = [value.call]
    elif isinstance(value, partial):
        parts = value.func, value.args, value.keywords
    elif is_dataclass(value) and not isinstance(value, type):
        parts = [getattr(value, field.name) for field in fields(value)]
    elif sparse.issparse(value):
        parts = value.format, value.shape, value.data, value.indices, value.indptr
    elif callable(value):
        parts = value.__module__, value.__qualname__
    else:
        parts = sorted(value.items()) if isinstance(value, dict) else list(value)
    yield f"[{len(parts)}".encode()
    for part in parts:
        yield from _contents(part)
