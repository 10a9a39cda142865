// Trends across genes: Cleveland's (1979) robust local lines, and the broken line that they give.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "genecurve/glm/order.hpp"
#include "genecurve/simd/pack.hpp"

namespace genecurve::glm {

// Straight between increasing knots, and flat beyond them. A table finds the piece at once.
class BrokenLine {
 public:
  BrokenLine(const Vector& knots, const Vector& values)
      : knots_(knots),
        values_(values),
        slopes_(Vector::Zero(knots.size())),
        last_(knots.size() - 1) {
    for (Index j = 0; j < last_; ++j)
      slopes_[j] = (values[j + 1] - values[j]) / (knots[j + 1] - knots[j]);
    density_ = last_ ? (n_buckets - 1) / (knots[last_] - knots[0]) : 0;
    for (Index j = 0, bucket = 0; bucket < n_buckets; ++bucket) {
      while (j < last_ && (knots[j + 1] - knots[0]) * density_ <= bucket) ++j;
      pieces_.push_back(static_cast<int>(j));
    }
  }

  double operator()(double x) const {
    x = std::min(x > knots_[0] ? x : knots_[0], knots_[last_]);
    Index j = pieces_[static_cast<int>((x - knots_[0]) * density_)];
    while (j < last_ && knots_[j + 1] < x) ++j;
    return values_[j] + slopes_[j] * (x - knots_[j]);
  }

 private:
  static constexpr Index n_buckets = 4096;
  Vector knots_, values_, slopes_;
  Index last_;
  double density_;
  std::vector<int> pieces_;
};

// The local line at x[centre] over its `count` nearest points. The arrays are padded with weight 0.
inline double local_line(const Vector& x, const Vector& y, const Vector& weights, Index n,
                         Index centre, Index count) {
  Index left = std::max<Index>(centre - count + 1, 0);
  for (Index last = std::min(centre, n - count); left < last;) {
    const Index middle = (left + last) / 2;
    x[centre] - x[middle] > x[middle + count] - x[centre] ? left = middle + 1 : last = middle;
  }
  const double here = x[centre], reach = std::max(here - x[left], x[left + count - 1] - here);
  const double inverse = std::pow(std::max(reach, 1e-50), -3);
  const Index end =
      std::max<Index>(left + count, std::upper_bound(&x[centre], &x[n], here) - &x[0]);
  simd::Pack w{}, wx{}, wxx{}, wy{}, wxy{};
  for (Index i = left; i < end; i += simd::lanes) {
    // The products are grouped so that few of them wait for each other.
    const simd::Pack gap = simd::load(&x[i]) - here, square = gap * gap, scaled = gap * inverse;
    const simd::Pack root = simd::max(1.0 - square * simd::max(scaled, -scaled), simd::Pack{});
    const simd::Pack weight = (root * root) * (root * simd::load(&weights[i]));
    const simd::Pack value = simd::load(&y[i]);
    w += weight, wx += weight * gap, wxx += weight * square;
    wy += weight * value, wxy += weight * (value * gap);
  }
  const double total = simd::sum(w);
  if (!(total > 0)) return y[centre];
  const double mean_x = simd::sum(wx) / total, mean_y = simd::sum(wy) / total;
  const double variance = simd::sum(wxx) / total - mean_x * mean_x;
  // Points that are bunched together give no slope.
  if (!(std::sqrt(variance) > 1e-3 * (x[n - 1] - x[0]))) return mean_y;
  return mean_y - mean_x * (simd::sum(wxy) / total - mean_x * mean_y) / variance;
}

// Knots about a hundredth of the range apart, and the trend at them. `sorted_x` increases.
inline std::pair<Vector, Vector> lowess(const Vector& sorted_x, const Vector& values, double span) {
  const Index n = sorted_x.size(), count = std::min(std::max<Index>(span * n + 1e-7, 2), n);
  Vector x = Vector::Zero(n + simd::lanes), y = x, weights = x;
  for (Index i = 0; i < n; ++i) x[i] = sorted_x[i], y[i] = values[i], weights[i] = 1;
  const auto last_within = [&](double limit) {
    return std::upper_bound(x.data(), x.data() + n, limit) - x.data() - 1;
  };
  std::vector<Index> anchors{0};
  for (Index tie; (tie = last_within(x[anchors.back()])) < n - 1;)
    anchors.push_back(std::max(last_within(x[tie] + (x[n - 1] - x[0]) / 100), tie + 1));

  Vector knots(anchors.size()), trend(anchors.size());
  std::vector<double> misses(n);
  for (int round = 0;; ++round) {
    for (Index j = 0; j < knots.size(); ++j)
      knots[j] = x[anchors[j]], trend[j] = local_line(x, y, weights, n, anchors[j], count);
    if (round == 3) break;
    const BrokenLine line(knots, trend);
    double total = 0;
    for (Index i = 0; i < n; ++i) total += misses[i] = std::abs(y[i] - line(x[i]));
    const Ranking ranking(misses.data(), n);
    const double cutoff = 3 * (ranking.at((n - 1) / 2).value + ranking.at(n / 2).value);
    if (cutoff <= 1e-7 * total / n) break;
    for (Index i = 0; i < n; ++i) {
      const double u = std::min(misses[i] / cutoff, 1.0);
      weights[i] = (1 - u * u) * (1 - u * u);
    }
  }
  return {knots, trend};
}

}  // namespace genecurve::glm
