"""Prints a row for each design, data set and test. From benchmarks/, run `python -m trial`.

It exits with 1 if a row fails.
"""

import argparse
import re
import zlib
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import numpy as np

from common import row

from .criteria import HEADER, judge
from .frame import Case, Draw


def all_cases() -> Iterator[tuple[str, Case]]:
    for module in iter_modules([str(Path(__file__).parent)]):
        if not module.name.startswith("_"):
            for case in getattr(import_module(f"trial.{module.name}"), "CASES", []):
                yield f"{module.name}: {case.name}", case


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, help="the folder of public sets, for the real rows")
parser.add_argument("--only", default="", help="a pattern for 'module: case'")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--effort", type=float, default=1, help="scales the number of draws")
parser.add_argument("--quick", action="store_true", help="the part that CI runs")
parser.add_argument("--no-peers", action="store_true", help="do without R")
arguments = parser.parse_args()

row("case", "test", *HEADER)
print("|---" * (2 + len(HEADER)) + "|")
has_failed = False
for name, case in all_cases():
    is_left_out = (case.is_real and not arguments.data) or (arguments.quick and not case.is_quick)
    if is_left_out or not re.search(arguments.only, name):
        continue
    rng = np.random.default_rng([arguments.seed, zlib.crc32(name.encode())])
    draw = Draw(rng, arguments.data, not (arguments.quick or arguments.no_peers))
    draws = [case.run(draw) for _ in range(max(round(case.n_draws * arguments.effort), 1))]
    for test in draws[0]:
        cells = judge(case, [own[test] for own in draws])
        row(name, test, *cells)
        has_failed |= bool(cells[-1])
raise SystemExit(has_failed)
