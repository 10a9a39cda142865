"""The releases that a result was made with."""


def version_of(package: str) -> str:
    from importlib.metadata import PackageNotFoundError, version  # It is slow to load.

    try:
        return version(package)
    except PackageNotFoundError:
        return "(not installed)"  # As when run from a source tree.
