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
    const Guess whole = guess(response, {0, response.weight.size()}, {});
    total_weight_ = whole.weight;
    within_ = response.within.sum();
    const double variance = (whole.noise + within_) / whole.weight, kappa = -std::log(variance);
    // The ceiling stops a curve that passes through every point from having no maximum.
    return {whole.level, std::sqrt(variance), kappa - 5, kappa, kappa + 10, kappa + 30};
  }

  static Guess guess(const Response& response, Range rows, const Scale&) {
    const auto m = response.weight.segment(rows.begin, rows.size()).array();
    const auto shifted = response.sum.segment(rows.begin, rows.size()).array() -
                         m * response.offset.segment(rows.begin, rows.size()).array();
    const double weight = m.sum(), level = shifted.sum() / (weight + 1e-300);
    return {level, level, weight, weight, ((shifted - m * level).square() / (m + 1e-300)).sum()};
  }

  static double information(double, double precision) { return precision; }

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

  Derivatives derivatives(Pack m, Pack s, Pack mean) const {
    const Pack score = precision_ * (s - m * mean), observed = precision_ * m;
    return {score, observed, simd::broadcast(precision_), Pack{}, observed, score};
  }

 private:
  double precision_ = 1, total_weight_ = 0, within_ = 0;
};

}  // namespace genecurve
