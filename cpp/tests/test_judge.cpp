#include "check.hpp"
#include "genecurve/shape/kriging.hpp"
#include "genecurve/shape/random_curves.hpp"
#include "genecurve/shape/robust.hpp"
#include "genecurve/shape/whitener.hpp"

using namespace genecurve;

void the_median_is_the_middle_of_the_sorted_values(Index n, double n_levels) {
  Vector values = (n_levels * Vector::Random(n)).array().round(), sorted = values;
  std::sort(sorted.begin(), sorted.end());
  CHECK(shape::median(values.data(), n) == (sorted[(n - 1) / 2] + sorted[n / 2]) / 2);
}

// With one direction, a process is Zellner's prior on that column.
void a_process_of_rank_one_is_a_column(Index n_genes) {
  const shape::Marginal marginal{20, Vector{{4.0, 64.0, 1e6}}, 1e-13};
  const Eigen::ArrayXd strengths = marginal.strengths;
  const Indices starts{{0, 1}};
  const RowMajor direction{{0.6, 0.8}}, kept = (strengths / (1 + strengths)).transpose();
  const RowMajor log_priors = -strengths.log1p().transpose() / 2 - std::log(3);
  const RowMajor genes = 0.7 * RowMajor::Random(n_genes, 2);
  const Vector left = 1 - shape::each_times(genes, direction.transpose()).array().square();
  const Vector evidence =
      shape::RandomCurves{marginal, starts, direction, kept, log_priors}.weigh(genes).first;
  CHECK((evidence - marginal.over_strengths(left, Vector::Ones(n_genes))).norm() < 1e-9);
}

void whitening_and_back_inverts_the_correlations() {
  const Indices order{{0, 1, 2}}, gaps{{-1, 1, 2}};
  const RowMajor taps = shape::drift_taps(gaps, Vector::Ones(3), 0.5, 0.8).first, none(0, 3);
  const RowMajor correlations{{1, 0.4, 0.1}, {0.4, 1, 0.2}, {0.1, 0.2, 1}};
  const shape::Whitener whitener{order, taps, none};
  CHECK(whitener.back(whitener.whiten(correlations)).isIdentity(1e-12));
}

// Two knots with independent priors share the level, and keep half of their difference.
void kriging_shrinks_toward_the_level(Index n_genes) {
  const RowMajor ones = RowMajor::Ones(n_genes, 2), values = RowMajor::Random(n_genes, 2);
  const auto [curves, variances] =
      shape::krige(ones.leftCols(1), RowMajor{{1, 0, 1}}, values, ones);
  CHECK(curves.isApprox(values * Matrix{{0.75, 0.25}, {0.25, 0.75}}));
  CHECK(variances.isApproxToConstant(0.75));
}

int main() {
  for (Index n = 1; n < 50; ++n)
    for (const double n_levels : {2, 1000})
      the_median_is_the_middle_of_the_sorted_values(n, n_levels);
  a_process_of_rank_one_is_a_column(29);
  whitening_and_back_inverts_the_correlations();
  kriging_shrinks_toward_the_level(29);
}
