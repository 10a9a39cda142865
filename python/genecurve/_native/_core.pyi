"""What cpp/bindings/ puts in the module of each instruction set."""

from collections.abc import Sequence
from enum import Enum
from typing import overload

from numpy import ndarray as Array
from numpy.typing import ArrayLike

# Each has a row per gene.
_Named = list[tuple[str, Array]]

# spline.cpp
class Basis:
    knots: Array
    pieces: list[Array]
    size: int
    def __init__(self, knots: Array, pieces: Sequence[Array], /) -> None: ...
    def evaluate(self, times: ArrayLike, derivative: int = 0) -> Array: ...
    def penalty(self, order: int) -> Array: ...
    def combined(self, mixture: Array) -> Basis: ...

def bspline(knots: Array, degree: int = 3) -> Basis: ...
def natural_spline(knots: Array) -> Basis: ...

# matrix.cpp
class Range:
    def __init__(self, begin: int, end: int, /) -> None: ...

class Storage: ...

class Tile:
    def __init__(self, storage: Storage, cells: Range, genes: Range, /) -> None: ...

def dense_storage(values: Array, /) -> Storage: ...
def compressed_storage(values: Array, indices: Array, starts: Array, by_cell: bool) -> Storage: ...
def mosaic(tiles: Sequence[Tile], /) -> Storage: ...
def survey(
    storage: Storage, cells: Range, genes: Range, /
) -> tuple[Array, Array, Array, float, float, bool]: ...
def checksum(storage: Storage, cells: Range, genes: Range, /) -> int: ...
def fill_by_gene(
    storage: Storage, cells: Range, genes: Range, starts: Array, values: Array, places: Array, /
) -> None: ...
def read_dense(storage: Storage, n_cells: int, genes: Array, /) -> Array: ...
def add_cells(
    storage: Storage, cells: Range, genes: Range, groups: Array, sums: Array, /
) -> None: ...
def sum_cells(
    storage: Storage, cells: Range, genes: Range, groups: Array, count: int, /
) -> Array: ...
def sum_genes(storage: Storage, cells: Range, genes: Range, weights: Array, /) -> Array: ...

# donors.cpp
class Evidence: ...

class Deviations:
    def __init__(self, loadings: Array, components: Array, /) -> None: ...

class DonorStructure:
    def __init__(
        self, donors: Sequence[Deviations], n_components: int, grid: Array, log_prior: Array, /
    ) -> None: ...

class TierMoments:
    observed: Array
    expected: Array
    evenness: Array

def donor_moments(
    structure: DonorStructure, genes: Sequence[Evidence], tier: Sequence[Sequence[Array]] | None, /
) -> tuple[list[list[Array]], list[TierMoments], list[Array]]: ...

# fit.cpp
class Family(Enum):
    nb = ...
    poisson = ...
    gaussian = ...

class Smooth:
    def __init__(self, columns: Array, shape: Array, /) -> None: ...

class Model:
    cost: int
    has_nodes: bool
    def __init__(
        self,
        *,
        designs: Ladder,
        smooths: Sequence[Smooth],
        ridge: Array,
        weak: Array,
        emphasis: Array,
        curve_sets: Sequence[Range],
        sample_columns: Range,
        min_cells: int,
        reported: Array,
        hypotheses: Sequence[Array] | None = None,
    ) -> None: ...
    def donor_columns(self, donor: int, /) -> Array: ...

def fit_block(
    model: Model,
    family: Family,
    storage: Storage,
    genes: Array,
    kappa_priors: Array,
    weights: Array,
    offsets: Array,
    pilot: bool,
    structure: DonorStructure | None,
    stretches: Array,
    n_stretches: int,
) -> tuple[_Named, list[Evidence]]: ...

# gam.cpp
class Serial:
    def __init__(
        self, rho: float, counting_share: float, other_share: float, gap_power: float, /
    ) -> None: ...

class Stop:
    def __init__(self) -> None: ...
    def watch(self) -> None: ...
    def request(self) -> None: ...

class SampleDesign:
    def __init__(
        self, shared: Array, own: Array, row_starts: Array, column_starts: Array, /
    ) -> None: ...

class Gam:
    def __init__(
        self,
        *,
        design: SampleDesign,
        offset: Array,
        smooths: Sequence[Smooth],
        ridge: Array,
        gaps: Array,
        gcv: bool,
    ) -> None: ...

def fit_gam_block(
    model: Gam, family: Family, serial: Serial, own_rho: bool, values: Array, kappa_priors: Array, /
) -> _Named: ...
def eigenvalues(matrices: Array, size: int, /) -> Array: ...
def whiten(
    gaps: Array, values: Array, counting: Array, other: Array, rho: Array, serial: Serial, /
) -> Array: ...

# nodes.cpp
class Method(Enum):
    auto = ...
    cells = ...
    nodes = ...

class Level:
    def __init__(self, column: int, value: float, /) -> None: ...

class Mixture:
    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(
        self, probabilities: Array, basis: Array, membership: Array, of_means: bool, varies: bool, /
    ) -> None: ...

class Ladder:
    def __init__(
        self,
        *,
        curves: Sequence[Basis],
        cell: Array,
        curve: Array,
        time: Array,
        weight: Array,
        offset: Array,
        stratum: Array,
        continuous: Array,
        levels: Sequence[Sequence[Level]],
        donor: Array,
        reference: Array,
        mixture: Mixture,
        kind: Array,
        method: Method,
    ) -> None: ...

# groups.cpp. Arrays have a column per gene.
class GlmSamples:
    def __init__(self, rows: Array, row_of_sample: Array, offset: Array, /) -> None: ...

def fit_counts(
    samples: GlmSamples,
    counts: Array,
    dispersions: Array,
    prior_count: float,
    floor: float,
    deviance: bool,
    /,
) -> tuple[Array, Array, Array, Array]: ...
def profile_dispersion(
    samples: GlmSamples, counts: Array, grid: Array, coefficients: Array, floor: float, /
) -> Array: ...
def fit_weighted(samples: GlmSamples, values: Array, weights: Array, /) -> tuple[Array, Array]: ...
def log_rates(counts: Array, offset: Array, prior_count: float, /) -> Array: ...
def contrast_variances(samples: GlmSamples, weights: Array, contrasts: Array, /) -> Array: ...
def log_f_tail(stats: Array, size: float, dfs: Array, /) -> Array: ...
def trimmed_log_ratios(counts: Array, totals: Array, typical: int, /) -> Array: ...
def mix_peaks(
    sharp: Array,
    blurred: Array,
    background: Array,
    weights: Array,
    prior_share: float,
    n_steps: int,
    /,
) -> tuple[Array, Array, Array]: ...
def lowess(sorted_x: Array, values: Array, span: float, /) -> tuple[Array, Array]: ...
def broken_line(knots: Array, values: Array, places: Array, /) -> Array: ...

# changepoint.cpp
class Cost(Enum):
    l2 = ...
    l1 = ...
    normal = ...
    linear = ...
    rbf = ...
    poisson = ...
    nb = ...

class Rule(Enum):
    penalty = ...
    bic = ...
    count = ...
    proposed = ...

class Request:
    def __init__(
        self, cost: Cost, rule: Rule, value: float, binseg: bool, together: bool, profiles: bool, /
    ) -> None: ...

class Timeline:
    def __init__(self, sorted_time: Array, min_size: int, /) -> None: ...

class ScreenOptions:
    def __init__(self, *, lines: bool, binseg: bool, thorough: bool) -> None: ...

def screen_changes(
    line: Timeline,
    series: Series,
    options: ScreenOptions,
    values: Array,
    order: Array,
    priors: Array,
    inflations: Array,
    /,
) -> tuple[_Named, Array]: ...
def search_changes(
    line: Timeline,
    offset: Array,
    request: Request,
    values: Array,
    order: Array,
    thetas: Array,
    inflations: Array,
    starts: Array,
    places: Array,
    /,
) -> tuple[Array, Array, Array]: ...
def penalty_path(
    line: Timeline,
    offset: Array,
    request: Request,
    values: Array,
    order: Array,
    thetas: Array,
    lowest: float,
    highest: float,
    /,
) -> tuple[Array, Array]: ...

# segmented.cpp
class Series:
    def __init__(
        self, family: Family, time: Array, weight: Array, offset: Array, covariates: Array, /
    ) -> None: ...

class SegmentedOptions:
    def __init__(
        self,
        *,
        most_breaks: int,
        most_chosen: int,
        slopes: Sequence[float],
        critical: Array,
        longest: Array,
        gain_step: float,
        probes: Array,
    ) -> None: ...

def noise_count(family: Family, n: int, prior_precision: float, /) -> float: ...
def fit_segmented(
    series: Series,
    options: SegmentedOptions,
    values: Array,
    order: Array,
    priors: Array,
    inflations: Array,
    /,
) -> _Named: ...

# judge.cpp. Arrays have a row per gene.
class Judge:
    def __init__(
        self,
        series: Series,
        subjects: Array,
        knots: Array,
        drifts: Sequence[tuple[float, float]],
        min_size: int,
        lines: bool,
        is_cohort: bool,
        /,
    ) -> None: ...
    def trend_variance(self, rho: float, share: float, /) -> float: ...
    def drift_evidence(self, searched: dict[str, Array], highest_degree: int, /) -> Array: ...
    def staircase_evidence(self, searched: dict[str, Array], wanted: Array, /) -> Array: ...
    def step_log_pvalues(self, screened: dict[str, Array], wanted: Array, /) -> Array: ...
    def bend_log_pvalues(self, working: Array, places: Array, wanted: Array, /) -> Array: ...
    def rule(
        self,
        searched: dict[str, Array],
        *,
        values: Array,
        dispersion: Array,
        inflation: Array,
        may_step: Array,
        may_bend: Array,
        drift: Array,
        rows: Array,
        drawn: list[int],
    ) -> tuple[Array, Array, Array, Array, Array]: ...

def each_times(rows: Array, matrix: Array, /) -> Array: ...
def log_any_of(log_p: Array, tries: Array | float, /) -> Array: ...
def log_step_tail(
    single_gains: Array,
    gains: Array,
    n_steps: Array,
    count: float,
    gaps: Array,
    per_segment: int,
    /,
) -> Array: ...
def log_bend_tail(gains: Array, lengths: Array, count: float, left: float, /) -> Array: ...
def log_clear_odds() -> float: ...
def n_drift_curves() -> int: ...
def log_mixtures(logs: Array, shares: Array, /) -> Array: ...
def learnt_likelihood(logs: Array, prior: Array, rounds: int, wanted: float, /) -> float: ...

# mixed.cpp. Arrays have a column per gene.
class MixedDesign:
    def __init__(
        self,
        fixed: Array,
        levels: Array,
        values: Array,
        ends: list[int],
        order: Array,
        sds: Array,
        gaps: Array,
        /,
    ) -> None: ...

def soft_log_ratios(rates: Array, null_rates: Array, /) -> Array: ...
def fit_soft_logs(
    samples: GlmSamples,
    sds: Array,
    counts: Array,
    dispersion: Array,
    start: Array,
    least_share: float = 0,
) -> tuple[Array, Array, Array, Array]: ...
def analyse_variance(
    design: MixedDesign, serial: Serial, values: Array, counting: Array, noise: Array, /
) -> tuple[Array, Array, Array, Array, Array]: ...
def score_mixed(
    design: MixedDesign,
    serial: Serial,
    values: Array,
    counting: Array,
    noise: Array,
    variances: Array,
    /,
) -> tuple[Array, Array, Array, Array]: ...
