"""Times the C++ interface beside fit_lineages on the same counts. Needs a compiler with AVX2."""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import gc, row, seconds

import numpy as np

HERE = Path(__file__).resolve().parent


def compare(program: Path, n_cells: int, n_genes: int) -> None:
    cells, file = gc.simulate.lineages(n_cells, n_genes, 1), program.with_name("input")
    table = np.vstack([cells.obs["pseudotime"], cells.obs["log_depth"], cells.X.T])
    table.tofile(file)
    native = float(subprocess.check_output([program, file, str(n_cells), str(n_genes)]))
    options = {"offset": table[1], "dispersion": "gene", "n_jobs": 1}
    python = seconds(lambda: gc.fit_lineages(table[2:].T, table[0], **options))
    row(f"{n_cells} x {n_genes}", native, 1e3 * python / n_genes)


if __name__ == "__main__":
    eigen = sys.argv[1] if len(sys.argv) > 1 else "/usr/include/eigen3"
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "curves_speed")
        flags = ["-std=c++17", "-O3", "-DNDEBUG", "-mavx2", "-mfma", "-ffp-contract=fast"]
        folders = ["-I", HERE.parent / "cpp/include", "-isystem", eigen]
        source = HERE / "curves_speed.cpp"
        subprocess.run(["c++", *flags, *folders, source, "-o", program], check=True)
        row("cells x genes", "C++, ms a gene", "Python")
        for shape in ((200, 2000), (2660, 1000), (100_000, 100)):
            compare(program, *shape)
