// Constant variance exp(-kappa), with the identity link. A row's state is its mean.
#pragma once

#include <cmath>

#include "genecurve/family/family.hpp"

namespace genecurve {

class Gaussian {
  using Pack = simd::Pack;

 public:
  static constexpr bool has_kappa = true, counts = false;

  Scale load(const Response& response) {
    const auto m = response.weight.array();
    const double mean = level(response, {0, m.size()}, {});
    const auto residuals = response.sum.array() - m * response.offset.array() - m * mean;
    total_weight_ = m.sum();
    within_ = response.within.sum();
    const double variance = ((residuals.square() / (m + 1e-300)).sum() + within_) / total_weight_;
    const double kappa = -std::log(variance);
    // The ceiling stops a curve that passes through every point from having no maximum.
    return {mean, std::sqrt(variance), kappa - 5, kappa, kappa + 10, kappa + 30};
  }

  static double level(const Response& response, Range rows, const Scale&) {
    const auto own = [rows](const Vector& all) { return all.segment(rows.begin, rows.size()); };
    return (own(response.sum) - own(response.weight).cwiseProduct(own(response.offset))).sum() /
           (own(response.weight).sum() + 1e-300);
  }

  static Pack information(Pack, double precision) { return simd::broadcast(precision); }

  Sums set(double kappa) {
    precision_ = std::exp(kappa);
    constexpr double log_two_pi = 1.8378770664093454836;
    const double half = precision_ * within_ / 2;
    return {total_weight_ * (kappa - log_two_pi) / 2 - half, total_weight_ / 2 - half, half, 1, 1};
  }

  Sums evaluate(const Response& response, Range rows, double* eta) const {
    Pack squares{};
    for (Index i = rows.begin; i < rows.end; i += simd::lanes) {
      const Pack m = simd::load(&response.weight[i]);
      const Pack residual = simd::load(&response.sum[i]) - m * simd::load(eta + i);
      squares += residual * residual / (m + 1e-300);
    }
    const double half = precision_ * simd::sum(squares) / 2;
    return {-half, -half, half};
  }

  auto derivatives() const {
    return [precision = precision_](Pack m, Pack s, Pack mean) -> Derivatives {
      const Pack score = precision * (s - m * mean), observed = precision * m;
      return {score, observed, simd::broadcast(precision), Pack{}, observed, score};
    };
  }

 private:
  double precision_ = 1, total_weight_ = 0, within_ = 0;
};

}  // namespace genecurve
