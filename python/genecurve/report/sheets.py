"""The page's tables, as columns of bytes, so that 20,000 genes open at once."""

import base64
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..stats.results import EffectColumns
from .analysis import Analysis
from .columns import Column, filled
from .packing import MISSING, draw
from .view import Findings, log_pvalues
from .wording import Wording, counted, options_in_words

_MOST_MARKS = 200_000
# Beyond this many rows of the ranked table, a gene keeps only its clearest curves.
_MOST_ROWS = 150_000
# The ranked table's columns that show at first, in this order.
_SHOWN = (
    *("comparison", "mean", "log2_fold_change", "difference", "padj", "shape", "change"),
    *("change_time", "peak_time", "margin", "cluster", "n_matched"),
)
_TIMES = "time", "peak_time", "change_time", "breakpoint"
_RANKING = "The {gene}s whose change is both clear and large come first."
Named = dict[str, Any]


class Store:
    """The page's arrays. One that several tables have is held once."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}
        self.shares: list[str] = []  # Each picture's values, which are decoded gene by gene.

    def add(self, values: np.ndarray, kind: str) -> Named:
        with np.errstate(over="ignore"):
            content = np.asarray(values).astype(f"<{kind}").tobytes()
        return {"array": self._numbers.setdefault(content, len(self._numbers)), "type": kind}

    @property
    def arrays(self) -> list[str]:
        return [_text(content) for content in self._numbers]


class Sheets:
    """The ranked table and the tests of the genes, or of the gene sets."""

    def __init__(self, analysis: Analysis, store: Store) -> None:
        self._analysis, self._view, self._store = analysis, analysis.view, store
        self._pictures: dict[Hashable, int] = {}

    def data(self) -> Named:
        view, genes = self._view, self._view.genes
        tests = [self._test(name, table) for name, table in self._analysis.tests.items()]
        return {
            "noun": view.row_noun,
            "ids": [str(gene) for gene in genes.index],
            "symbols": genes["symbol"].fillna("").tolist() if "symbol" in genes else None,
            "about": {
                own: view.column(own, view.ranked_wording(), pd.DataFrame())._asdict()
                for own in ("gene", "symbol")
            },
            "sheets": [self._ranked(), *tests],
            "pictures": [self._picture(key) for key in self._pictures],
        }

    def _test(self, name: str, table: pd.DataFrame) -> Named:
        view, wording = self._view, self._view.wording(name, table)
        findings, shown = view.findings(table), view.columns(table)
        key = view.picture_key(name, table)
        if "mean" in table or "mean" in view.genes:
            shown = {"mean": table["mean"] if "mean" in table else view.genes["mean"]} | shown
        shown |= {own: table[own] for own in ("pvalue", "padj", "status") if own in table}
        ends = EffectColumns.of(table)
        if ends and {ends.lower, ends.upper} <= set(table):
            shown |= {"lower": table[ends.lower], "upper": table[ends.upper]}
        columns = []
        for own, values in shown.items():
            if values.notna().any():
                column = self._column(own, values, view.column(own, wording, table), table)
                if own == "comparison":
                    column["words"] = [view.comparison(label, table) for label in column["levels"]]
                columns.append(column | {"shown": not (ends and own in ("lower", "upper"))})
        sheet = self._sheet(wording, table, columns, findings)
        sheet["question"] += "".join(f" {own}" for own in options_in_words(table, view.effect_name))
        found = f"{counted(findings.found.sum(), view.row_noun)} with {findings.criterion}"
        if "pvalue" in table:
            sheet["histogram"] = np.histogram(table["pvalue"].dropna(), 20, (0, 1))[0].tolist()
        rank = pd.Series(findings.rank).rank(method="first").to_numpy()
        return sheet | {
            "name": name,
            "title": view.title_of(name, table),
            "subtitle": found,
            "level": view.level_of_test(name, table),
            "rank": self._store.add(rank, "f4"),
            "by_pvalue": findings.criterion.startswith("padj"),
            "picture": self._picture_number(key),
        }

    def _ranked(self) -> Named:
        analysis, view = self._analysis, self._view
        table, owners, parts, cut = self._ranked_rows()
        first_rows = np.unique(owners, return_index=True)[1]
        is_whole = len(first_rows) == len(view.genes)
        shown = [view.split_by, *_SHOWN, *view.also_ranked, "status"]
        if not view.has_counts:
            shown.remove("mean")
        columns = []
        for name in table.columns.drop([view.row_noun, "symbol"], errors="ignore"):
            own = analysis.columns_of_tests.get(name, (name,))[0]
            values, is_per_gene = table[name], False
            if name in analysis.columns_of_tests or name in ("mean", "cluster"):
                is_per_gene = is_whole and not view.split_by
            is_per_gene |= is_whole and len(table) == len(view.genes)
            rows = first_rows if is_per_gene else slice(None)
            source = table.iloc[rows] if name == "pvalue" else pd.DataFrame()
            if name in analysis.columns_of_tests and own == "pvalue" and is_per_gene:
                source = analysis.tests.get(analysis.columns_of_tests[name][1], source)
            column = self._column(own, values.iloc[rows], analysis.column(name), source)
            if own == "comparison":
                column["words"] = [analysis.comparison(name, label) for label in column["levels"]]
            is_shown = name in shown and bool(values.notna().any())
            place = shown.index(name) if is_shown else len(shown)
            columns.append(
                column | {"name": name, "per_gene": is_per_gene, "shown": is_shown, "place": place}
            )
        wording = view.ranked_wording()
        sheet = self._sheet(wording, analysis.rows_test, columns, view.ranked_findings(table))
        codes, levels = pd.factorize(parts)
        pictures = np.array([self._picture_number(view.ranked_picture_key(own)) for own in levels])
        return sheet | {
            "name": "results",
            "title": wording.title,
            "subtitle": "clear, large changes first",
            "question": f"{sheet['question']} {filled(_RANKING, gene=view.row_noun)} {cut}".strip(),
            "header": list(table.columns),
            "owners": self._store.add(owners, "i4"),
            "split_by": view.split_by,
            "level": None,
            "pictures": self._store.add(pictures[codes], "i4") if np.ptp(pictures) else None,
            "picture": int(pictures[0]),
        }

    def _ranked_rows(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, str]:
        """The rows that the page holds, each one's gene and level, and a word on any others."""
        table, view = self._analysis.ranked, self._view
        parts = table[view.split_by].to_numpy() if view.split_by else np.full(len(table), "")
        owners = table.index.to_numpy()
        place = pd.Series(owners).groupby([owners, pd.factorize(parts)[0]]).cumcount().to_numpy()
        most = max(_MOST_ROWS // int((place == 0).sum()), 1)
        if (is_kept := place < most).all():
            return table, owners, parts, ""
        cut = (
            f"To stay small, this page has only the first {counted(most, 'row')} of each "
            f"{view.row_noun}. The file results.tsv, or fit.table(), has them all."
        )
        return table[is_kept], owners[is_kept], parts[is_kept], cut

    def _sheet(
        self, wording: Wording, table: pd.DataFrame, columns: list[Named], findings: Findings
    ) -> Named:
        view, sentences = self._view, [wording.question]
        by_name = {column["name"]: column for column in columns}
        for name in ("comparison", "status"):
            if name in by_name and len(by_name[name]["levels"]) == 1:
                by_name[name]["shown"] = name == "status" and by_name[name]["levels"] != ["ok"]
        words = by_name.get("comparison", {}).get("words", [])
        is_worth_naming = len(words) > 1 or not wording.is_of_curves
        if len(words) == 1 and is_worth_naming:
            sentences.append(f"The comparison is {words[0]}.")
        if wording.effect and view.effect_name in by_name:
            sentences.append(f"The effect is {wording.effect}.")
        return {
            "question": filled(" ".join(filter(None, sentences)), gene=view.row_noun),
            "columns": columns,
            "effect": next((own for own in view.filtered_effects if own in by_name), None),
            "names_comparison": is_worth_naming,
            "is_signed": not wording.is_range,
            "interval": view.column("interval", wording, table)._asdict(),
            "criterion": findings.criterion,
            "found": self._store.add(findings.found, "u1"),
        }

    def _column(self, name: str, values: pd.Series, column: Column, table: pd.DataFrame) -> Named:
        """Numbers in single precision, the logs of p-values, or the codes of sorted labels."""
        described = {"name": name, **column._asdict()}
        if values.dtype.kind == "M":
            values = values.dt.round("s")
        if not pd.api.types.is_numeric_dtype(values) or pd.api.types.is_bool_dtype(values):
            codes, found = pd.factorize(values, sort=True)
            if len(found) < MISSING:
                stored = self._store.add(np.where(codes < 0, MISSING, codes), "u1")
            else:
                stored = self._store.add(np.where(codes < 0, np.nan, codes), "f4")
            return described | {"kind": "label", "levels": list(found.astype(str)), **stored}
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        if name == "pvalue" and "pvalue" in table:
            return described | {"kind": "p", **self._store.add(log_pvalues(table), "f4")}
        if name.startswith(("pvalue", "padj")):
            with np.errstate(divide="ignore"):
                return described | {"kind": "p", **self._store.add(np.log10(numbers), "f4")}
        if name in _TIMES and np.nanmax(np.abs(numbers), initial=0) >= 1000:
            # Years, or seconds since some epoch, differ only in their last digits.
            return described | {"kind": "time", **self._store.add(numbers, "f8")}
        return described | {"kind": "number", **self._store.add(numbers, "f4")}

    def _picture_number(self, key: Hashable) -> int:
        return self._pictures.setdefault(key, len(self._pictures))

    def _picture(self, key: Hashable) -> Named:
        store, picture = self._store, self._view.picture(key)
        shared, limits, shares = draw(picture, self._view.has_counts)
        # With whole triples of bytes, one gene's part of the base64 text decodes by itself.
        shares = np.pad(shares, ((0, 0), (0, -shares.shape[1] % 3)))
        shared |= {"limits": store.add(limits, "f8"), "stride": shares.shape[1]}
        shared["shares"] = len(store.shares)
        store.shares.append(_text(shares.tobytes()))
        if (marks := picture.marks) and len(marks.places) <= _MOST_MARKS:
            ends, places = marks.counts.cumsum().to_numpy(), marks.places.to_numpy(float)
            shared["marks"] = {"ends": store.add(ends, "i4"), "places": store.add(places, "f8")}
        return shared


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()
