import re
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/lineages.md", "docs/timecourse.md", "docs/branches.md"]
)
def test_examples_run(page):
    names = {}
    for example in re.findall(
        r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S
    ):
        exec(example, names)
    plt.close("all")
    assert isinstance(names["fit"].genes, pd.DataFrame)
