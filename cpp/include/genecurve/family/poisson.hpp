// Variance mu. A row's state is mu.
#pragma once

#include "genecurve/family/log_link.hpp"

namespace genecurve {

class Poisson : public LogLink {
  using Pack = simd::Pack;

 public:
  static constexpr bool has_kappa = false;

  static Pack information(Pack mean, double) { return mean; }

  Sums set(double) const { return {-log_factorials_}; }

  Sums evaluate(const Response& response, Range rows, double* eta) const {
    Pack loglik{};
    for (Index i = rows.begin; i < rows.end; i += simd::lanes) {
      const Pack link = simd::load(eta + i), mean = simd::exp(link);
      loglik += simd::load(&response.sum[i]) * link - simd::load(&response.weight[i]) * mean;
      simd::store(eta + i, mean);
    }
    return {simd::sum(loglik)};
  }

  auto derivatives() const {
    return [](Pack m, Pack s, Pack mean) -> Derivatives {
      return {s - m * mean, m * mean, mean, m * mean, Pack{}, Pack{}};
    };
  }
};

}  // namespace genecurve
