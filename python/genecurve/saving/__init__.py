"""Saved fits: a zip of named data. docs/saving.md specifies the format."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

from ..atomic import replacing
from ..versions import version_of
from . import format_1
from .forms import NewerFileError, read_fit, write_fit
from .named import MANIFEST, Named
from .reading import Reader
from .writing import write_archive

FORMAT = 2
# What zipfile, json, numpy and pandas raise for bytes that are not what they should be.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError),
    *(LookupError, TypeError, ValueError, AttributeError),
)


def save(fit: Any, path: str | os.PathLike[str], deflates: bool = True) -> None:
    """With the answers that the fit has given so far. It runs no test."""
    data = {"format": FORMAT, "release": version_of("genecurve"), **write_fit(fit)}
    with replacing(path) as file:
        write_archive(file, data, deflates)


def load(path: str | os.PathLike[str], *, data: Any = None) -> Any:
    """Open what `fit.save` or a command wrote, in this release or an earlier one.

    Nothing in the file is run. A damaged file, or one from a later release, raises a ValueError.

    Parameters
    ----------
    data
        The counts that were fitted, which residuals, refits and permutations need. They can also
        be given to the method that asks for them.

    Returns
    -------
    The fit. Its standard tests are read back as they were saved, and it answers other questions
    from its estimates.

    Examples
    --------
    >>> gc.load("fit.genecurve").table()
    """
    if (source := Path(path).expanduser()).is_dir():
        raise ValueError(f"{path} is a folder. A command saves its fit there as fit.genecurve.")
    with source.open("rb") as file:
        try:
            fit = read_fit(_named_data(zipfile.ZipFile(file)))
        except NewerFileError as error:
            raise ValueError(f"{path} {error}. Upgrade genecurve.") from None
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is not a saved genecurve fit, or it is truncated or damaged ({error})."
            ) from error
    return fit.with_data(data)


def _named_data(archive: zipfile.ZipFile) -> Named:
    if format_1.DOCUMENT in archive.namelist():
        return format_1.migrate(archive)
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] > FORMAT:
        raise NewerFileError(
            f"was saved in format {manifest['format']} by genecurve {manifest.get('release')}, "
            f"but this release reads formats up to {FORMAT}"
        )
    if manifest["format"] != FORMAT:
        raise ValueError(f"format {manifest['format']} has no {MANIFEST}")
    return Reader(archive).value(manifest)
