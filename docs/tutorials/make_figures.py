"""Runs the tutorials, and renews their figures and printed results.

Usage: python docs/tutorials/make_figures.py DATA [PAGE ...]

DATA is the folder in which the tutorials' download lines were run. The fork tutorial needs scanpy,
and Chromium for the picture of its report. Each `py` block is run. If a `text` block follows it,
that gets what the code gave, and if an image follows, its file gets the figure. The prose is not
checked, so read it again afterwards.
"""

import contextlib
import io
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
from PIL import Image

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

from run_examples import run  # noqa: E402

STEP = re.compile(
    r"```py\n(?P<code>.*?)```\n"
    r"(?P<output>\n```text\n.*?```\n)?"
    r"(?P<image>\n!\[[^\]]*\]\((?P<path>[^)]*)\)\n)?",
    re.DOTALL,
)


def save_small(picture: Any, path: Path) -> None:
    """With a palette, a plot takes a third of the room."""
    Image.open(picture).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(
        path, optimize=True
    )


def wrap(text: str) -> str:
    """Notes are printed on one line each, which a page would have to scroll."""
    lines = (textwrap.fill(line, 100, subsequent_indent="  ") for line in text.splitlines())
    return "\n".join(lines)


def renew(page: Path) -> None:
    names: dict[str, Any] = {}

    def run_step(step: re.Match[str]) -> str:
        printed = run(step["code"], names, str(page), warning_action="default")
        if step["image"]:
            picture = io.BytesIO()
            plt.savefig(picture, dpi=100, bbox_inches="tight")
            save_small(picture, page.parent / step["path"])
        plt.close("all")
        output = f"\n```text\n{wrap(printed)}\n```\n" if step["output"] else ""
        return f"```py\n{step['code']}```\n{output}{step['image'] or ''}"

    page.write_text(STEP.sub(run_step, page.read_text("utf-8")), "utf-8")


def photograph(report: Path, path: Path) -> None:
    picture = report.with_suffix(".png")
    options = ["--headless", "--no-sandbox", "--hide-scrollbars", "--window-size=1400,900"]
    options += ["--virtual-time-budget=5000", f"--screenshot={picture}"]
    subprocess.run(["chromium", *options, report.as_uri()], check=True, capture_output=True)
    save_small(picture, path)


def main(data: Path, pages: list[Path]) -> None:
    matplotlib.use("agg")
    # The tutorials write files, which must not land among the data.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for entry in data.iterdir():
            Path(entry.name).symlink_to(entry)
        for page in pages:
            renew(page)
            if page.stem == "fork":
                photograph(Path("marrow.html").resolve(), HERE / "figures/report.png")


if __name__ == "__main__":
    folder, *chosen = (Path(argument).resolve() for argument in sys.argv[1:])
    main(folder, chosen or sorted(HERE.glob("*.md")))
