"""A fit's design, fitted again to the scores of gene sets."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..data.dataset import Dataset, Scored, merge_obs
from ..data.matrix import Matrix
from ..data.observations import Observations
from ..data.sets.matching import Matched, examples, match_sets
from ..data.sets.reading import read_sets
from ..data.sets.scores import FEWEST_BACKGROUND_GENES, Scoring
from ..messages import GIVEN, check_whole, listing, unknown
from ..status import Status
from .set_members import contributions, describe_members
from .settings import OF_THE_VALUES, function_of

# Genes that show nothing. One whose own fit failed still has its values.
_UNSCORED = Status.ALL_ZERO, Status.LOW_COUNTS, Status.TOO_FEW_CELLS, Status.CONSTANT
_PROFILE_POINTS, _GENES_AT_A_TIME = 8, 2000
_METHODS = {
    True: "Counts were thinned in expectation to a common depth and taken to a soft log. A set's "
    "score in each observation was the weighted mean of its genes' logs, on the log2 scale",
    False: "A set's score in each observation was the weighted mean of its genes' values",
}


def are_fitted(fit: Any) -> np.ndarray:
    """A mask of the fit's genes: those that sets are scored on and compared with."""
    return np.any([~np.isin(own._status, _UNSCORED) for own in fit._members], axis=0)


def matched_sets(fit: Any, sets: Any, min_genes: int) -> tuple[Matched, list[str]]:
    """Those with enough fitted genes, and a note on the rest."""
    check_whole("min_genes", min_genes, 1, 10**9)
    first = fit._members[0]
    if first._sets is not None:
        raise ValueError("This fit's rows are gene sets already. Ask the fit of the genes.")
    given, names = read_sets(sets), (first._gene_index, first.symbols)
    matched = match_sets(given, *names)
    counts = matched.counts(are_fitted(fit))
    if counts.max() < min_genes:
        raise ValueError(
            f"No set has {min_genes} fitted genes; the most is {counts.max()}. Lower min_genes= if "
            f"the sets are that small. {examples(given, *names)}"
        )
    small = matched.names[counts < min_genes]
    note = (
        f"Sets with fewer than {min_genes} fitted genes were left out ({len(small):,} of "
        f"{len(counts):,}): {listing(small, 3)}."
    )
    return matched.choose(np.flatnonzero(counts >= min_genes)), [note] if len(small) else []


def fit_sets(
    fit: Any,
    sets: Any,
    min_genes: int,
    data: Any,
    obs: pd.DataFrame | None,
    options: Mapping[str, Any],
) -> Any:
    """See `Outputs.gene_sets`."""
    matched, notes = matched_sets(fit, sets, min_genes)
    fit = fit.with_data(data)
    parts = fit._fitted_together()
    calls = [(_observations(own[0], obs), _options(own[0], options)) for own in parts]
    results = [
        _fit_scores(own, matched, min_genes, *call, notes, "dispersion" not in options)
        for own, call in zip(parts, calls, strict=True)
    ]
    return results[0] if len(parts) < len(fit._members) else fit._with_members(results)


def _options(fit: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """The fit's call, without what concerns the genes' values."""
    _, *parameters = inspect.signature(function_of(fit)).parameters
    allowed = [name for name in parameters if name not in OF_THE_VALUES]
    for name in given.keys() - allowed:
        raise unknown("option of gene_sets", name, allowed)
    if not fit.settings:
        raise ValueError("This is part of another fit. Ask that one for gene sets.")
    first_call = fit._call.options if fit._call else fit.settings
    options = {name: own for name, own in first_call.items() if name in allowed}
    if "dispersion" in allowed:
        # Sets vary together, so the genes' prior would trust them too much. They have their own.
        options["dispersion"] = "gene"
    options = fit._options_for_scores(options) | dict(given)
    for name, value in options.items():
        if callable(value):
            raise ValueError(
                f"Each gene was fitted on a {name} that was inferred without it, but a set's genes "
                f"have no such {name} in common. Pass one that was inferred from genes outside the "
                f"sets, as in fit.gene_sets(sets, {name}=...)."
            )
        if _was_not_saved(value):
            raise ValueError(
                f"The fit's {name} did not name columns, so it was not saved. Pass it again, as in "
                f"fit.gene_sets(sets, data=data, {name}=...)."
            )
    return options


def _was_not_saved(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(_was_not_saved, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and value == GIVEN


def _observations(fit: Any, obs: pd.DataFrame | None) -> Observations:
    observations = fit._call.observations if fit._call else fit.dataset.observations.as_given
    table = observations.obs if obs is None else merge_obs(observations.obs, obs)
    saved = getattr(getattr(fit, "design", None), "frame", None)
    if fit._call is None and saved is not None:
        # The file knows each factor's order of levels, which the data may not.
        kept = [name for name, own in saved.items() if own.dtype == "category" or name not in table]
        table = table.assign(**{name: saved[name].array for name in kept})
    return replace(observations, obs=table)


def _fit_scores(
    members: list[Any],
    matched: Matched,
    min_genes: int,
    observations: Observations,
    options: Mapping[str, Any],
    notes: list[str],
    is_moderated: bool,
) -> Any:
    """One call of the model, for the single fits that one call made."""
    fit = members[0]
    matrix, positions, has_counts = fit.dataset.matrix, fit.positions, fit._family.has_counts
    is_fitted, (offset, used) = np.any(list(map(are_fitted, members)), axis=0), _depths(members)
    dispersion = np.full(matrix.n_genes, np.nan)
    dispersions = [own._family.dispersion(own._kappa) for own in members]
    dispersion[positions] = np.fmax.reduce(dispersions)
    scoring = Scoring.learn(matrix, positions[is_fitted], offset, used, has_counts, dispersion)

    # In one level of a split fit, a set may have too few genes. Its score is then all zero.
    is_scored = scoring.weights[positions] > 0
    has_enough = matched.counts(is_scored) >= min_genes
    weights = sparse.csr_array(matched.weights.multiply(has_enough[:, None]).multiply(is_scored))
    weights.eliminate_zeros()
    weights.sort_indices()
    places = np.ones(len(positions)), (np.arange(len(positions)), positions)
    in_data = sparse.csr_array(places, shape=(len(positions), matrix.n_genes))
    coefficients = scoring.coefficients(weights @ in_data)

    names = matched.names.rename("gene")
    scores = Matrix(scoring.scores(coefficients, offset), matrix.scheduler)
    variances = scoring.variances(coefficients) if is_moderated else None
    scored = Scored(used, fit._relative_sds(), variances)
    dataset = Dataset(scores, names, observations, var=pd.DataFrame(index=names), scored=scored)
    options = {"n_jobs": matrix.scheduler.n_jobs, "progress": matrix.scheduler.progress, **options}
    result = function_of(fit)(dataset, family="gaussian", **options)

    own = sparse.csr_array(coefficients[:, positions])
    own.sort_indices()
    method = _METHODS[has_counts]
    if is_scored.sum() >= FEWEST_BACKGROUND_GENES:
        method += ", less the change that genes have in common"
    else:
        notes = [*notes, f"{is_scored.sum()} genes are too few to compare sets with the others."]
    summary = pd.DataFrame({"size": matched.sizes}, names)
    for of_genes, of_sets in zip(members, result._members, strict=True):
        shares = contributions(own, scoring.expected(_links(of_genes, np.unique(own.indices))))
        of_sets._sets = describe_members(
            summary, weights, shares, fit._gene_index, fit.symbols, f"{method}."
        )
        of_sets.genes = of_sets.genes.join(of_sets._sets.summary)
    result._members[0].notes[:0] = notes
    return result


def _depths(members: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """For every observation of the data: its offset, and whether any of these fits used it."""
    n_observations = members[0].dataset.matrix.n_cells
    offset, used = np.zeros(n_observations), np.zeros(n_observations, dtype=bool)
    for fit in members:
        offset[fit._shown_observations], used[fit._shown_observations] = fit.offset, True
        used &= getattr(getattr(fit, "design", None), "used", True)
    return offset, used


def _links(fit: Any, genes: np.ndarray) -> np.ndarray:
    """Every gene by the places that `predict` shows. All but these genes have NaN."""
    where = fit._where(None, None, None, None, _PROFILE_POINTS)
    blocks = np.array_split(genes, len(genes) // _GENES_AT_A_TIME + 1)
    found = np.vstack([fit._predict(own, where, 0.95, "pointwise")[1].link for own in blocks])
    links = np.full((len(fit.positions), found.shape[1]), np.nan)
    links[genes] = found
    return links
