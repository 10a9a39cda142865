"""The report's section on the quality of the samples."""

from typing import Any

import pandas as pd

from .analysis import Analysis
from .sections import Chart, Section, bar_chart, dot_chart, matrix_chart

_HEADING = "Quality"
# With more samples, bars and squares are too thin to see.
_MOST_BARS, _MOST_SQUARES = 300, 150
_MOST_COLOURS, _MOST_LEVELS = 12, 12


def quality_sections(analysis: Analysis) -> list[Section]:
    if (quality := analysis.quality) is None:
        return [Section(_HEADING, f"It is not checked. {analysis.why_no_quality}")]
    has_counts = analysis.view.has_counts
    if not quality.parts:
        return [_section(_HEADING, quality, has_counts)]
    sections = [
        _section(f"{_HEADING} in {level}", own, has_counts) for level, own in quality.parts.items()
    ]
    is_wanted = [place < _MOST_LEVELS or own.warnings for place, own in enumerate(sections)]
    return [
        own if wanted else own._replace(charts=())
        for own, wanted in zip(sections, is_wanted, strict=True)
    ]


def _section(heading: str, quality: Any, has_counts: bool) -> Section:
    labels = [*quality.groups, *filter(None, [quality.time])]
    order = quality.samples.reset_index(drop=True).sort_values(labels, kind="stable").index
    samples = quality.samples.iloc[order]
    colourings = _colourings(samples, quality)
    groups = next(iter(colourings.values()))
    is_flagged = samples["outlier"] | samples["likely_swap"].notna()
    first, second = (
        samples[name].rename(f"{name} ({quality.explained[name]:.0%} of the variance)")
        for name in ("PC1", "PC2")
    )
    charts: list[Chart] = [
        dot_chart(f"Principal components{by}", first, second, own, is_flagged)
        for by, own in colourings.items()
    ]
    if has_counts:
        charts += _depths(samples, groups, is_flagged)
    if len(samples) <= _MOST_SQUARES:
        distances = quality.distances.iloc[order, order]
        charts.append(matrix_chart("Distances between samples", distances, groups))
    sentences = [
        "Each sample here is a sum of cells." if "cells" in samples else "",
        "Samples that are alike lie close together, so one that lies among another group, or far "
        "from all, deserves a look.",
        "Flagged samples are ringed." if is_flagged.any() else "No sample was flagged.",
    ]
    return Section(heading, " ".join(sentences).strip(), charts=charts, warnings=quality.notes)


def _colourings(samples: pd.DataFrame, quality: Any) -> dict[str, pd.Series]:
    """By the groups and, in a course of a few times, by those too."""
    found = {}
    if quality.groups:
        names = samples[list(quality.groups)].astype(str).agg(", ".join, axis=1)
        found[f", by {' and '.join(quality.groups)}"] = names
    if quality.time and samples[quality.time].nunique() <= _MOST_COLOURS:
        times = samples[quality.time]
        names = times.map("{:.4g}".format) if times.dtype.kind == "f" else times.astype(str)
        found[f", by {quality.time}"] = names
    return found or {"": pd.Series("all", samples.index)}


def _depths(samples: pd.DataFrame, groups: pd.Series, is_flagged: pd.Series) -> list[Chart]:
    depth = samples["depth"].rename("total count")
    detected = samples["detected"].rename("genes with a count")
    if len(samples) > _MOST_BARS:
        return [dot_chart("Depth and detected genes", depth, detected, groups, is_flagged)]
    return [
        bar_chart("Sequencing depth", "samples", depth, groups),
        bar_chart("Detected genes", "samples", detected, groups),
    ]
