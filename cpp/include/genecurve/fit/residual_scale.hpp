// How much more the scores vary than the family predicts. Tests are divided by this, so that they
// hold when counts are not quite negative binomial. All are as of the likelihood's last evaluation.
#pragma once

#include <functional>

#include "genecurve/fit/likelihood.hpp"

namespace genecurve {

// A ratio of sums, unlike Pearson's statistic, is not thrown by a stray count where the mean is
// near zero. `forms` holds x'(H + S)^-1 x, for each row's share of the fit.
template <class Family>
double residual_scale(const Likelihood<Family>& likelihood, const Vector& forms, double edf,
                      double parameters) {
  const auto at = likelihood.derivatives();
  simd::Pack observed{}, expected{};
  for (Index i = 0; i < forms.size(); i += simd::lanes) {
    const simd::Pack m = simd::load(&likelihood.response().weight[i]);
    const simd::Pack information = m * at(i).expected;
    observed += at(i).score * at(i).score / (m + 1e-300);
    expected += information * (1.0 - information * simd::load(&forms[i]));
  }
  const double ratio = simd::sum(observed) / simd::sum(expected);
  // The ratio is noisy for skewed counts, and dividing by a low one is liberal. So it may lower
  // only the part of the variance that kappa, a better estimate, does not control.
  const Sums& sums = likelihood.sums;
  const double controlled = Family::has_kappa ? sums.controlled / sums.variance : 0;
  // REML for kappa charges for `edf` parameters, which is too many when curves share cells.
  const double n = likelihood.response().weight.sum();
  const double overcharge = std::max(n - edf, 1.0) / std::max(n - parameters, 1.0);
  return std::max(ratio, std::pow(std::max(ratio, 1e-3), 1 - controlled) *
                             std::pow(std::max(overcharge, 0.5), controlled));
}

struct NullSpread {
  double effective_cells;  // How many equally informative cells the gene is worth (Kish).
  // A curve bends to meet a lone huge count, which hides it from the residuals. Against flat curves
  // it shows: this is the scale that up to three such cells imply, and is usually 0.
  double outlier_scale;
};

template <class Family>
NullSpread null_spread(const Likelihood<Family>& likelihood, const Design& design) {
  const auto at = likelihood.derivatives();
  simd::Pack totals{}, squares{}, largest{};
  for (Index i = 0; i < design.n_rows(); i += simd::lanes) {
    const simd::Pack m = simd::load(&likelihood.response().weight[i]);
    const simd::Pack score = at(i).score / (m + 1e-300);
    totals += m * at(i).expected;
    squares += m * at(i).expected * at(i).expected;
    largest = simd::max(largest, score * score);
  }
  const double total = simd::sum(totals);
  NullSpread spread{total * total / simd::sum(squares), 0};
  if (simd::sum(largest) < total || design.n_cells() < 4) return spread;

  Vector cells = Vector::Zero(design.n_cells());
  for (Index i = 0; i < design.n_rows(); i += simd::lanes) {
    const simd::Pack scores = at(i).score;
    for (Index lane = 0; lane < simd::lanes; ++lane)
      if (design.cell[i + lane] >= 0) cells[design.cell[i + lane]] += scores[lane];
  }
  cells = cells.cwiseAbs2();
  std::partial_sort(cells.begin(), cells.begin() + 4, cells.end(), std::greater<>());
  spread.outlier_scale = std::max(cells[0] - 9 * cells[3], 0.0) / total;
  return spread;
}

}  // namespace genecurve
