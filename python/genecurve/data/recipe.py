"""The core's objects do not pickle, so a cluster's workers are sent the means to make them."""

from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Any


class Recipe:
    """A module-level function and plain data to call it on, at most once in each process."""

    def __init__(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> None:
        self.call = partial(function, *arguments, **options)
        self._lock, self._made = Lock(), None

    def get(self) -> Any:
        with self._lock:
            if self._made is None:
                self._made = self.call()
            return self._made

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe, (self.call,)
