"""What a gene's counts can support.

Where a gene is off, its log mean falls without limit and its SE grows to match. Effects and bands
that are taken from those are absurd. The counts themselves still say how high the mean could be,
and that anything below half a read cannot be told from zero.
"""

from dataclasses import dataclass, replace

import numpy as np

# Beyond this SE of a log mean, or this half-width, its normal approximation has failed.
VAGUE_SE, _VAGUE_MARGIN = 1.0, 4.0
# With very few observations of a very dispersed gene, the score interval has no upper end.
_LEAST_ROOM = 0.1


@dataclass(frozen=True)
class Support:
    """Links are at offset 0, and arrays of them are genes by places.

    Attributes
    ----------
    typical_offset, total, dispersion
        Per gene: the log of the typical depth, the sum of its counts, and one over its theta.
    inverse_gram
        Of the observations' rows, in the coefficients that tests use.
    surplus
        Per gene, the log of its counts over those that its curves give at the typical depth and
        average covariates. It is large if the gene is off in some batch, which lowers the average.
    highest
        Per gene, a link that its cells nowhere reach, if the model has found one.
    """

    typical_offset: np.ndarray
    total: np.ndarray
    dispersion: np.ndarray
    inverse_gram: np.ndarray
    surplus: np.ndarray
    highest: np.ndarray | None = None

    def __getitem__(self, genes: slice | np.ndarray) -> "Support":
        per_gene = self.typical_offset[genes], self.total[genes], self.dispersion[genes]
        highest = None if self.highest is None else self.highest[genes]
        return Support(*per_gene, self.inverse_gram, self.surplus[genes], highest)

    def on(self, columns: np.ndarray) -> "Support":
        return replace(self, inverse_gram=self.inverse_gram[np.ix_(columns, columns)])

    def leverages(self, rows: np.ndarray) -> np.ndarray:
        """One over the number of observations that the mean at each row rests on."""
        return np.clip(np.vecdot(rows @ self.inverse_gram, rows), 1e-12, 1)

    def floor(self, leverages: np.ndarray) -> np.ndarray:
        """The link of half a read among those observations."""
        return np.log(leverages / 2) - (self.typical_offset + self.surplus)[:, None]

    @property
    def ceiling(self) -> np.ndarray:
        """The link of all of the gene's counts in one observation, or `highest` if lower."""
        link = np.log1p(self.total) - self.typical_offset
        return (link if self.highest is None else np.fmin(link, self.highest))[:, None]

    @property
    def largest_change(self) -> np.ndarray:
        """The log ratio of all of the gene's counts to half a read."""
        return np.log1p(2 * self.total)

    def bounds(
        self, link: np.ndarray, se: np.ndarray, critical: np.ndarray, leverages: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper links: Wald's, but no higher than the counts allow."""
        critical, leverages = (np.broadcast_to(own, link.shape) for own in (critical, leverages))
        margin = critical * se
        lower, upper = link - margin, link + margin
        vague = np.nonzero(((se > VAGUE_SE) | (margin > _VAGUE_MARGIN)) & ~np.isnan(link))
        gene, z = vague[0], np.minimum(critical[vague], _VAGUE_MARGIN)
        count, one_read = np.exp(link[vague] + self.typical_offset[gene]), leverages[vague]
        # The score interval: (bound - count)^2 is z^2 times the variance at the bound.
        room = np.maximum(1 - z**2 * one_read * self.dispersion[gene], _LEAST_ROOM)
        middle = count + z**2 * one_read / 2
        bound = (middle + np.sqrt(middle**2 - room * count**2)) / room
        # That ignores donors, and rests on a theta that few counts hardly show. So the bound is the
        # middle one of it, of a band one SE wide where the gene is on, and of all its counts.
        one_se_wide = np.where(count < one_read, 0, count * np.exp(z * VAGUE_SE))
        lesser, greater = np.minimum(bound, one_se_wide), np.maximum(bound, one_se_wide)
        bound = np.clip(self.total[gene] + z**2, lesser, greater)
        # A curve can dive so far that even a wide band about it is below what zeros can show.
        least, most = (np.log(own) - self.typical_offset[gene] for own in (one_read / 2, bound))
        upper[vague] = np.fmin(np.fmax(upper[vague], least), most)
        return lower, upper


def inverse_gram(gram: np.ndarray) -> np.ndarray:
    """Directions that no observation informs are left out."""
    return np.linalg.pinv(gram, 1e-10, hermitian=True)
