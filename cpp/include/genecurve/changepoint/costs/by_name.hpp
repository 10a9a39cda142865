// Makes a cost, for one gene or for several that change together.
#pragma once

#include <memory>

#include "genecurve/changepoint/costs/absolute.hpp"
#include "genecurve/changepoint/costs/kernel.hpp"
#include "genecurve/changepoint/costs/linear.hpp"
#include "genecurve/changepoint/costs/mean.hpp"
#include "genecurve/changepoint/costs/negative_binomial.hpp"
#include "genecurve/changepoint/costs/normal.hpp"

namespace genecurve::changepoint {

enum class CostName { l2, l1, normal, linear, rbf, poisson, nb };

// Each gene has its own parameters, and their costs add.
class SummedCost final : public Cost {
 public:
  using Cost::Cost;

  void load(const Series& series) override {
    for (Index gene = 0; gene < series.cols(); ++gene) parts[gene]->load(series.col(gene));
  }

  double segment(int from, int to) const override {
    double sum = 0;
    for (const auto& part : parts) sum += part->segment(from, to);
    return sum;
  }

  Levels levels(int from, int to, const Series& series, Index gene) const override {
    return parts[gene]->levels(from, to, series.col(gene), 0);
  }

  double unit(double per_residual) const override { return parts[0]->unit(per_residual); }
  double noise(double variance) const override {
    return parts.size() * parts[0]->noise(variance / parts.size());
  }

  double magnitude() const override {
    double sum = 0;
    for (const auto& part : parts) sum += part->magnitude();
    return sum;
  }

  void set_thetas(const double* thetas) override {
    for (const auto& part : parts) part->set_thetas(thetas++);
  }

  std::vector<std::unique_ptr<Cost>> parts;
};

// Only the costs of counts read `offset`, which has a natural log per observation.
inline std::unique_ptr<Cost> make_cost(CostName name, const Timeline& line, Index n_genes = 1,
                                       const Vector& offset = {}) {
  if (name == CostName::normal) return std::make_unique<NormalCost>(line);
  if (name == CostName::rbf) return std::make_unique<KernelCost>(line);
  if (n_genes > 1) {
    auto summed = std::make_unique<SummedCost>(line);
    while (n_genes--) summed->parts.push_back(make_cost(name, line, 1, offset));
    return summed;
  }
  if (name == CostName::l2) return std::make_unique<SquaredCost>(line);
  if (name == CostName::l1) return std::make_unique<AbsoluteCost>(line);
  if (name == CostName::linear) return std::make_unique<LinearCost>(line);
  if (offset.size() != line.time.size()) throw std::invalid_argument("counts need offsets");
  if (name == CostName::poisson) return std::make_unique<PoissonCost>(line, offset);
  return std::make_unique<NegativeBinomialCost>(line, offset);
}

}  // namespace genecurve::changepoint
