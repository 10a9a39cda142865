"""The page: a view's words, and its numbers packed so that 20,000 genes open at once."""

import base64
import hashlib
import platform
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from ..messages import GIVEN
from ..versions import version_of
from .packing import draw
from .view import View, log_pvalues

_SCRIPTS = ("data.js", "charts.js", "table.js", "page.js")
_MOST_MARKS = 200_000
_MEANINGS = {
    "ok": "Fitted.",
    "all zero": "No count in any observation that was used.",
    "too few cells": "Counted in too few cells for a curve.",
    "low counts": "Too few counts to be tested.",
    "outlier": "One sample's count is far from the rest, so there is no p-value.",
    "no break": "Fitted, with no break that the data support.",
    "smooth": "A smooth curve fits clearly better than a broken line.",
    "constant": "The same value in every observation.",
    "not converged": "The fit did not settle, so its numbers are withheld.",
}


def render(view: View, tests: Mapping[str, pd.DataFrame], notes: Sequence[str]) -> str:
    tests = view.per_gene(tests)
    keys = {name: view.picture_key(name, table) for name, table in tests.items()}
    distinct = list(dict.fromkeys(keys.values()))
    drawn = [_picture(view, key) for key in distinct]
    data = {
        "noun": view.row_noun,
        "details": _details(view),
        "genes": [str(gene) for gene in view.genes.index],
        "symbols": view.genes["symbol"].fillna("").tolist() if "symbol" in view.genes else None,
        "tests": [
            _test(view, name, table) | {"picture": distinct.index(keys[name])}
            for name, table in tests.items()
        ],
        "pictures": [picture for picture, _ in drawn],
    }
    script = "\n".join(asset(name) for name in _SCRIPTS)
    return template("page.html").render(
        title=view.title,
        noun=view.row_noun,
        table_title=view.table_title,
        design=view.shown_design(),
        notes=[*view.notes(), *notes],
        statuses=view.statuses(),
        table=cells(view.table()),
        meanings=_MEANINGS,
        methods=" ".join(
            filter(
                None,
                [*view.shown_methods(), closing(any("padj" in table for table in tests.values()))],
            )
        ),
        settings=settings_in_words(view.settings),
        data=data,
        shares=[shares for _, shares in drawn],
        style=asset("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _details(view: View) -> list[str] | None:
    """For each gene set, a line under its plot."""
    if (sets := view.fit._members[0]._sets) is None or len(view.fit._members) > 1:
        return None
    return [
        f"{own.n_matched:,} of its {own.size:,} genes were scored."
        + (f" Leading genes: {own.leading_genes}." if own.leading_genes else "")
        for own in sets.summary.itertuples()
    ]


def _picture(view: View, key: Any) -> tuple[dict[str, Any], str]:
    picture = view.picture(key)
    shared, limits, shares = draw(picture, view.has_counts)
    # With whole triples of bytes, one gene's part of the base64 text decodes by itself.
    shares = np.pad(shares, ((0, 0), (0, -shares.shape[1] % 3)))
    shared |= {"limits": _text(limits.astype("<f8")), "stride": shares.shape[1]}
    if (marks := picture.marks) and len(marks.places) <= _MOST_MARKS:
        ends, places = marks.counts.cumsum().to_numpy("<i4"), marks.places.to_numpy("<f8")
        shared["marks"] = {"ends": _text(ends), "places": _text(places)}
    genes = picture.fit.genes
    shared["mean"] = _column("mean", genes["mean"]) if "mean" in genes else None
    return shared, _text(shares)


def _test(view: View, name: str, table: pd.DataFrame) -> dict[str, Any]:
    columns = view.columns(table).items()
    findings = view.findings(table)
    test = {
        "name": name,
        "question": view.shown_question(name, table),
        "effects": [_column(heading, own) for heading, own in columns if own.notna().any()],
        "status": _column("status", table.get("status", pd.Series("ok", table.index))),
        "criterion": findings.criterion,
        "count": int(findings.found.sum()),
        "rank": _column("rank", pd.Series(findings.rank).rank(method="first")),
        "found": _text(findings.found.astype(np.uint8)),
    }
    if "pvalue" in table:
        with np.errstate(divide="ignore"):
            test["padj"] = _column("padj", np.log10(table["padj"]))
        test["pvalue"] = _column("pvalue", log_pvalues(table))
        test["by_pvalue"] = findings.criterion.startswith("padj")
        test["histogram"] = np.histogram(table["pvalue"].dropna(), 20, (0, 1))[0].tolist()
    return test


def _column(name: str, column: pd.Series) -> dict[str, Any]:
    """Numbers, or the codes of sorted labels, in single precision."""
    levels = None
    if column.dtype.kind == "M":
        column = column.dt.round("s")
    if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        codes, found = pd.factorize(column.astype("string"), sort=True)
        column, levels = pd.Series(np.where(codes < 0, np.nan, codes)), list(found)
    with np.errstate(over="ignore"):
        values = column.to_numpy(dtype="<f4", na_value=np.nan)
    return {"name": name.replace("_", " "), "values": _text(values), "levels": levels}


def _text(values: np.ndarray) -> str:
    return base64.b64encode(values.tobytes()).decode()


def cells(table: pd.DataFrame | None) -> list[list[str]]:
    """The header, then the rows."""
    if table is None:
        return []

    def shown(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    rows = [[shown(value) for value in row] for row in table.itertuples(index=False)]
    return [[str(name).replace("_", " ") for name in table], *rows]


def settings_in_words(settings: Mapping[str, Any]) -> str:
    given = {name: value for name, value in settings.items() if value is not None}
    return ", ".join(f"{name}={own if own == GIVEN else repr(own)}" for name, own in given.items())


def closing(has_pvalues: bool) -> str:
    libraries = ", ".join(f"{name} {version_of(name)}" for name in ("NumPy", "SciPy", "pandas"))
    adjusted = (
        "P-values were adjusted across genes, within each test, by the method of Benjamini and "
        "Hochberg. "
    )
    return (adjusted if has_pvalues else "") + (
        f"The report was made with genecurve {version_of('genecurve')} "
        f"(Python {platform.python_version()}, {libraries})."
    )


def asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


@cache
def template(name: str) -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template(name)
