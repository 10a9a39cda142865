"""A fixed factor with too many levels for a column each, as the donors of a paired cohort."""

from dataclasses import replace

import pandas as pd

from .formula import MOST_COLUMNS, ParsedFormula, levels_source, quoted, variables_of
from .ordinary import OrdinaryTerms
from .random_terms import RandomTerm


def with_widest_absorbed(formula: ParsedFormula, frame: pd.DataFrame) -> ParsedFormula:
    """If the columns would be too many, the widest main effect joins the random terms, as fixed.

    Tests then compare samples only within its levels, as they would with its columns.
    """
    sources = {term: levels_source(term, frame) for term in formula.ordinary}
    sizes = {name: frame[name].nunique() for name in sources.values() if name}
    widest = max(sizes, key=sizes.__getitem__, default=None)
    if widest is None or not MOST_COLUMNS / 2 < sizes[widest] < len(frame) - 1:
        return formula
    narrower = absorbing(formula, widest, frame)
    if not narrower.ordinary or widest in variables_of(narrower.ordinary, frame):
        return formula
    width = len(OrdinaryTerms(narrower.ordinary, frame).terms) + sizes[widest] - formula.intercept
    return narrower if width > MOST_COLUMNS else formula


def absorbing(formula: ParsedFormula, name: str, frame: pd.DataFrame) -> ParsedFormula:
    """Unchanged if it has no main effect of this variable."""
    others = tuple(term for term in formula.ordinary if levels_source(term, frame) != name)
    if others == formula.ordinary:
        return formula
    term = RandomTerm((quoted(name),), is_fixed=True)
    return replace(formula, ordinary=others, random=(*formula.random, term))
