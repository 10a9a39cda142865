#include <random>

#include "check.hpp"
#include "genecurve/gam/block.hpp"

using namespace genecurve;
using namespace genecurve::gam;

// On both sides of where the series takes over from the recurrence.
void check_gamma_sums() {
  for (const double x : {1e-3, 0.7, 7.9, 8.1, 300.0}) {
    GammaSums sums;
    const double log_z = std::log(sums.add(broadcast(x))[0]), h = 1e-3 * x;
    const double below = std::lgamma(x - h), at = std::lgamma(x), above = std::lgamma(x + h);
    CHECK(std::abs(sums.value()[0] + x * log_z - x + log_two_pi / 2 - at) < 1e-9);
    CHECK(std::abs((sums.digamma()[0] + log_z) * 2 * h / (above - below) - 1) < 1e-5);
    CHECK(std::abs(sums.trigamma()[0] * h * h / (above - 2 * at + below) - 1) < 1e-5);
  }
}

// Genes that need very different numbers of passes get the same digits together as alone.
void check_lanes_are_independent(const Gam& model) {
  std::mt19937 random(2);
  ByGene counts(model.design.n_samples, 9);
  for (Index gene = 0; gene < counts.cols(); ++gene)
    for (double& count : counts.col(gene)) count = random() % (2 << gene) * (random() % 3);
  const auto means = [&](const ByGene& own) {
    const ByGene no_priors = ByGene::Zero(2, own.cols());
    return fit_block(model, FamilyName::negative_binomial, {{0.5}}, own, no_priors).mean;
  };
  const ByGene together = means(counts);
  for (Index gene = 0; gene < counts.cols(); ++gene)
    CHECK(means(counts.col(gene)) == together.row(gene));
}

// Correlated counts of five subjects, whose levels are eliminated or else are shared columns.
int main() {
  check_gamma_sums();
  constexpr int n_subjects = 5, n_times = 7, n = n_subjects * n_times;
  Matrix x = Matrix::Zero(n, 2 + n_subjects);
  Vector gaps(n);
  ByGene counts(n, 2);
  std::mt19937 random(1);
  for (int i = 0; i < n; ++i) {
    x(i, 0) = x(i, 2 + i / n_times) = 1, x(i, 1) = i % n_times - 3;
    gaps[i] = i % n_times ? 1 : HUGE_VAL;
    counts(i, 0) = 0;
    counts(i, 1) =
        std::round(std::exp(4 + 0.3 * x(i, 1) + 0.2 * (i / n_times) + random() % 9 / 30.));
  }
  const Indices starts = Indices::LinSpaced(n_subjects + 1, 0, n_subjects);
  const std::vector<Smooth> levels{{starts.head(n_subjects).array() + 2, Vector::Ones(n_subjects)}};

  const auto fit = [&](const SampleDesign& design) {
    const Gam model{design, Vector::Zero(n), levels, Vector::Constant(x.cols(), 1e-3)};
    const GamFits fits =
        fit_block(model, FamilyName::negative_binomial, {{0.5}}, counts, ByGene::Zero(2, 2));
    CHECK(fits.status(0, 0) == static_cast<int>(Status::all_zero));
    CHECK(fits.status(1, 0) == static_cast<int>(Status::ok));
    CHECK(std::abs(fits.mean(1, 1) - 0.3) < 0.03);
    return Vector(fits.mean.row(1));
  };
  const SampleDesign by_subject(x.leftCols(2), Matrix::Ones(n, 1), starts * n_times,
                                starts.array() + 2, gaps);
  const SampleDesign shared(x, Matrix(n, 0), Indices::Zero(1), Indices::Constant(1, x.cols()),
                            gaps);
  CHECK(fit(by_subject).isApprox(fit(shared), 1e-6));
  check_lanes_are_independent(
      {by_subject, Vector::Zero(n), levels, Vector::Constant(x.cols(), 1e-3)});
  check_embeddable([&] { return fit(by_subject); });
}
