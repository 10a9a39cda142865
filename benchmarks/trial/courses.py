"""Samples over measured time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

import genecurve as gc

from .frame import Case, Draw, Outcome, beyond_counts, obvious
from .peers import linear_peers

N_BANDS = 100  # Of the changed genes, how many have their bands checked.
SHAPES = (
    lambda u: u - 0.5,
    lambda u: np.exp(-(((u - 0.4) / 0.25) ** 2)) - 0.5,
    lambda u: np.tanh(8 * (u - 0.3)) / 2,
    lambda u: 0.5 - np.exp(-4 * u),
)


@dataclass
class Course:
    """A tenth of the genes change over time, and another tenth differ in the last condition."""

    name: str
    times: Sequence[float]
    n_series: Sequence[int]  # In each condition.
    change: float = 1
    dispersion: Sequence[float] = (0.08,)
    log_mean: float = 5
    level_sd: float = 0  # If it is not 0, series are subjects.
    slope_sd: float = 0
    rho: float = 0
    white_share: float = 0
    n_cycles: float = 0  # If it is not 0, genes oscillate.
    changed_share: float = 0.1
    missing: float = 0  # If it is not 0, the values are logs.
    n_genes: int = 3000

    def samples(self) -> pd.DataFrame:
        rows = [
            (time, f"c{condition}", f"s{condition}_{series}")
            for condition, count in enumerate(self.n_series)
            for series in range(count)
            for time in self.times
        ]
        return pd.DataFrame(rows, columns=["time", "condition", "subject"])

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values, the true links, and whether each gene changes over time and by condition."""
        obs, size, n_times = self.samples(), self.n_genes, len(self.times)
        place = np.tile(np.linspace(0, 1, n_times), len(obs) // n_times)[:, None]
        tenth = np.arange(size) // (self.changed_share * size)
        is_changed = np.array([tenth == 0, (tenth == 1) & (len(self.n_series) > 1)])
        shapes = np.hstack([shape(place) for shape in SHAPES])[:, np.arange(size) % len(SHAPES)]
        if self.n_cycles:
            shapes = np.sin(2 * np.pi * (self.n_cycles * place + rng.random(size))) / 2
        condition = pd.factorize(obs["condition"])[0]
        is_last = (condition == condition.max())[:, None]
        sizes = self.change * rng.uniform(0.5, 2, size) * rng.choice([-1, 1], size)
        links = sizes * (is_changed[0] * shapes + is_changed[1] * is_last * (shapes + 0.3))
        links += rng.normal(self.log_mean, 1.5, size)

        noise = rng.normal(size=(sum(self.n_series), n_times, size))
        for step in range(1, n_times):
            noise[:, step] = (
                self.rho * noise[:, step - 1] + (1 - self.rho**2) ** 0.5 * noise[:, step]
            )
        white = self.white_share**0.5 * rng.normal(size=links.shape)
        noise = (1 - self.white_share) ** 0.5 * noise.reshape(links.shape) + white
        variances = np.resize(self.dispersion, len(self.n_series))[condition, None]
        variances = variances * rng.lognormal(0, 0.6, size)
        logs = links + np.sqrt(variances) * noise
        for sd, weight in ((self.level_sd, 1), (self.slope_sd, 2 * place - 1)):
            own = rng.normal(0, sd * rng.lognormal(0, 0.3, size), (sum(self.n_series), size))
            logs += weight * own.repeat(n_times, axis=0)
        if self.missing:
            return np.where(rng.random(logs.shape) < self.missing, np.nan, logs), links, is_changed
        depth = rng.normal(0, 0.2, (len(obs), 1))
        return rng.poisson(np.exp(logs - variances / 2 + depth)), links, is_changed


SIX, EIGHT, POWERS = range(6), range(8), (0, 1, 2, 4, 8, 24, 72)
COURSES = [
    Course("4 times x 3", range(4), [3]),
    Course("6 times x 2", SIX, [2]),
    Course("6 times x 3, dispersion 0.5", SIX, [3], 2, [0.5]),
    Course("6 times x 3 x 2, sparse", SIX, [3, 3], 2, [0.3], log_mean=0),
    Course("7 times by powers x 3 x 2", POWERS, [3, 3]),
    Course("8 times, 2 noisy v 6", EIGHT, [2, 6], dispersion=[0.12, 0.03]),
    Course("8 times x 3 x 2, 10% missing", EIGHT, [3, 3], missing=0.1),
    Course("4 groups of 2 subjects, 3 times", range(3), [2] * 4, level_sd=0.15),
    Course("5 v 5 subjects with slopes", EIGHT, [5, 5], 1, [0.03], level_sd=0.2, slope_sd=0.25),
    Course("3 v 3 subjects, rho 0.6", range(10), [3, 3], level_sd=0.2, rho=0.6),
    Course("one series of 12", range(12), [1], 2),
    Course("one series of 48, rho 0.6", range(48), [1], 1.5, rho=0.6),
    Course("one series of 24, half oscillate", range(24), [1], 1, n_cycles=2, changed_share=0.5),
    Course("8 days in 300 times", range(300), [1], 0.5, n_cycles=8, n_genes=400),
]
PANEL = Course("40 genes, drift", range(60), [1], 0, rho=0.95, white_share=0.5, n_genes=40)


def simulated(course: Course, draw: Draw) -> dict[str, Outcome]:
    values, links, is_changed = course.draw(draw.rng)
    obs, has_conditions = course.samples(), len(course.n_series) > 1
    obs = obs if course.level_sd else obs.drop(columns="subject")
    fit = gc.fit_timecourse(
        values, "time", condition="condition" if has_conditions else None, obs=obs, n_jobs=1
    )
    is_changed &= course.change != 0
    n_shapes = max(min(3, len(course.times) - 1), int(2.5 * course.n_cycles))
    curve, blocks = f"ns(rank(time), {n_shapes})", ["subject"] * bool(course.level_sd)
    full = f"~ {curve}" + " * condition" * has_conditions
    tests = {
        "time": (fit.test_time(), is_changed.any(axis=0), "~ 1" + " + condition" * has_conditions)
    }
    if has_conditions:
        tests["condition"] = fit.test_condition(), is_changed[1], f"~ {curve}"
        tests["shape"] = fit.test_condition("shape"), is_changed[1], f"~ {curve} + condition"
    outcomes = {}
    for name, (table, truth, null) in tests.items():
        outcomes[name] = outcome = Outcome(table, truth)
        if not course.missing:
            outcome.peers = linear_peers(draw, table, values, obs, full, null, *blocks)
            outcome.is_absurd = beyond_counts(table, values)
    if course.level_sd:
        outcomes["time"].design_found = any("'subject'" in note for note in fit.notes)
    if course.change:
        outcomes["time"].is_covered = _are_covered(fit, course, links)
    return outcomes


def _are_covered(fit: gc.TimecourseFit, course: Course, links: np.ndarray) -> np.ndarray:
    """Whether the first condition's whole curve is in its simultaneous band."""
    genes = np.flatnonzero(fit.genes["status"][:N_BANDS] == "ok")
    first = fit.conditions[:1] or None
    band = fit.predict(course.times, genes, conditions=first, band="simultaneous")
    lower, upper = (
        band[f"count_{end}"].to_numpy().reshape(len(genes), -1) for end in ("lower", "upper")
    )
    truth = links[: len(course.times), genes].T
    if not course.missing:
        # The typical depth is the fit's own, so the truth is put on it by the flat genes.
        flat = np.arange(course.n_genes * 3 // 4, course.n_genes)
        fitted = fit.predict(course.times, flat, conditions=first).groupby("gene")["count"].mean()
        truth = np.exp(truth + np.nanmedian(np.log(fitted) - links[0, flat]))
    return ((lower <= truth) & (truth <= upper)).all(axis=1)


def nested_animals(draw: Draw) -> dict[str, Outcome]:
    """Each animal gives a treated and a control side, at one of ten uneven times."""
    hours = np.repeat([0, 2, 3, 6, 9, 14, 26, 50, 74, 170], [2, 3, 3, 3, 2, 4, 4, 4, 1, 4]).repeat(
        2
    )
    obs = pd.DataFrame({"time": hours, "side": ["a", "b"] * 30, "animal": np.arange(60) // 2})
    rng, is_changed = draw.rng, np.arange(3000) < 300
    pulse = (obs["side"] == "b") * np.exp(-((np.log1p(hours) - 2) ** 2))
    links = rng.normal(5, 1.3, 3000) + rng.normal(0, 0.3, (30, 3000)).repeat(2, axis=0)
    links += np.outer(pulse, is_changed * rng.choice([-1, 1], 3000) * rng.uniform(0.5, 1.2, 3000))
    counts = rng.poisson(rng.gamma(25, np.exp(links) / 25))
    table = gc.fit_timecourse(counts, "time", condition="side", obs=obs, n_jobs=1).test_time()
    model = "~ ns(rank(time), 4) * side", "~ side", "animal"
    return {"time": Outcome(table, is_changed, linear_peers(draw, table, counts, obs, *model))}


def real(name: str, condition: str, subject: str | None, draw: Draw) -> dict[str, Outcome]:
    """Peers have time as a factor. Obvious genes are those at the time with the most."""
    data = draw.public(name)
    counts, obs = data.to_df().to_numpy(), data.obs
    fit = gc.fit_timecourse(data, "time", condition=condition, subject=subject or False, n_jobs=1)
    cells = [(obs["time"] == time).to_numpy() for time in np.unique(obs["time"])]
    first, second = ((obs[condition] == level).to_numpy() for level in fit.conditions)
    plain = {
        "time": [obvious(counts, cells[0], own & second) for own in cells[1:]],
        "condition": [obvious(counts, own & first, own & second) for own in cells[1:]],
    }
    tables = {"time": fit.test_time(), "condition": fit.test_condition()}
    nulls = {"time": "~ 1" if name == "tcell" else f"~ {condition}", "condition": "~ factor(time)"}
    outcomes, blocks = {}, [subject] if subject else []
    for test, table in tables.items():
        model = f"~ factor(time) * {condition}", nulls[test], *blocks
        peers = linear_peers(draw, table, counts, obs, *model)
        absurd = beyond_counts(table, counts)
        outcomes[test] = Outcome(table, None, peers, np.any(plain[test], axis=0), absurd)
    return outcomes


CASES = [
    *(
        Case(own.name, partial(simulated, own), is_quick=True, may_be_conservative=own.log_mean < 2)
        for own in COURSES
    ),
    Case(PANEL.name, partial(simulated, PANEL), 30),
    Case("animals nested in times", nested_animals, is_quick=True),
    Case("fission", partial(real, "fission", "condition", None), is_real=True),
    Case("cll", partial(real, "cll", "condition", "donor"), is_real=True),
    Case("tcell", partial(real, "tcell", "condition", "donor"), is_real=True),
    Case("liver_diet", partial(real, "liver_diet", "diet", None), is_real=True),
]
