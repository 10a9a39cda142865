"""From a test's outcomes to its row: level, power, effects, bands and design."""

from typing import NamedTuple

import numpy as np
from scipy.stats import false_discovery_control

from .frame import Case, Outcome

# Percentages.
_LEAST_NULL, _MOST_NULL, _MOST_FALSE, _LEAST_COVERED = 3.0, 6.5, 8.0, 90.0
_MOST_TAIL, _MOST_REAL_TAIL = 0.35, 0.5
_SHARE_OF_PEER, _SPARSE_SHARE_OF_PEER = 0.97, 0.9

HEADER = (
    *("null, % below 0.05 / 0.001", "false, %", "power, %", "best peer", "obvious missed"),
    *("absurd effects", "covered, %", "design found", "fails"),
)


class Rate(NamedTuple):
    """A percentage pooled over draws. Genes are correlated, so each draw is one cluster."""

    value: float
    error: float

    @classmethod
    def of(cls, hits: list[np.ndarray]) -> "Rate | None":
        sums, sizes = np.array([(own.sum(), own.size) for own in hits]).reshape(-1, 2).T
        if (total := sizes.sum()) == 0:
            return None
        share = sums.sum() / total
        error = np.concatenate([np.ravel(own) for own in hits]).std() / np.sqrt(total)
        if len(hits) > 2:
            error = max(error, (sums - share * sizes).std(ddof=1) * np.sqrt(len(hits)) / total)
        return cls(100 * share, 100 * error)

    def is_above(self, limit: float) -> bool:
        return self.value - 2 * self.error > limit

    def is_below(self, limit: float) -> bool:
        return self.value + 2 * self.error < limit


class Record(NamedTuple):
    """How one method's p-values did. Power is the share of changed genes with `padj` below 0.05."""

    null: Rate | None
    tail: Rate | None
    false: Rate | None
    power: Rate | None
    found: list[np.ndarray]

    @classmethod
    def of(cls, outcomes: list[Outcome], pvalues: list[np.ndarray]) -> "Record":
        nulls, false, found = [], [], []
        for outcome, own in zip(outcomes, pvalues, strict=True):
            called = _called(own)
            if outcome.is_changed is None:
                found.append(called)
                continue
            changed = np.broadcast_to(np.asarray(outcome.is_changed, dtype=bool), own.shape)
            nulls.append(own[~changed & ~np.isnan(own)])
            if changed.any():
                false.append(~changed[called])
                found.append(called[changed])
        null, tail = (Rate.of([own < level for own in nulls]) for level in (0.05, 0.001))
        return cls(null, tail, Rate.of(false), Rate.of(found), found)

    def is_liberal(self, is_real: bool) -> bool:
        limits = _MOST_NULL, _MOST_REAL_TAIL if is_real else _MOST_TAIL, _MOST_FALSE
        return any(own and own.is_above(most) for own, most in zip(self, limits, strict=False))

    def is_behind(self, peer: "Record", share: float) -> bool:
        """Of this share of the peer's power. The two are compared gene by gene."""
        gaps = [own - share * other for own, other in zip(self.found, peer.found, strict=True)]
        lead = Rate.of(gaps)
        return bool(lead and lead.is_below(0))

    @property
    def level(self) -> str:
        return f"{self.null.value:.1f} / {self.tail.value:.2f}" if self.null and self.tail else ""


def judge(case: Case, outcomes: list[Outcome]) -> list[str]:
    """The cells under `HEADER`. A rate fails if it is two standard errors beyond its limit."""
    pvalues = [own.table["pvalue"].to_numpy(dtype=float) for own in outcomes]
    ours = Record.of(outcomes, pvalues)
    peer, is_behind = _best_peer(case, outcomes, ours)
    n_missing = sum(_n_missing(own) for own in outcomes)
    missed = [
        ~_called(found)[np.asarray(own.is_obvious)]
        for own, found in zip(outcomes, pvalues, strict=True)
        if own.is_obvious is not None
    ]
    n_missed, n_obvious = sum(own.sum() for own in missed), sum(map(len, missed))
    n_absurd = sum(_n_absurd(own) for own in outcomes)
    covered = Rate.of([np.asarray(o.is_covered) for o in outcomes if o.is_covered is not None])
    designs = [own.design_found for own in outcomes if own.design_found is not None]
    is_timid = ours.null and ours.null.is_below(_LEAST_NULL) and not case.may_be_conservative
    fails = {
        "level": ours.is_liberal(case.is_real) or is_timid or n_missing,
        "power": n_missed or is_behind,
        "effects": n_absurd,
        "bands": covered and covered.is_below(_LEAST_COVERED),
        "design": not all(designs),
    }
    return [
        ours.level + f" ({n_missing} missing)" * bool(n_missing),
        _shown(ours.false),
        _shown(ours.power),
        peer,
        f"{n_missed} of {n_obvious}" if missed else "",
        str(n_absurd),
        _shown(covered),
        ("yes" if all(designs) else "no") if designs else "",
        ", ".join(name for name, failed in fails.items() if failed),
    ]


def _best_peer(case: Case, outcomes: list[Outcome], ours: Record) -> tuple[str, bool]:
    """The most powerful of those that hold their level, and whether it is ahead of us."""
    records = {
        name: Record.of(outcomes, [np.asarray(own.peers[name], dtype=float) for own in outcomes])
        for name in outcomes[0].peers
    }
    if not records:
        return "", False
    name, best = max(
        records.items(),
        key=lambda own: (not own[1].is_liberal(case.is_real), own[1].power or (0, 0)),
    )
    text = "; ".join(filter(None, [best.level, _shown(best.power)]))
    if best.is_liberal(case.is_real):
        return f"{name}, liberal: {text}", False
    share = _SPARSE_SHARE_OF_PEER if case.may_be_conservative else _SHARE_OF_PEER
    return f"{name}: {text}", ours.is_behind(best, share)


def _called(pvalues: np.ndarray) -> np.ndarray:
    called, known = np.zeros(len(pvalues), dtype=bool), ~np.isnan(pvalues)
    called[known] = false_discovery_control(pvalues[known].clip(0, 1)) < 0.05
    return called


def _n_missing(outcome: Outcome) -> int:
    table = outcome.table
    is_filtered = table["status"].isin(["low counts", "all zero"]) if "status" in table else False
    return int((table["pvalue"].isna() & np.logical_not(is_filtered)).sum())


def _n_absurd(outcome: Outcome) -> int:
    table = outcome.table
    effects = table.filter(["log2_fold_change", "effect"]).to_numpy(dtype=float)
    absurd = ~np.isfinite(effects).all(axis=1) & table["pvalue"].notna().to_numpy()
    return int((absurd if outcome.is_absurd is None else absurd | outcome.is_absurd).sum())


def _shown(rate: Rate | None) -> str:
    return f"{rate.value:.1f}" if rate else ""
