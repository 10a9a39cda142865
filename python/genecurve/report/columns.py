"""What each column and status means, for a reader who has not seen the manual."""

from typing import NamedTuple

from .wording import Wording


class Column(NamedTuple):
    heading: str
    meaning: str


_COLUMNS = {
    "gene": ("{gene}", "The {gene}'s name or id, as in the data."),
    "set": ("set", "The set's name."),
    "symbol": ("symbol", "The gene's symbol."),
    "lineage": ("lineage", "The path of cells that the row is about."),
    "condition": ("condition", "The condition that the row is about."),
    "donor": ("donor", "The individual that the cells came from."),
    "pvalue": (
        "pvalue",
        "How often noise alone would give evidence this strong. It takes no account of how many "
        "{gene}s were tested.",
    ),
    "log10_pvalue": (
        "log10 pvalue",
        "The p-value's log, which orders even the tiniest.",
    ),
    "padj": (
        "padj",
        "The p-value adjusted for testing many {gene}s. Of those below 0.05, about 5% "
        "are expected to be false.",
    ),
    "padj_overlap": ("padj, overlap", "The same from only the times that the lineages share."),
    "padj_overall": ("padj, overall", "The p-value adjusted over all the levels together."),
    "se": ("SE", "The standard error of the effect."),
    "lower": ("from", "The lower end of the effect's {level} confidence interval."),
    "upper": ("to", "The upper end of that interval."),
    "interval": ("{level} interval", "The effects that are compatible with the data."),
    "df": ("df", "The degrees of freedom, which grow with the number of replicates."),
    "shape": (
        "shape",
        "The curve in words. It goes up or down, rises and falls back (transient), or falls and "
        "recovers (dip), in the early, mid or late third of the time. It is flat unless its own "
        "change is significant.",
    ),
    "direction": (
        "direction",
        "Whether the curve goes up or down, rises and falls back (transient), falls and recovers "
        "(dip), or has no significant change (flat).",
    ),
    "cluster": (
        "module",
        "Changing {gene}s whose curves look alike share a module. Modules are numbered by "
        "when their average curve is highest, which can differ from the order of their {gene}s' "
        "mean peak times.",
    ),
    "peak_time": ("peak time", "When the fitted curve is highest."),
    "peak_time_lower": ("peak from", "Where the peak time's {level} interval starts."),
    "peak_time_upper": ("peak to", "Where it ends, which may be past the end of the cycle."),
    "peak_count": ("peak", "The height of the fitted curve at its peak, as in the plot."),
    "peak_score": ("peak", "The height of the fitted curve at its peak, as in the plot."),
    "amplitude": ("amplitude", "Half of the range from trough to peak. {unit}"),
    "amplitude_lower": ("amplitude from", "The lower end of the amplitude's {level} interval."),
    "amplitude_upper": ("amplitude to", "The upper end of that interval."),
    "phase_shift": (
        "phase shift",
        "How much later the peak comes in the condition named first, in the unit of the times.",
    ),
    "period": ("period", "The period that fits this {gene} best."),
    "change": (
        "change",
        "What became of the rhythm, against that in the first condition, by tests of the two "
        "conditions together. If their rhythms differ (padj below 0.05), it is changed, or else "
        "gained or lost if one has no significant rhythm and under half of the other's amplitude. "
        "If not, it is same where the joint test finds a rhythm, and arrhythmic where it does not. "
        "The tests of one curve, of amplitude and of phase are separate, so an arrhythmic {gene} "
        "may have a significant curve, and one that is the same may have a significant shift.",
    ),
    "change_time": ("time of change", "When the clearest step or bend is."),
    "margin": (
        "margin",
        "How far the best shape is ahead of the next. Under 2 is close, and over 6 is clear.",
    ),
    "n_changes": ("steps", "The number of steps."),
    "n_breaks": ("bends", "The number of bends."),
    "breakpoint": ("time of bend", "When the first bend is or, if undecided, the likeliest one."),
    "slope_before": ("slope before", "The change per unit of time before that bend. {slope}"),
    "slope_after": ("slope after", "The change per unit of time after it."),
    "delay": ("delay", "How much later the change comes in the condition named first."),
    "size": ("size", "The number of genes that the set lists."),
    "n_matched": ("genes scored", "How many of the set's genes were measured and scored."),
    "leading_genes": ("leading genes", "The genes that contribute most to the set's change."),
    "status": ("status", "ok, or why the {gene} lacks some numbers."),
}

# Of the few rows that describe a design.
DESIGN = {
    "effective_cells": Column(
        "effective cells", "What the cells are worth, since those that curves share count in part."
    ),
    "start": Column("start", "The earliest time of the curve's cells."),
    "end": Column("end", "The latest."),
    "k": Column("knots", "The most that any gene got. More allow a more detailed curve."),
    "times": Column("times", "The number of different times that were sampled."),
    "first": Column("first", "The earliest time."),
    "last": Column("last", "The latest."),
    "branchpoint": Column("branchpoint", "When the fork is. Only later cells are counted."),
}

STATUSES = {
    "ok": "Fitted.",
    "all zero": "No count in any observation that was used.",
    "too few cells": "Counted in too few cells for a curve.",
    "constant": "The same value in every observation.",
    "not converged": "The fit did not settle, so its numbers are withheld.",
    "low counts": "Too few counts to be tested.",
    "outlier": "One sample's count is far from the rest, so there is no p-value.",
    "partly off": "Not expressed in part of the comparison.",
    "no overlap": "The curves to be compared have no values at the same times.",
    "too few samples": "Too few samples with a value to answer this.",
    "thin branch": "A branch has too few cells after the fork.",
    "low mean": "Expressed too weakly to count among the tests, so it has no padj.",
    "no such comparison": "One of the compared groups has no samples here.",
    "strongest comparison varies": "The pooled fits disagree on the comparison, so no effect.",
    "flat": "No significant change.",
    "smooth": "A smooth curve explains it better than a sharp change does.",
    "no break": "Fitted, with no bend that the data support.",
    "step": "A jump explains it better than a bend does.",
    "undecided": "It changes, but the data cannot tell whether it does so sharply.",
    "no shared change": "The conditions have no change in common whose times could be compared.",
}


def explain_status(status: str, noun: str) -> str:
    if (status, noun) == ("all zero", "set"):
        return "Too few of its genes were fitted in this part of the data, so none was scored."
    return STATUSES.get(status, "")


def explain(
    name: str, wording: Wording, noun: str, has_counts: bool, level: float = 0.95
) -> Column:
    """`wording` is that of the test, or of the table, that has the column."""
    if has_counts:
        unit = "It is in log2 units: 1 is twofold, and 2 is fourfold."
    elif noun == "set":
        unit = "It is a mean log2 fold change of the set's genes, in which noisy ones count less."
    else:
        unit = "It is in the unit of the values."
    if name.removeprefix("shrunk_") in ("log2_fold_change", "difference"):
        heading, meaning = _effect(name, wording, has_counts)
    elif name == "comparison" and wording.is_of_curves:
        heading, meaning = "curve", "The curve that the effect is of."
    elif name == "comparison":
        heading = "comparison"
        meaning = "What the effect compares. A positive effect is higher in what is named first."
    elif name == "mean":
        value = "count, at a typical sequencing depth" if has_counts else "value"
        heading, meaning = "mean", f"The {{gene}}'s average {value}."
    elif name.startswith("direction_"):
        heading, meaning = _COLUMNS["direction"]
    else:
        heading, meaning = _COLUMNS.get(name, (name.replace("_", " "), ""))
    slope = "For counts it is in natural logs." if has_counts else ""
    words = {"gene": noun, "level": f"{100 * level:g}%", "unit": unit, "slope": slope}
    return Column(filled(heading, **words), filled(meaning, **words).strip())


def filled(text: str, **words: str) -> str:
    """Unlike `str.format`, it leaves the braces in users' labels alone."""
    for name, word in words.items():
        text = text.replace(f"{{{name}}}", word)
    return text


def _effect(name: str, wording: Wording, has_counts: bool) -> tuple[str, str]:
    if wording.is_range:
        heading = "log2 range" if has_counts else "range"
    else:
        heading = "log2 fold change" if has_counts else "difference"
    if name.startswith("shrunk_"):
        meaning = "The effect, pulled toward zero as far as it is uncertain. It suits ranking."
        return f"shrunk {heading}", meaning
    effect = wording.effect or "how much higher the {gene} is on the comparison's first side"
    return heading, f"The effect: {effect}. {{unit}}"
