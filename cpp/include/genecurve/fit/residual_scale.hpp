// How much more the scores vary than the family predicts. Tests are divided by this, so that they
// hold when counts are not quite negative binomial. All are as of the likelihood's last evaluation.
// Without it, the trial's "long tails" is liberal.
#pragma once

#include <functional>

#include "genecurve/fit/likelihood.hpp"

namespace genecurve {

// A ratio of sums, unlike Pearson's statistic, is not thrown by a stray count where the mean is
// near zero. `forms` holds x'(H + S)^-1 x, for each row's share of the fit.
template <class Family>
double residual_scale(const Likelihood<Family>& likelihood, const Vector& forms) {
  const auto at = likelihood.derivatives();
  const auto squares = likelihood.squared_scores();
  simd::Pack observed{}, expected{};
  for (Index i = 0; i < forms.size(); i += simd::lanes) {
    const simd::Pack m = simd::load(&likelihood.response().weight[i]);
    const simd::Pack one_cell = simd::load(&likelihood.cell_weights()[i]) * at(i).expected;
    observed += squares(i);
    expected += m * at(i).expected * (1.0 - one_cell * simd::load(&forms[i]));
  }
  const double ratio = simd::sum(observed) / simd::sum(expected);
  // The ratio is noisy for skewed counts, and dividing by a low one is liberal. So it may lower
  // only the part of the variance that kappa, a better estimate, does not control.
  // Otherwise "lps shuffled" is liberal.
  const Sums& sums = likelihood.sums;
  const double controlled = Family::has_kappa ? sums.controlled / sums.variance : 0;
  return std::max(ratio, std::pow(std::max(ratio, 1e-3), 1 - controlled));
}

struct NullSpread {
  // How many equally informative cells the gene is worth (Kish). Without the degrees of freedom
  // that follow, "60 cells" comes close to its limit.
  double effective_cells;
  // A curve bends to meet a lone huge count, which hides it from the residuals. Against flat curves
  // it shows: this is the scale that up to three such cells imply, and is usually 0. Without it,
  // "a huge count in every gene" is liberal.
  double outlier_scale;
};

namespace detail {

// Each cell's score, or nothing if none has a square as large as `least`.
template <class Family>
Vector cell_scores(const Likelihood<Family>& likelihood, const Design& design, double least) {
  const auto at = likelihood.derivatives();
  simd::Pack largest{};
  for (Index i = 0; i < design.n_rows(); i += simd::lanes) {
    const simd::Pack score = at(i).score / (simd::load(&likelihood.response().weight[i]) + 1e-300);
    largest = simd::max(largest, score * score);
  }
  if (simd::sum(largest) < least) return {};
  Vector cells = Vector::Zero(design.n_cells());
  for (Index i = 0; i < design.n_rows(); i += simd::lanes) {
    const simd::Pack scores = at(i).score;
    for (Index lane = 0; lane < simd::lanes; ++lane)
      if (design.cell[i + lane] >= 0) cells[design.cell[i + lane]] += scores[lane];
  }
  return cells;
}

// The same on nodes, for the cells that are not zero: among many cells, no zero stands out.
template <class Family>
Vector node_cell_scores(const Likelihood<Family>& likelihood, const Design& design,
                        const Gene& gene, double least) {
  const auto line = likelihood.score_line();
  Vector slopes(design.n_rows()), at_zero(design.n_rows());
  for (Index i = 0; i < design.n_rows(); i += simd::lanes) {
    const auto real = simd::load(&design.weight[i]) != 0;
    simd::store(&slopes[i], real ? line(i)[0] : simd::Pack{});
    simd::store(&at_zero[i], real ? line(i)[1] : simd::Pack{});
  }
  const std::vector<double>& values = likelihood.response().values;
  const auto all = Vector::Map(values.data(), values.size());
  const auto largest = [&](double y) { return (y * slopes + at_zero).cwiseAbs2().maxCoeff(); };
  // The margin is for cells beyond the outermost nodes.
  if (2 * std::max(largest(all.minCoeff()), largest(all.maxCoeff())) < least) return {};
  const NodeSums& nodes = design.nodes;
  slopes = nodes.polynomials(slopes), at_zero = nodes.polynomials(at_zero);
  Vector cells = Vector::Zero(gene.size + 4);
  for (Index i = 0; i < gene.size; ++i) {
    int at = gene.cells[i];
    do {
      const double score =
          gene.values[i] * nodes.interpolate(at, slopes) + nodes.interpolate(at, at_zero);
      cells[i] += nodes.entries[at].weight * score;
    } while ((at = nodes.next(at)));
  }
  return cells;
}

}  // namespace detail

template <class Family>
NullSpread null_spread(const Likelihood<Family>& likelihood, const Design& design,
                       const Gene& gene) {
  const auto at = likelihood.derivatives();
  simd::Pack totals{}, squares{};
  for (Index i = 0; i < design.n_rows(); i += simd::lanes) {
    const simd::Pack m = simd::load(&likelihood.response().weight[i]);
    totals += m * at(i).expected;
    squares += m * at(i).expected * at(i).expected;
  }
  const double total = simd::sum(totals);
  NullSpread spread{total * total / simd::sum(squares), 0};
  Vector cells = design.nodes.empty() ? detail::cell_scores(likelihood, design, total)
                                      : detail::node_cell_scores(likelihood, design, gene, total);
  if (cells.size() < 4) return spread;
  cells = cells.cwiseAbs2();
  std::partial_sort(cells.begin(), cells.begin() + 4, cells.end(), std::greater<>());
  spread.outlier_scale = std::max(cells[0] - 9 * cells[3], 0.0) / total;
  return spread;
}

}  // namespace genecurve
