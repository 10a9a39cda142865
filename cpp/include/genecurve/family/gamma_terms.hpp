// The sum over cells of lgamma(y + theta) - lgamma(theta) - y log(theta), with its derivatives in
// log(theta), at a cost per distinct count rather than per cell.
//
// For a small count the term is the sum of log1p(j / theta) over j < y, so all small counts share
// one short table. Past `cutoff`, Stirling's series is exact to rounding.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "genecurve/family/family.hpp"
#include "genecurve/simd/math.hpp"

namespace genecurve {

class GammaTerms {
  using Pack = simd::Pack;

 public:
  void load(const Response& response) {
    logs_.clear();
    stirling_.clear();
    double beyond = 0;  // The weight of the values that go through Stirling's series.
    int largest = 0;
    // Reading a table costs a step per entry, so a few values get a short one.
    const double reach = std::clamp<double>(response.values.size(), cutoff + 1, tabulated);
    for (std::size_t i = 0; i < response.values.size(); ++i) {
      const double y = response.values[i], weight = response.value_weights[i];
      if (y < reach && y == static_cast<int>(y)) {
        histogram_[static_cast<int>(y)] += weight;
        largest = std::max(largest, static_cast<int>(y));
        continue;
      }
      beyond += weight;
      stirling_.add(y < cutoff ? y + cutoff : y, weight);
      // A small fraction is lifted into the series' range by the gamma recurrence.
      if (y < cutoff)
        for (int j = 0; j < cutoff; ++j) logs_.add(y + j, -weight);
    }
    for (int y = largest; y > cutoff; --y) {
      if (histogram_[y] != 0) stirling_.add(y, histogram_[y]);
      beyond += histogram_[y];
    }
    if (beyond != 0) stirling_.add(cutoff, -beyond);
    for (int j = cutoff - 1; j > 0; --j) {
      beyond += histogram_[j + 1];
      if (beyond != 0) logs_.add(j, beyond);
    }
    std::fill_n(histogram_.begin(), largest + 1, 0.0);
    logs_.pad();
    stirling_.pad();
  }

  Sums evaluate(double theta) const {
    Pack value{}, slope{}, curvature{};
    for (std::size_t i = 0; i < logs_.points.size(); i += simd::lanes) {
      const Pack x = simd::load(&logs_.points[i]), weight = simd::load(&logs_.weights[i]);
      const Pack share = x / (x + theta);
      value += weight * simd::log1p(x / theta);
      slope -= weight * share;
      curvature -= weight * share * (1.0 - share);
    }
    for (std::size_t i = 0; i < stirling_.points.size(); i += simd::lanes) {
      const Pack x = simd::load(&stirling_.points[i]), weight = simd::load(&stirling_.weights[i]);
      const Pack r = 1.0 / (x + theta), r2 = r * r, share = x * r, log = simd::log1p(x / theta);
      const Pack tail = r * (1.0 / 12 - r2 * (1.0 / 360 - r2 * (1.0 / 1260 - r2 * (1.0 / 1680))));
      const Pack tail1 = -r2 * (1.0 / 12 - r2 * (1.0 / 120 - r2 * (1.0 / 252 - r2 * (1.0 / 240))));
      const Pack tail2 = r * r2 * (1.0 / 6 - r2 * (1.0 / 30 - r2 * (1.0 / 42 - r2 * (1.0 / 30))));
      value += weight * ((x + theta - 0.5) * log - x + tail);
      slope += weight * (theta * (log + tail1) - x + 0.5 * share);
      curvature -=
          weight * (theta * (log - share + tail1 + theta * tail2) - 0.5 * share * (1.0 - share));
    }
    return {simd::sum(value), simd::sum(slope), simd::sum(curvature)};
  }

  double log_factorials() const { return evaluate(1).loglik; }

 private:
  static constexpr int cutoff = 16, tabulated = 2048;

  struct Terms {
    std::vector<double> points, weights;

    void clear() { points.clear(), weights.clear(); }
    void add(double point, double weight) { points.push_back(point), weights.push_back(weight); }
    void pad() {
      while (points.size() % simd::lanes) add(cutoff, 0);
    }
  };

  Terms logs_, stirling_;
  std::array<double, tabulated> histogram_{};
};

}  // namespace genecurve
