"""Random terms, written as in lme4: (1 | donor), (1 | donor/site) and (time | subject)."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .algebra import parts_of, shown, with_parts_as
from .expressions import STRING
from .levels import LevelColumns

_TOKEN = re.compile(rf"{STRING} | `[^`]*` | \|\|? | [()]", re.VERBOSE)
_EXAMPLES = "Write (1 | donor), (1 | donor/site), (1 | donor:site) or (time | subject)."


@dataclass(frozen=True)
class RandomTerm:
    """A level, or else a slope, for each combination of the `groups`."""

    groups: tuple[str, ...]
    slope: str | None = None
    is_fixed: bool = False  # See `with_widest_absorbed`.
    pivot: float = 0.0  # Where the slopes' lines cross, in SDs of their variable from its mean.

    def __str__(self) -> str:
        if self.is_fixed:
            return shown(self.groups[0])
        return f"({shown(self.slope or '1')} | {':'.join(map(shown, self.groups))})"

    @property
    def expressions(self) -> list[str]:
        return [*self.groups, *filter(None, [self.slope])]

    def columns(self, groups: pd.DataFrame, slope: pd.Series | None) -> LevelColumns:
        """Scaled so that the term adds its own variance to that of an average sample."""
        codes = groups.groupby(list(groups), observed=True).ngroup().to_numpy()
        if slope is None:
            return LevelColumns(codes, np.ones(len(codes)), codes.max() + 1, self.is_fixed)
        if slope.dtype.kind not in "iuf":
            nested = ":".join(map(shown, self.groups))
            raise ValueError(
                f"In {self}, {shown(str(self.slope))!r} has levels, and a slope needs numbers. "
                f"Write (1 | {nested}/{shown(str(self.slope))}) for an effect of each level."
            )
        centred = slope.to_numpy(dtype=float) - slope.mean()
        values = (centred / centred.std() - self.pivot) / np.hypot(1, self.pivot)
        return LevelColumns(codes, values, codes.max() + 1)


def split_random(text: str) -> tuple[str, tuple[RandomTerm, ...]]:
    """The formula without its random terms, and those."""
    fixed, terms, position, depth, start, bar = "", [], 0, 0, 0, None
    for token in _TOKEN.finditer(text):
        if token[0] == "(":
            start = start if depth else token.start()
            depth += 1
        elif token[0].startswith("|") and depth == 1 and not _is_call(text[:start]):
            bar = token
        elif token[0] == ")":
            depth -= 1
            if depth == 0 and bar:
                before, after = text[position:start].rstrip(), text[token.end() :].lstrip()
                if before[-1:] not in "+~" or after[:1] not in "+-":
                    raise ValueError(f"A random term can only be added, unlike in {text!r}.")
                terms += _terms(text[start + 1 : bar.start()], text[bar.end() : token.start()])
                # A formula that opens with a random term has its intercept in that place.
                is_first = not (fixed + before).strip("~ ")
                fixed += f"{before} 1" if is_first else before.removesuffix("+")
                position, bar = token.end(), None
    return fixed + text[position:], tuple(dict.fromkeys(terms))


def _is_call(before: str) -> bool:
    return bool(re.search(r"[\w.]\s*$", before))


def _terms(left: str, right: str) -> list[RandomTerm]:
    slopes: list[str | None] = [*parts_of(left)]
    names, nesting = parts_of(right), _operators(right)
    signs = re.sub(r"[+x]", "", _operators(left))
    if not (left.strip() and signs in ("", "0", "1", "-1") and re.fullmatch("x([/:]x)*", nesting)):
        raise ValueError(
            f"The random term ({left.strip()} | {right.strip()}) is not understood. {_EXAMPLES}"
        )
    if signs in ("", "1"):
        slopes.insert(0, None)
    if not slopes:
        raise ValueError(
            f"The random term ({left.strip()} | {right.strip()}) is empty. {_EXAMPLES}"
        )
    ends = [end for end, sign in enumerate(nesting[1::2] + "/", 1) if sign == "/"]
    return [RandomTerm(tuple(names[:end]), slope) for end in ends for slope in slopes]


def _operators(text: str) -> str:
    """With an x for each column or call, and no spaces."""
    return re.sub(r"\s", "", with_parts_as(text, "x"))
