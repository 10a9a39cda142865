#include <random>

#include "check.hpp"
#include "genecurve/glm/counts.hpp"
#include "genecurve/glm/f_tail.hpp"
#include "genecurve/glm/tmm.hpp"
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

  // Equal libraries, in which most genes are doubled. The F(2, 2) tail is 1 / (1 + F).
  const ByGene pair{{4, 4, 4, 4, 4, 0, 40}, {8, 8, 8, 8, 8, 5, 15}};
  CHECK(std::abs(trimmed_log_ratios(pair, Vector{{60, 60}}, 0)[1] - std::log(2)) < 1e-12);
  CHECK(std::abs(log_f_tail(ByGene{{6}}, 2, ByGene{{2}})(0, 0) + std::log(4)) < 1e-9);
  check_embeddable(fit);
}
