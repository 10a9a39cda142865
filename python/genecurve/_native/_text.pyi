import numpy as np

def read_rows(
    lines: str, separator: str, decimal_points: bool, numeric: np.ndarray, /
) -> tuple[
    np.ndarray,
    tuple[np.ndarray, np.ndarray, np.ndarray],
    tuple[np.ndarray, np.ndarray, list[str]],
]: ...
def write_rows(
    columns: list[tuple[np.ndarray, list[bytes] | None]], n_rows: int, /
) -> np.ndarray: ...
