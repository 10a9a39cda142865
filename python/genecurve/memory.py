"""Running out of memory is foreseen where it can be, and else is one message."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

# Results are copied once as they are put in order, or tested.
_COPIES = 2
_NEVER_TOO_MUCH = 10**8  # Bytes.


class OutOfMemoryError(MemoryError):
    """Its argument is what NumPy, the core or the cluster said."""

    def __str__(self) -> str:
        detail = f" ({self.args[0]})" if self.args and self.args[0] else ""
        return (
            f"There is not enough memory{detail}. Hold less of the counts at once with a lower "
            "memory=, take fewer genes at a time with genes=, or fit fewer curves."
        )


class TooLargeError(OutOfMemoryError):
    """Its argument is the whole message."""

    def __str__(self) -> str:
        return str(self.args[0])


def check_room(n_genes: int, numbers_per_gene: int) -> None:
    """Refuses results that the machine could not hold, before they are computed."""
    size = 8 * n_genes * numbers_per_gene
    if size > _NEVER_TOO_MUCH and _COPIES * size > (room := total_memory()):
        most = room // (2 * _COPIES * 8 * numbers_per_gene)  # Half is left for all else.
        raise TooLargeError(
            f"The results of {n_genes:,} genes would take {size / 1e9:,.1f} GB, and twice that "
            f"while they are worked on, but this machine has {room / 1e9:,.1f} GB of memory. Fit "
            f"up to {most:,} genes at a time with genes=, or fit fewer curves, or lower k."
        )


def total_memory() -> int:
    from psutil import virtual_memory

    return int(virtual_memory().total)


@contextmanager
def explaining_memory() -> Iterator[None]:
    """Turns any lack of memory into an `OutOfMemoryError`. It also serves as a decorator."""
    try:
        yield
    except OutOfMemoryError:
        raise
    except (MemoryError, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.ENOMEM:
            raise
        raise OutOfMemoryError(str(error)) from None
