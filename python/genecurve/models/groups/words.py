"""The questions and comparisons of a formula, for a reader who does not know formulas."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...data.observations import labels
from ...design.groups import GroupDesign, names_levels
from ...report.wording import in_words, sides

# A colon within brackets belongs to a level or to a call.
_BETWEEN_FACTORS = re.compile(r":(?![^(]*\))(?![^[]*\])")


class _Piece(NamedTuple):
    """One factor or number in the name of a coefficient."""

    alone: str
    within: str  # After another piece.


class DesignWords:
    def __init__(self, design: GroupDesign) -> None:
        self._design = design

    def question(self, terms: list[str], asked: Mapping[str, Any]) -> str:
        """`terms` are those that the test involves."""
        if not terms:
            return ""
        if reduced := asked.get("reduced"):
            return f"Does the {{gene}} need the terms that {reduced} leaves out?"
        contrast: Any = asked.get("contrast")
        if names_levels(contrast):
            return "Does the {{gene}} differ between {1} and {2} of {0}?".format(*contrast)
        if contrast is not None:
            return "Is this comparison different from zero?"
        first, *others = self._design.variables[terms[0]] or terms[:1]
        if others and ":" in terms[0]:
            return f"Does the effect of {first} on the {{gene}} depend on {in_words(others)}?"
        if partners := self._partners([first], terms):
            return (
                f"Does the {{gene}} depend on {first}? The p-value is for any effect, even one "
                f"that changes with {in_words(partners)}."
            )
        return f"Does the {{gene}} depend on {terms[0]}?"

    def comparison(self, label: str, terms: list[str], asked: Mapping[str, Any]) -> str:
        """With what it is averaged over and adjusted for."""
        design, at = self._design, asked.get("at")
        at = at if isinstance(at, dict) else {}
        label = label.removesuffix("".join(f" at {name}={value}" for name, value in at.items()))
        is_averaged = True
        if pair := self._pair(label, terms):
            words, own = pair
        elif label in design.names and label != "Intercept":
            term = design.term_of_column[design.names.index(label)]
            words, own = self._coefficient(label), design.variables[term]
            is_averaged = len(terms) > 1  # Otherwise it is the coefficient itself.
        elif isinstance(weights := asked.get("contrast"), dict):
            return "the sum " + " ".join(f"{float(own):+g} {name}" for name, own in weights.items())
        else:
            return label
        clauses = [words, *(f"where {name} is {value}" for name, value in at.items())]
        partners = [name for name in self._partners(own, design.terms) if name not in at]
        if partners and is_averaged:
            clauses.append(f"averaged over the samples' {in_words(partners)}")
        elif partners:
            clauses += [f"where {name} is {self._baseline(name)}" for name in partners]
        variables = dict.fromkeys(name for term in design.terms for name in design.variables[term])
        if rest := [name for name in variables if name not in {*own, *partners, *at}]:
            clauses.append(f"adjusted for {in_words(rest)}")
        return ", ".join(clauses)

    def _pair(self, label: str, terms: list[str]) -> tuple[str, list[str]] | None:
        """Two levels of one factor, and that factor. Those of the tested terms are tried first."""
        design = self._design
        for term in [*terms, *design.terms[::-1]]:
            for name in (own for own in design.variables[term] if own in design.factors):
                known = {*design.levels(term), *labels(design.frame[name]).categories}
                if pair := sides(label, known):
                    return f"{pair[0]} against {pair[1]}", [name]
        return None

    def _coefficient(self, name: str) -> str:
        pieces = [self._piece(own) for own in _BETWEEN_FACTORS.split(name)]
        # A level that is set against no other says where the comparison is made.
        first, *others = sorted(pieces, key=lambda piece: piece.alone.startswith("the mean"))
        return ", ".join([first.alone, *(piece.within for piece in others)])

    def _piece(self, text: str) -> _Piece:
        term, bracket, level = text.removesuffix("]").partition("[")
        if not bracket:
            return _Piece(f"a rise of 1 in {text}", f"for each rise of 1 in {text}")
        levels = list(self._design.levels(term)) if term in self._design.terms else []
        if not levels and term in self._design.factors:
            levels = list(labels(self._design.frame[term]).categories)
        if level.startswith("T.") and levels:
            names, level = " ".join(self._design.names), level.removeprefix("T.")
            reference = next(own for own in levels if f"{term}[T.{own}]" not in names)
            return _Piece(f"{level} against {reference}", f"in {level} minus that in {reference}")
        if level in levels:
            return _Piece(f"the mean of {level}", f"in {level}")
        return _Piece(text, f"times {text}")

    def _partners(self, own: list[str], terms: list[str]) -> list[str]:
        """The other variables of those terms that hold all of these."""
        holding = (self._design.variables[term] for term in terms)
        found = (name for names in holding if set(own) <= set(names) for name in names)
        return [name for name in dict.fromkeys(found) if name not in own]

    def _baseline(self, name: str) -> str:
        if name not in self._design.factors:
            return "0" if name in self._design.terms else "at its baseline"
        levels = labels(self._design.frame[name]).categories
        return levels[0] if name in self._design.terms else "at its reference level"
