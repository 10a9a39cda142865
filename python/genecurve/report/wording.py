"""Tests, their options and their comparisons in words."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import pandas as pd

_MOST_NAMED = 8
_REFERENCES = {
    "tradeseq": "It is tradeSeq's Wald test, on the very ends of the smoothed curves.",
    "wood": "It is Wood's (2013) test of the smoothed term.",
    "permutation": "Its p-values were referred to those of all genes after shuffling the labels.",
    "wald": "It uses Wald's statistic.",
    "lr": "It uses the likelihood ratio.",
}

# For a paper, in place of the manual's "soft logs".
SOFT_LOGS = (
    "log-like transformed counts (the expected harmonic number of each count after binomial "
    "thinning, which is finite at zero and allows for sequencing depth)"
)


class Wording(NamedTuple):
    """How a test, or the ranked table, is put to a reader. `{gene}` stands for what a row is."""

    title: str
    question: str = ""
    effect: str = ""  # Completes "The effect is", unless it is just the comparison's.
    is_range: bool = False  # A range has no sign.
    is_of_curves: bool = (
        False  # Whether `comparison` names one curve or a part of it, not two sides.
    )


def asked(table: pd.DataFrame) -> Mapping[str, Any]:
    """The `method` that made a test's table, and its options that are not defaults."""
    return table.attrs.get("asked", {})


def options_in_words(table: pd.DataFrame, effect_name: str) -> list[str]:
    """A sentence for each way in which a test is not the standard one."""
    options, sentences = asked(table), []
    if threshold := options.get("min_log2_fold_change"):
        effect = effect_name.replace("_", " ")
        sentences.append(f"It asks for a {effect} beyond {threshold:g}, and not for any.")
    if isinstance(window := options.get("window"), list):
        unit = "the fractions" if options.get("align") == "relative" else "the times"
        start, end = (f"{own:g}" if isinstance(own, float) else own for own in window)
        sentences.append(f"It is limited to {unit} from {start} to {end}.")
    for name in ("lineage", "lineages", "conditions"):
        if (chosen := options.get(name)) is not None:
            chosen = chosen if isinstance(chosen, list) else [chosen]
            noun = name.removesuffix("s") + "s" * (len(chosen) > 1)
            sentences.append(f"It is limited to the {noun} {in_words(chosen)}.")
    for name in ("test", "statistic"):
        if options.get(name) in _REFERENCES:
            sentences.append(_REFERENCES[options[name]])
    return sentences


def sides(label: str, known: Collection[str]) -> tuple[str, str] | None:
    """Of "a_vs_b". The known names settle where it splits, since they too may hold "_vs_"."""
    places = re.finditer("_vs_", label)
    splits = ((label[: own.start()], label[own.end() :]) for own in places)
    return next((pair for pair in splits if pair[0] in known and pair[1] in known), None)


def lineage_name(name: str, noun: str = "lineage") -> str:
    """A number or a letter alone would say nothing."""
    return f"{noun} {name}" if name.isdecimal() or len(name) == 1 else name


def in_words(names: Collection[Any]) -> str:
    words = [str(name) for name in names]
    if len(words) > _MOST_NAMED:
        words = [*words[: _MOST_NAMED - 1], f"{len(words) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
