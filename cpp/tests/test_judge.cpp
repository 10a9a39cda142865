#include "check.hpp"
#include "genecurve/judge/judge.hpp"
#include "genecurve/judge/mixture.hpp"
#include "genecurve/shape/robust.hpp"

using namespace genecurve;
using namespace genecurve::judge;

void the_median_is_the_middle_of_the_sorted_values(Index n, double n_levels) {
  Vector values = (n_levels * Vector::Random(n)).array().round(), sorted = values;
  std::sort(sorted.begin(), sorted.end());
  CHECK(shape::median(values.data(), n) == (sorted[(n - 1) / 2] + sorted[n / 2]) / 2);
}

shape::Samples gaussian_at(const Vector& time) {
  const Index n = time.size();
  return {FamilyName::gaussian, time, Vector::Ones(n), Vector::Zero(n), Matrix(n, 0)};
}

// With one direction, a process is Zellner's prior on that column.
void a_process_of_rank_one_is_a_column(Index df) {
  const Likelihoods likelihoods(df);
  const Process process(likelihoods, Vector::Ones(1), RowMajor{{0.6}, {0.8}},
                        -std::log(n_strengths));
  const RowMajor genes = 0.7 * RowMajor::Random(29, 2);
  for_each_tile<Wide>(genes.rows(), [&](const judge::Tile<Wide>& tile) {
    Wide coordinates[2], weight;
    Wides work;
    tile.get(genes, coordinates);
    const Wide left = left_by(0.6 * coordinates[0] + 0.8 * coordinates[1]);
    const Wide gap = weigh({process}, likelihoods, coordinates, &weight, work) -
                     Columns(likelihoods, simd::widened(1)).evidence(left);
    CHECK(!simd::any_below(simd::widened(1e-18), gap * gap));
  });
}

// The restricted precision turns the correlations into a projection that leaves contrasts alone.
void whitening_and_back_inverts_the_correlations() {
  const Observations observations(gaussian_at(Vector{{0.0, 1.0, 5.0}}), {}, 1);
  const Whitener whitener(observations, {0.5, 0.8});
  const Vector contrast{{1.0, 2.0, -3.0}};
  const Vector values = Matrix{{1, 0.4, 0.2}, {0.4, 1, 0.4}, {0.2, 0.4, 1}} * contrast;
  Packs whitened, products;
  whitener.whiten([&](int i) { return simd::broadcast(values[i]); }, whitened);
  whitener.back(whitened, products);
  for (Index i = 0; i < 3; ++i) CHECK(std::abs(products[i][simd::lanes - 1] - contrast[i]) < 1e-12);
}

// Two knots with independent priors share the level, and keep half of their difference.
void kriging_shrinks_toward_the_level() {
  const Wide one = simd::widened(1), covariance[] = {one, Wide{}, one}, noise[] = {one, one};
  Wide values[] = {one, 5.0 * one};
  KrigingSystem system(2);
  system.factor(covariance, one, noise);
  system.smooth(values, noise);
  CHECK(std::abs(values[0].packs[0][0] - 2) + std::abs(values[1].packs[2][1] - 4) < 1e-12);
  CHECK(std::abs(system.variance(0, one).packs[1][0] - 0.75) < 1e-12);
}

// A step, a line and a wave in turn, each with the same step as its staircase.
void plain_shapes_get_their_verdicts(Index n_genes) {
  constexpr Index n = 30;
  const Vector time = Vector::LinSpaced(n, 0, 1), jump = (time.array() > 0.5).cast<double>();
  const Vector shapes[] = {jump, time, (5 * time).array().sin()};
  RowMajor values = 0.02 * RowMajor::Random(n_genes, n);
  for (Index gene = 0; gene < n_genes; ++gene) values.row(gene) += shapes[gene % 3];
  const RowMajor steps = jump.transpose().replicate(n_genes, 1), none(0, 0);
  const RowMajor terms = RowMajor{{1.0, -3.0}}.replicate(n_genes, 1);
  const RowMajor ones = RowMajor::Ones(n_genes, 1), places = n / 2 * ones;
  const Searched searched{values, none, {steps, terms}, ones, ones, places, {}, {}, {}};

  const Judge judge(gaussian_at(time), {}, Indices::LinSpaced(n, 0, n - 1), {{}, {0.9, 1}}, 2,
                    false, false);
  const Vector dispersion = Vector::Constant(n_genes, 2e-4), inflation = Vector::Ones(n_genes);
  const Eigen::Matrix<bool, Eigen::Dynamic, 1> may = inflation.array() > 0;
  Genes rows(n_genes);
  std::iota(rows.begin(), rows.end(), 0);
  const Ruling ruling = judge.rule(searched, {values, dispersion, inflation, may, may},
                                   Indices::Zero(n_genes), rows, {smooth});
  const Verdict expected[] = {step, linear, smooth};
  for (Index gene = 0; gene < n_genes; ++gene) CHECK(ruling.verdict[gene] == expected[gene % 3]);
  CHECK((ruling.link.row(2).transpose() - shapes[2]).cwiseAbs().maxCoeff() < 0.03);

  const RowMajor logs = judge.drift_evidence(searched, 12);
  const Vector shares = Vector::Constant(n_drift_curves, 1.0 / n_drift_curves);
  const Vector independent = log_mixtures(logs.leftCols(n_drift_curves), shares);
  CHECK(independent.sum() > log_mixtures(logs.rightCols(n_drift_curves), shares).sum());
}

int main() {
  for (Index n = 1; n < 50; ++n)
    for (const double n_levels : {2, 1000})
      the_median_is_the_middle_of_the_sorted_values(n, n_levels);
  for (const Index df : {5, 20, 5001}) a_process_of_rank_one_is_a_column(df);
  whitening_and_back_inverts_the_correlations();
  kriging_shrinks_toward_the_level();
  plain_shapes_get_their_verdicts(29);
}
