"""Tests of an additive model's terms."""

from dataclasses import replace

import numpy as np

from ...data.observations import labels
from ...design.contrast import Contrast, Parts
from ...design.formula import MOST_COLUMNS, as_term, levels_source, quoted, variables_of
from ...design.gam import GamDesign
from ...design.smooths import emphasis_by_order
from ...design.terms import Term
from ...design.unpenalised import UnpenalisedDesign, tested_rows
from ...engines.estimates import Estimates
from ...engines.samples.additive_solution import GamSolution
from ...families import FAMILIES
from ...stats.bands import KNOWN_DF
from ...stats.peers import wood
from ...stats.posterior import Posterior
from ...stats.statistic import Statistic
from ...stats.subject_posterior import SubjectPosterior
from ...status import Status

_POINTS, _FEW_LEVELS = 64, 24


def find_term(design: GamDesign, name: str) -> Term | None:
    """None for an ordinary term."""
    return next((term for term in design.terms if term.name == name), None)


def term_contrasts(solution: GamSolution, name: str) -> list[Contrast]:
    """That an ordinary or smooth term is zero. There are none if tests have none of its columns."""
    design, unpenalised = solution.design, solution.unpenalised
    term, columns = find_term(design, name), design.columns(name)
    unit = np.eye(len(unpenalised.kept))[np.isin(unpenalised.kept, columns)]
    if term is None:
        # The columns are standardised, and effects are per unit of the user's own.
        spreads = design.spreads[columns - 1]
        reaches = np.ptp(design.values(columns), axis=0) * spreads
        return [
            replace(Contrast.of_point(name, row, 0 * row), of_means=False, reach=reach)
            for row, reach in zip(unit / spreads[:, None], reaches, strict=True)
        ]
    if len(unit) == 0:
        return []
    emphasis = emphasis_by_order(term.orders[np.isin(columns, unpenalised.kept)], broad=True)
    first = np.eye(1, len(unit))[0]
    contrast = Contrast(name, unit, 0 * unit, np.eye(len(unit)), emphasis, first, of_means=False)
    is_lone_curve = design.smooths == [term] and not term.call.by
    if FAMILIES[solution.problem.family].has_counts and is_lone_curve:
        contrast = _of_curve(contrast, unpenalised)
    return [contrast]


def _of_curve(contrast: Contrast, design: UnpenalisedDesign) -> Contrast:
    """A lone smooth's coefficients as patterns along its curve, whose means can be compared."""
    unit = contrast.plus
    shapes, counts = np.unique(design.fixed @ unit.T, axis=0, return_counts=True)
    some = slice(None, None, 1 + len(shapes) // max(_POINTS, 8 * len(unit)))
    shapes, weights = shapes[some], counts[some] / counts[some].sum()
    roots = np.sqrt(weights)
    patterns = np.linalg.pinv((shapes - weights @ shapes) * roots[:, None]) * roots
    curve = shapes @ unit + np.eye(1, unit.shape[1])
    flat = np.tile(weights @ curve, (len(weights), 1))
    parts = Parts.against_flat(curve, weights)
    return Contrast(contrast.name, curve, flat, patterns, contrast.emphasis, weights, parts=parts)


def term_rows(design: GamDesign, name: str) -> np.ndarray:
    """The model at each value that a term takes in the samples, with the others at their mean."""
    if name in design.random:
        return _level_rows(design, name, _spaced(_level_samples(design, name), 4 * _POINTS))
    columns = design.columns(name)
    own = tested_rows(design)[:, np.searchsorted(design.fixed_columns, columns)]
    values = _spaced(np.unique(own, axis=0), 4 * _POINTS)
    rows = mean_rows(design, len(values))
    rows[:, columns] = values
    return design.differences.to_separate(rows)


def _level_rows(design: GamDesign, name: str, samples: np.ndarray) -> np.ndarray:
    """The same for a random term, at its values in some samples."""
    term, rows = design.random[name], mean_rows(design, len(samples))
    rows[np.arange(len(samples)), design.columns(name)[term.codes[samples]]] = term.values[samples]
    return design.differences.to_separate(rows)


def at_extreme_levels(design: GamDesign, name: str, shown: SubjectPosterior) -> Posterior:
    """Each gene's links at a few of a random term's many values, its highest and lowest among them.

    The covariance of them all would take megabytes a gene.
    """
    term, own = design.random[name], design.columns(name)
    spaced, typical = _spaced(_level_samples(design, name), _FEW_LEVELS), mean_rows(design, 1)
    typical = design.differences.to_separate(typical)[:, design.fixed_columns]
    size = len(spaced) + 2
    means, packed = np.empty((len(shown.mean), size)), []
    for gene, mean in enumerate(shown.mean):
        links = mean[own][term.codes] * term.values
        samples = np.r_[spaced, links.argmax(), links.argmin()]
        columns = np.r_[design.fixed_columns, own[term.codes[samples]]]
        rows = np.hstack([typical.repeat(size, axis=0), np.diag(term.values[samples])])
        covariance = rows @ shown[gene : gene + 1].covariance(columns)[0] @ rows.T
        means[gene] = rows @ mean[columns]
        packed.append(covariance[np.tril_indices(size)])
    return Posterior(means, np.array(packed))


def _level_samples(design: GamDesign, name: str) -> np.ndarray:
    """One for each value of a random term, in the order of their rows."""
    term = design.random[name]
    signs = np.sign(term.values)
    keys = np.column_stack([signs, -signs * term.codes, term.values])
    return np.unique(keys, axis=0, return_index=True)[1]


def mean_rows(design: GamDesign, count: int) -> np.ndarray:
    rows = np.zeros((count, design.n_columns))
    rows[:, design.fixed_columns] = tested_rows(design).mean(axis=0)
    return rows


def _spaced(values: np.ndarray, most: int) -> np.ndarray:
    return values[:: 1 + len(values) // most]


def coefficient_name(design: GamDesign, name: str) -> str:
    """For a term of one column: "b_vs_a" if it is one level minus another, or else its own name."""
    variable = levels_source(name, design.frame)
    if variable is None:
        return name
    (column,) = design.columns(name)
    levels, values = labels(design.frame[variable]), design.values(column)
    if not np.isclose(np.ptp(values) * design.spreads[column - 1], 1):
        return name
    return f"{levels[values.argmax()]}_vs_{levels[values.argmin()]}"


def shuffled_variable(design: GamDesign, name: str) -> str | None:
    """The variable whose shuffling makes this term null. Random effects have none."""
    term, frame = find_term(design, name), design.frame
    if term is None:
        return variables_of([quoted(name) if name in frame else name], frame)[-1]
    if term.is_random:
        return None
    expression = term.call.by if term.is_difference else term.call.expression
    return variables_of([as_term(str(expression))], frame)[0]


def wood_statistic(solution: GamSolution, estimates: Estimates, name: str) -> Statistic:
    """mgcv's test of a term, on the smoothed fit."""
    design, arrays, ok = solution.design, solution.arrays, estimates.status == Status.OK
    if design.n_columns > MOST_COLUMNS:
        raise ValueError(
            f"test='wood' takes up to {MOST_COLUMNS} coefficients, and with its random terms this "
            f"model has {design.n_columns:,}. Leave test= out."
        )
    term, columns, posterior = find_term(design, name), design.columns(name), estimates.shown[ok]
    covariance = posterior.covariance(slice(None))
    coefficients = design.differences.to_separate(np.eye(design.n_columns)[columns])
    beta, own = posterior.mean @ coefficients.T, coefficients @ covariance @ coefficients.T
    precision = np.zeros_like(posterior.mean)
    penalised = [each for each in design.terms if len(each.wiggliness)]
    for each, log_lambda in zip(penalised, arrays["log_lambda"][ok].T, strict=True):
        bends = design.columns(each.name)[each.n_free :]
        precision[:, bends] = np.outer(np.exp(log_lambda), each.wiggliness)
    is_scale_known = FAMILIES[solution.problem.family].has_counts and not arrays["rho"][ok].any()
    df = np.maximum(len(design.frame) - arrays["edf"][ok].sum(axis=1), 1)
    if is_scale_known:
        df = np.full(ok.sum(), KNOWN_DF)
    # V S V is what the priors add to the sampling covariance.
    reach = covariance[:, columns]
    if term is None:
        result = wood.wald_test(beta, own, df)
    elif term.n_free == 0:
        # The other random terms vary under this null, as their priors say.
        for each in design.terms:
            if each.n_free == 0 and each is not term:
                precision[:, design.columns(each.name)] = 0
        result = wood.penalised_test(beta, own, own - (reach * precision[:, None]) @ reach.mT, df)
    else:
        rank = len(columns) - np.einsum("gij,gj,gi->g", reach**2, precision, precision[:, columns])
        if solution.problem.rho == "gene":
            rank = arrays["edf"][ok][:, columns].sum(axis=1)  # As gamm reports it.
        result = wood.smooth_test(design.values(columns), beta, own, rank, df)
    numbers = np.full((4, len(ok)), np.nan)
    numbers[:, ok] = [*result, np.where(is_scale_known, np.inf, df)]
    stat, size, log_p, residual_df = numbers
    return Statistic(estimates.status, stat, size, residual_df, log_p)
