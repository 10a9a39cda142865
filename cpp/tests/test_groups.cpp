#include <random>

#include "check.hpp"
#include "genecurve/glm/counts.hpp"
#include "genecurve/glm/weighted.hpp"

using namespace genecurve;
using namespace genecurve::glm;

// With equal offsets, every model's fit of two groups is their means.
int main() {
  const Index n_genes = 2 * simd::lanes + 1;
  std::mt19937 rng(1);
  const ByGene counts =
      ByGene::NullaryExpr(7, n_genes, [&] { return 1.0 + std::poisson_distribution(20.0)(rng); });
  const Samples samples(Matrix{{1, 0}, {1, 1}}, Indices{{0, 0, 0, 1, 1, 1, 1}}, Vector::Zero(7));
  const ByGene first = counts.topRows(3).colwise().mean(),
               second = counts.bottomRows(4).colwise().mean();

  const ByGene dispersions = ByGene::Constant(1, n_genes, 0.1), weights = ByGene::Ones(7, n_genes);
  const auto fit = [&] { return fit_counts(samples, counts, dispersions, {}).coefficients; };
  CHECK(fit().row(1).array().exp().isApprox(second.array() / first.array(), 1e-4));
  CHECK(fit_weighted(samples, counts, weights).coefficients.row(1).isApprox(second - first));
  check_embeddable(fit);
}
