"""Groups of samples."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

import genecurve as gc

from .frame import Case, Draw, Outcome, beyond_counts, obvious
from .peers import linear_peers

N_GENES, N_CHANGED = 5000, 500


@dataclass
class Design:
    name: str
    group: np.ndarray
    log2_change: float = 1
    dispersion: np.ndarray | float = 0.1
    log_mean: float = 5
    log_depth: np.ndarray | float = 0
    has_long_tails: bool = False
    donor: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=int))
    donor_sd: float = 0

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Counts and the true changes. Genes vary in their dispersions and their donors' SDs."""
        shape = len(self.group), N_GENES
        changes = np.resize([1, -1], N_GENES) * self.log2_change * (np.arange(N_GENES) < N_CHANGED)
        changes = changes * rng.uniform(0.5, 2.5, N_GENES)
        links = rng.normal(self.log_mean, 1.5, N_GENES) + np.outer(
            self.group - 0.5, changes
        ) * np.log(2)
        links += (self.log_depth + rng.normal(0, 0.2, shape[0]))[:, None]
        if self.donor_sd:
            sds = self.donor_sd * rng.lognormal(0, 0.4, N_GENES)
            links += rng.normal(0, sds, (self.donor.max() + 1, N_GENES))[self.donor]
        dispersion = np.outer(self.dispersion * np.ones(shape[0]), rng.lognormal(0, 0.6, N_GENES))
        if self.has_long_tails:
            noise = np.exp(np.minimum(np.sqrt(dispersion / 2) * rng.standard_t(4, shape), 10))
        else:
            noise = rng.gamma(1 / dispersion, dispersion)
        return rng.poisson(np.exp(links) * noise), changes


def two(first: int, second: int) -> np.ndarray:
    return np.repeat([0, 1], [first, second])


DESIGNS = [
    Design("2 v 2", two(2, 2), dispersion=0.05),
    Design("3 v 3", two(3, 3)),
    Design("3 v 3, dispersion 0.4", two(3, 3), 2, 0.4),
    Design("3 v 20", two(3, 20), 1.5, 0.4),
    Design("50 v 50, dispersion 1", two(50, 50), 0.7, 1, log_mean=3),
    Design("10 v 10, sparse", two(10, 10), 1.5, 0.3, log_mean=0),
    Design("5 v 5, tenfold depth gap", two(5, 5), log_mean=1, log_depth=2.3 * two(5, 5)),
    Design("6 v 6, long tails", two(6, 6), dispersion=0.2, has_long_tails=True),
    Design("10 noisy v 30", two(10, 30), 0.7, 0.36 - 0.27 * two(10, 30)),
    Design(
        "4 v 4 donors of 3 samples", two(12, 12), 1, 0.04, donor=np.arange(24) // 3, donor_sd=0.3
    ),
    Design("within 6 donors", np.arange(12) % 2, 0.5, 0.04, donor=np.arange(12) // 2, donor_sd=0.6),
]


def simulated(design: Design, draw: Draw) -> dict[str, Outcome]:
    counts, changes = design.draw(draw.rng)
    obs, blocks = pd.DataFrame({"group": np.array(["a", "b"])[design.group]}), []
    if design.donor_sd:
        obs["donor"], blocks = design.donor, ["donor"]
    fit = gc.fit_groups(counts, "~ group", obs=obs, n_jobs=1)
    table, is_changed = fit.test(), changes != 0
    covered = (table["lower"] < changes) & (changes < table["upper"])
    outcome = Outcome(
        table,
        is_changed,
        linear_peers(draw, table, counts, obs, "~ group", "~ 1", *blocks),
        is_absurd=beyond_counts(table, counts),
        is_covered=covered[is_changed & table["pvalue"].notna()].to_numpy(),
        design_found=any("donor" in note for note in fit.notes) if blocks else None,
    )
    return {"group": outcome}


def tb_split(sizes: tuple[int, int], draw: Draw) -> dict[str, Outcome]:
    tb = draw.public("tb")
    alike = np.flatnonzero(tb.obs["treatment"] == tb.obs["treatment"].iloc[0])
    obs = pd.DataFrame({"group": np.array(["a", "b"])[two(*sizes)]})
    counts = tb.X[draw.rng.choice(alike, len(obs), replace=False), draw.rng.integers(6) :: 6]
    table = gc.fit_groups(counts, "~ group", obs=obs, n_jobs=1).test()
    peers = {
        f"our {own}": gc.fit_groups(counts, "~ group", obs=obs, method=own).test()["pvalue"]
        for own in ("ql", "voom")
    }
    return {"group": Outcome(table, peers=peers, is_absurd=beyond_counts(table, counts))}


def tb_donors(draw: Draw) -> dict[str, Outcome]:
    tb = draw.public("tb")
    donors, names = pd.factorize(tb.obs["donor"])
    obs = tb.obs.assign(group=draw.rng.permutation(np.resize(["a", "b"], len(names)))[donors])
    counts = tb.X[:, draw.rng.integers(6) :: 6]
    return {
        "group": Outcome(gc.fit_groups(counts, "~ treatment + group", obs=obs, n_jobs=1).test())
    }


def tcell_day(draw: Draw) -> dict[str, Outcome]:
    tcell = draw.public("tcell")
    day = tcell[tcell.obs["time"] == 24]
    counts, is_active = day.to_df().to_numpy(), (day.obs["condition"] == "act").to_numpy()
    table = gc.fit_groups(day, "~ donor + condition", n_jobs=1).test()
    peers = linear_peers(draw, table, counts, day.obs, "~ donor + condition", "~ donor")
    plain = obvious(counts, is_active, ~is_active)
    return {"condition": Outcome(table, None, peers, plain, beyond_counts(table, counts))}


CASES = [
    *(
        Case(own.name, partial(simulated, own), is_quick=True, may_be_conservative=own.log_mean < 2)
        for own in DESIGNS
    ),
    *(
        Case("tb, random {} v {}".format(*sizes), partial(tb_split, sizes), 200, is_real=True)
        for sizes in ((3, 3), (6, 6), (3, 15))
    ),
    Case("tb, between random donors", tb_donors, 200, is_real=True),
    Case("tcell at 24 h", tcell_day, is_real=True),
]
