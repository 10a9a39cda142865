"""Progression and fates. A draw is many data sets, whose lineages are the rows of one table."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logit

import genecurve as gc

from .frame import Case, Draw, Outcome

N_SETS = 50


@dataclass(frozen=True)
class Design:
    n_donors: tuple[int, int]
    n_cells: tuple[int, int] = (300, 300)  # Of a typical sample, in each condition.
    spread: float = 0.5  # Of the samples' log sizes.
    donor_sd: tuple[float, float] = (0.25, 0.25)
    n_paired: int = 0
    log_odds: float = -0.8  # Of the second fate.
    age_effect: float = 0  # The treated are older.
    change: float = 0.6


def cells_of(design: Design, delay: float, fate: float, rng: np.random.Generator) -> pd.DataFrame:
    first, second = design.n_donors
    treated = np.repeat([0, 1], design.n_donors)
    donor = np.r_[:first, np.arange(second) + first - design.n_paired]
    sizes = np.take(design.n_cells, treated) * rng.lognormal(0, design.spread, len(donor))
    shifts = rng.normal(0, np.take(design.donor_sd, treated), (2, len(donor)))
    if design.n_paired:
        shifts += rng.normal(0, 0.5, (2, len(donor)))[:, donor]
    ages = rng.normal(treated, 1)
    shifts += design.age_effect * ages + np.outer([-delay, fate], treated)
    sample = np.repeat(range(len(donor)), np.ceil(sizes).astype(int))
    time = expit(rng.normal(shifts[0, sample], 1.2))
    is_second = rng.random(len(sample)) < expit(design.log_odds + shifts[1, sample])
    weight = np.where(time > 0.3, is_second, 0.5)
    columns = {"treated": treated[sample], "donor": donor[sample], "age": ages[sample]}
    return pd.DataFrame({"time": time, "weight_1": 1 - weight, "weight_2": weight, **columns})


def t_test(values: pd.Series, is_paired: bool) -> float:
    """The peer, on one number per donor and condition. It knows which cells are decided."""
    both = values.unstack("treated")
    if is_paired:
        return stats.ttest_rel(*both.dropna().T.to_numpy()).pvalue
    return stats.ttest_ind(both[0].dropna(), both[1].dropna()).pvalue


def simulated(design: Design, draw: Draw) -> dict[str, Outcome]:
    """Each test's null has the other's change, as a delay must not pass for a change of fate."""
    rows: dict[str, list[dict[str, float]]] = {"progression": [], "fates": [], "density": []}
    covariates, is_paired = "~ age" if design.age_effect else None, design.n_paired > 0
    for position in range(N_SETS):
        is_delayed = position % 2 == 0
        delay, fate = design.change * is_delayed, 1.5 * design.change * (not is_delayed)
        cells = cells_of(design, delay, fate, draw.rng)
        moved = gc.compare_progression(
            cells, "time", "weight", condition="treated", donor="donor", covariates=covariates
        )
        row, by = moved.test_progression().iloc[0], [cells["donor"], cells["treated"]]
        peer = t_test(cells["time"].groupby(by).mean(), is_paired)
        holds = row["lower"] < 0 < row["upper"] if not is_delayed else np.nan
        rows["progression"].append(_row(row["pvalue"], is_delayed, peer, holds))
        band = moved.difference("1")
        holds = ((band["lower"] < 0) & (band["upper"] > 0)).mean() if not is_delayed else np.nan
        rows["density"].append(_row(row["pvalue_density"], is_delayed, np.nan, holds))

        row = moved.test_fates().iloc[1]
        decided = cells["weight_2"].where(cells["time"] > 0.3).groupby(by).agg(["sum", "count"])
        peer = t_test(logit((decided["sum"] + 0.5) / (decided["count"] + 1)), is_paired)
        holds = row["lower"] < fate / np.log(2) < row["upper"]
        rows["fates"].append(_row(row["pvalue"], not is_delayed, peer, holds))
    return {test: _outcome(pd.DataFrame(own)) for test, own in rows.items()}


def _row(pvalue: float, is_changed: bool, peer: float, holds: float) -> dict[str, float]:
    return {"pvalue": pvalue, "is_changed": is_changed, "peer": peer, "holds": float(holds)}


def _outcome(table: pd.DataFrame) -> Outcome:
    peers = {"t test": table["peer"].to_numpy()} if table["peer"].notna().any() else {}
    is_covered = table["holds"].dropna().to_numpy()
    return Outcome(table, table["is_changed"].to_numpy(), peers, is_covered=is_covered)


def split_donors(name: str, trajectory: tuple[str, ...], draw: Draw) -> dict[str, Outcome]:
    """Real donors in two halves: in every way if they are few, and otherwise at random.

    A lineage that one half has no cells on has no mean time, and its row is left out.
    """
    cells, found = draw.public(name).obs, []
    donors = list(cells["donor"].unique())
    halves = [draw.rng.permutation(donors)[: len(donors) // 2] for _ in range(10 * N_SETS)]
    for half in combinations(donors[1:], len(donors) // 2) if len(donors) <= 10 else halves:
        group = cells["donor"].isin(half)
        found.append(gc.compare_progression(cells, *trajectory, condition=group, donor="donor"))
    times = pd.concat(own.test_progression().query("status == 'ok'") for own in found)
    return {
        "progression": Outcome(times),
        "fates": Outcome(pd.concat(own.test_fates() for own in found)),
        "density": Outcome(times.assign(pvalue=times["pvalue_density"])),
    }


DESIGNS = {
    "3 v 3": Design((3, 3), change=1),
    "5 v 5": Design((5, 5)),
    "12 v 12": Design((12, 12), change=0.3),
    "3 v 3, no donor variance": Design((3, 3), donor_sd=(0, 0), change=0.4),
    "5 v 5, very unequal samples": Design((5, 5), spread=1.5, donor_sd=(0.1, 0.1), change=0.4),
    "4 noisy v 12": Design((4, 12), donor_sd=(0.5, 0.15)),
    "3 pairs": Design((3, 3), n_paired=3, change=1.2),
    "6 pairs": Design((6, 6), n_paired=6),
    "4 pairs and 4 single": Design((6, 6), n_paired=4),
    "8 v 8, tenfold depth gap, a rare fate": Design((8, 8), (60, 600), log_odds=-3.5, change=0.8),
    "8 v 8, older": Design((8, 8), age_effect=0.3),
}
# Where donors differ little, the densities' test is held back by the cells' own noise.
CASES = [
    *(
        Case(name, partial(simulated, own), 20, may_be_conservative=max(own.donor_sd) < 0.2)
        for name, own in DESIGNS.items()
    ),
    Case("bone_marrow", partial(split_donors, "bone_marrow", ("pseudotime",)), is_real=True),
    # It has no trajectory, so its cell types stand for fates, and the cells' depths for time.
    Case("autism", partial(split_donors, "autism", ("log_depth", "cell_type")), is_real=True),
]
