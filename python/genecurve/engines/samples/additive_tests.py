"""An additive model's unpenalised form as a mixed model: its estimates, and their covariance."""

from dataclasses import dataclass, replace

import numpy as np

from ...data.gather import Arrays
from ...design.gam import GamDesign
from ...design.series import Series
from ...design.unpenalised import UnpenalisedDesign
from ...families import FAMILIES
from ...stats.evidence import DonorVariances, Evidence
from ...stats.posterior import Posterior
from ...stats.serial import Serial
from ...stats.subject_posterior import SubjectPosterior
from ...stats.tails import log_f_tails
from .additive_problem import GamProblem
from .glm import Glm
from .group_problem import GroupProblem
from .mixed.components import Components
from .mixed.engine import mixed
from .mixed.model import Covariance, Scores
from .mixed.scorer import Scorer


@dataclass(frozen=True)
class TestedModel:
    problem: GamProblem
    design: GamDesign
    unpenalised: UnpenalisedDesign
    series: Series
    serial: Serial
    sds: np.ndarray

    def fit(self, genes: GroupProblem, rho: np.ndarray | None) -> tuple["TestedModel", Arrays]:
        """The model with its `sds` learnt, and arrays with a row per gene."""
        frame, grouping = self.design.frame, self.design.grouping_variables
        variables = {name: frame[name] for name in frame if name not in grouping}
        found, precision = mixed(genes, self._covariance, variables, rho, label=None)
        n_genes = len(found.scale)
        arrays = {
            "status": found.status,
            "tested_mean": found.coefficients,
            "soft_mean": found.plain,
            "test_dispersion": found.dispersion,
            "test_scale": found.scale,
            "parts": found.parts,
            "part_dfs": found.part_dfs,
            "random_tests": np.array([_f_test(*own) for own in found.random_tests[::-1]]),
        }
        assert precision.sds is not None
        by_gene = {name: own.reshape(-1, n_genes).T for name, own in arrays.items()}
        return replace(self, sds=precision.sds), by_gene

    def scorer(self, arrays: Arrays, mean: np.ndarray, genes: np.ndarray) -> Scorer:
        """Of some rows of the fit's arrays. `mean` has the tested coefficients."""
        problem, size = self.problem, 1 + len(self.unpenalised.random)
        soft, dispersion, rho, parts, dfs = (
            np.ascontiguousarray(arrays[name][genes].T)
            for name in ("soft_mean", "test_dispersion", "rho", "parts", "part_dfs")
        )
        missing = problem.dataset.missing
        return Scorer(
            Glm.of(self.unpenalised.fixed, problem.offset),
            FAMILIES[problem.family].has_counts,
            self._covariance,
            np.ascontiguousarray(mean[genes].T),
            soft,
            np.vstack([dispersion, rho]),
            Components(parts.reshape(size, size, -1), dfs),
            None if missing is None else missing[:, problem.genes[genes]],
            problem.scheduler,
        )

    def evidence(
        self, arrays: Arrays, mean: np.ndarray, genes: np.ndarray, smoothed: SubjectPosterior
    ) -> Evidence:
        """For effects and bands. Rows other than `genes` are NaN."""
        size, n_terms = mean.shape[1], len(self.unpenalised.random)
        packed = np.full((len(mean), size * (size + 1) // 2), np.nan)
        scorer = self.scorer(arrays, mean, genes)
        found, is_whole = scorer.precision(np.empty((size, 0)), np.eye(size), _packed_covariance)
        packed[genes] = found.T
        if scorer.missing is not None:
            gappy = genes[~is_whole]
            mean[gappy], packed[gappy] = self._across_gaps(smoothed[gappy])
        dfs, subjects = arrays["part_dfs"], None
        if n_terms:
            spreads = np.array([part.spread for part in self.unpenalised.random[::-1]])
            totals = arrays["parts"][:, :: n_terms + 2][:, 1:]
            subjects = DonorVariances(spreads, totals, dfs[:, 1:], np.zeros_like(totals))
        kappa = -np.log(arrays["test_dispersion"][:, 0])
        crossover = FAMILIES[self.problem.family].crossover(kappa, self.problem.offset.mean())
        return Evidence(Posterior(mean, packed), np.ones(len(mean)), dfs[:, 0], subjects, crossover)

    def _across_gaps(self, smoothed: SubjectPosterior) -> tuple[np.ndarray, np.ndarray]:
        """For genes that lack every value of some time, which only a smoothed curve can bridge."""
        columns = self.design.fixed_columns
        onto = np.linalg.lstsq(self.unpenalised.fixed, self.design.fixed, rcond=None)[0]
        covariance = onto @ smoothed.covariance(columns) @ onto.T
        return smoothed.mean[:, columns] @ onto.T, covariance[:, *np.tril_indices(len(onto))]

    @property
    def _covariance(self) -> Covariance:
        is_serial = self.serial.rho or self.problem.rho == "gene"
        random = self.unpenalised.level_columns(self.design)
        return Covariance(self.sds, random, self.series if is_serial else None, self.serial)


def _f_test(ratio: np.ndarray, size: np.ndarray, df: np.ndarray) -> list[np.ndarray]:
    """The first four of a `Statistic`'s numbers. Missing values can make `size` differ by gene."""
    return [ratio * size, size, df, log_f_tails(ratio * size, size, df)]


def _packed_covariance(scores: Scores) -> tuple[np.ndarray, np.ndarray]:
    """And whether the gene's values fix every coefficient."""
    roots = scores.inverse_roots()
    rows = [(roots[: i + 1, i:] * roots[i, i:]).sum(axis=1) for i in range(len(roots))]
    return np.concatenate(rows), scores.is_tested.min(axis=0) > 0
