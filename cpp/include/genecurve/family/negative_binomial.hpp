// Variance mu + mu^2 / theta, with kappa = log(theta). A row's state is p = mu / (mu + theta), and
// every derivative is a polynomial in p.
#pragma once

#include "genecurve/family/log_link.hpp"

namespace genecurve {

class NegativeBinomial : public LogLink {
  using Pack = simd::Pack;

 public:
  static constexpr bool has_kappa = true;

  static Pack information(Pack mean, double theta) { return mean / (1.0 + mean / theta); }

  Sums set(double kappa) {
    kappa_ = kappa;
    theta_ = std::exp(kappa);
    Sums sums = gamma_.evaluate(theta_);
    sums.loglik -= log_factorials_;
    return sums;
  }

  Sums evaluate(const Response& response, Range rows, double* eta) const {
    const double theta = theta_, kappa = kappa_;
    const double *weights = response.weight.data(), *sums = response.sum.data();
    Pack linear{}, count_logs{}, logs{}, ap{}, app{}, mp{}, mpp{};
    // Short loops over a stretch that stays in cache overlap better than one long dependent chain.
    constexpr Index stretch = 256;
    for (Index begin = rows.begin; begin < rows.end; begin += stretch) {
      const Index end = std::min(begin + stretch, rows.end);
      for (Index i = begin; i < end; i += simd::lanes) {
        const Pack link = simd::load(eta + i);
        linear += simd::load(sums + i) * link;
        simd::store(eta + i, simd::exp(link - kappa));
      }
      for (Index i = begin; i < end; i += simd::lanes) {
        const Pack log = simd::log1p(simd::load(eta + i));
        count_logs += simd::load(sums + i) * log;
        logs += simd::load(weights + i) * log;
      }
      for (Index i = begin; i < end; i += simd::lanes) {
        const Pack odds = simd::load(eta + i), m = simd::load(weights + i);
        const Pack p = odds / (1.0 + odds), a_p = (simd::load(sums + i) + m * theta) * p;
        ap += a_p, app += a_p * p, mp += m * p, mpp += m * p * p;
        simd::store(eta + i, p);
      }
    }
    using simd::sum;
    const double theta_logs = theta * sum(logs);
    return {sum(linear - count_logs) - theta_logs, sum(ap) - theta_logs,
            theta_logs - 2 * theta * sum(mp) + sum(ap - app), sum(mpp), sum(mp)};
  }

  auto derivatives() const {
    return [theta = theta_](Pack m, Pack s, Pack p) -> Derivatives {
      const Pack prior = m * theta, a = s + prior, spread = p * (1.0 - p), observed = a * spread;
      const Pack observed_eta = observed * (1.0 - 2.0 * p);
      return {s - a * p,           observed, theta * p, observed_eta, prior * spread - observed_eta,
              observed - prior * p};
    };
  }

 private:
  double kappa_ = 0, theta_ = 1;
};

}  // namespace genecurve
