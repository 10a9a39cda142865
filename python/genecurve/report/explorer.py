"""The page of a fit of genes: its tables and plots, and the sections below them."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..stats.results import ALPHA
from .analysis import Analysis
from .columns import DESIGN, Column, explain_status
from .page import Page
from .quality import quality_sections
from .sections import Section
from .sheets import Sheets, Store

_NAMED_GENES, _NAMED_SETS = 6, 3
_MODULES = {
    "shape": Column("commonest shape", "Among each member's clearest curve."),
    "peak": Column("typical peak", "When those curves are typically highest."),
    "sets": Column(
        "rich in",
        "The gene sets that the module holds more of than chance would give (hypergeometric padj "
        f"< {ALPHA}). This describes a module, and is no test that a set changes.",
    ),
}


def write_explorer(
    path: str | os.PathLike[str],
    analysis: Analysis,
    notes: Sequence[str] = (),
    sets: Analysis | None = None,
    more: Sequence[Section] = (),
) -> None:
    view, store = analysis.view, Store()
    lists, methods, members = [Sheets(analysis, store).data()], analysis.methods(), None
    if sets:
        members = _members(sets, view.genes.index)
        lists.append(Sheets(sets, store).data() | {"members": _packed(members, store)})
        methods += [
            sets.view.set_scoring(),
            "The scores were fitted and tested with the same design, as Gaussian values, and "
            "their p-values were adjusted across sets.",
            sets.view.set_moderation(),
        ]
        notes = [*notes, *(own for own in sets.view.notes() if own.startswith("Sets with"))]
    methods += [sentence for section in more for sentence in section.methods]
    sections = [
        *_modules(analysis, members),
        *more,
        *quality_sections(analysis),
        _statuses(analysis),
        *_design(analysis),
    ]
    Page(
        view.title if view.row_noun == "gene" else f"{view.title}: gene sets",
        view.shown_design(),
        list(dict.fromkeys([*view.notes(), *notes, *analysis.skipped])),
        sections,
        methods,
        view.settings,
        {"lists": lists, "arrays": store.arrays},
        store.shares,
    ).write(path)


def _members(sets: Analysis, genes: pd.Index) -> dict[str, np.ndarray]:
    """The positions of each set's genes."""
    pairs = sets.fit.set_genes[["set", "gene"]].drop_duplicates()
    places = pd.DataFrame({"gene": genes, "position": np.arange(len(genes))})
    pairs = pairs.merge(places, on="gene")
    found, positions = pairs.groupby("set", observed=True).indices, pairs["position"].to_numpy()
    return {name: positions[found.get(name, [])] for name in sets.view.genes.index}


def _packed(members: dict[str, np.ndarray], store: Store) -> dict[str, Any]:
    ends = np.cumsum([len(own) for own in members.values()])
    genes = np.concatenate(list(members.values()))
    return {"ends": store.add(ends, "i4"), "genes": store.add(genes, "i4")}


def _modules(analysis: Analysis, members: dict[str, np.ndarray] | None) -> list[Section]:
    ranked, genes, noun = analysis.ranked, analysis.view.genes, analysis.view.row_noun
    if "cluster" not in ranked or ranked["cluster"].nunique() < 2:
        return []
    first = ranked[~ranked.index.duplicated()]
    names = first.get("symbol", first[noun]).replace("", None).fillna(first[noun]).astype(str)
    shapes = first["shape"]
    if len(labels := ranked["comparison"].unique()) > 1:
        curves = {own: analysis.comparison("comparison", own) for own in labels}
        shapes = shapes + " (" + first["comparison"].map(curves) + ")"
    table = pd.DataFrame(
        {
            f"{noun}s": first.groupby("cluster").size(),
            "shape": shapes.groupby(first["cluster"]).agg(lambda own: own.mode().min()),
            "peak": _typical_peaks(first, analysis.view.period),
            f"leading {noun}s": names.groupby(first["cluster"]).agg(
                lambda own: ", ".join(own.iloc[:_NAMED_GENES])
            ),
        }
    )
    if members:
        modules = first["cluster"].sort_index().set_axis(genes.index)
        named = {name: list(genes.index[own]) for name, own in members.items() if len(own)}
        rich = analysis.fit.over_representation(named, modules, min_genes=1)
        rich = rich[rich["padj"] < ALPHA].groupby("cluster")["set"]
        table["sets"] = rich.agg(lambda own: ", ".join(map(str, own.iloc[:_NAMED_SETS])))
    caption = (
        f"The {noun}s that change, grouped by the look of their curves. Choose a module above the "
        "table to list and draw its members."
    )
    table = table.rename_axis("module").reset_index()
    return [Section("Modules", caption, table, columns=_MODULES, is_result=True)]


def _typical_peaks(rows: pd.DataFrame, period: float | None) -> pd.Series:
    """On a cycle, the last times are next to the first."""
    if period is None:
        return rows.groupby("cluster")["peak_time"].median()
    turns = np.exp(2j * np.pi * rows["peak_time"] / period)
    means = turns.groupby(rows["cluster"]).agg(lambda own: np.angle(own.sum())).map(np.real)
    return means * period / (2 * np.pi) % period


def _statuses(analysis: Analysis) -> Section:
    view = analysis.view
    counts = view.statuses()
    rows: list[Any] = [
        (own, count, explain_status(own, view.row_noun)) for own, count in counts.items()
    ]
    in_tests = (own["status"].unique() for own in analysis.tests.values() if "status" in own)
    for own in dict.fromkeys(np.concatenate([analysis.ranked["status"].unique(), *in_tests])):
        if own not in counts:
            rows.append((own, "in some tables", explain_status(own, view.row_noun)))
    table = pd.DataFrame(rows, columns=["status", f"{view.row_noun}s", "meaning"])
    return Section(f"{view.row_noun.title()} statuses", "", table)


def _design(analysis: Analysis) -> list[Section]:
    if (table := analysis.view.table()) is None:
        return []
    return [Section(analysis.view.table_title, "", table, columns=DESIGN)]
