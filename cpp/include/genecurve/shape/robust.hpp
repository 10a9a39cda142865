// What stands in for Gaussian values whose noise is plainly not normal. A search would otherwise
// find its "change" in an outlier.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "genecurve/simd/pack.hpp"

namespace genecurve::shape {

inline constexpr Index most_counted = 40;

// Among so few, it is quicker to count each value's rank than to partition them, which branches.
inline double median_by_counting(const double* values, Index size) {
  double padded[most_counted];
  std::fill(std::copy_n(values, size, padded), padded + simd::padded(size), HUGE_VAL);
  const simd::Pack none = simd::broadcast(-HUGE_VAL);
  simd::Pack lower = none, upper = none;
  for (Index i = 0; i < size; i += simd::lanes) {
    const simd::Pack own = simd::load(padded + i);
    simd::Bits n_below{};
    for (Index j = 0; j < size; ++j) n_below -= (simd::Bits)(values[j] < own);  // True is -1.
    lower = simd::max(lower, n_below <= static_cast<std::uint64_t>(size - 1) / 2 ? own : none);
    upper = simd::max(upper, n_below <= static_cast<std::uint64_t>(size) / 2 ? own : none);
  }
  double low = lower[0], high = upper[0];
  for (Index lane = 1; lane < simd::lanes; ++lane)
    low = std::max(low, lower[lane]), high = std::max(high, upper[lane]);
  return (low + high) / 2;
}

// May reorder the values.
inline double median(double* values, Index size) {
  if (size <= most_counted) return median_by_counting(values, size);
  std::nth_element(values, values + size / 2, values + size);
  const double upper = values[size / 2];
  return size % 2 ? upper : (upper + *std::max_element(values, values + size / 2)) / 2;
}

// Whether the kurtosis is 3 standard errors above the normal's, or the skewness 2.5 from zero.
inline bool heavy_tailed(const Eigen::Ref<const Vector>& residuals, Index n) {
  const double squares = residuals.squaredNorm(), fourths = residuals.cwiseAbs2().squaredNorm();
  const double cubes = residuals.cwiseAbs2().dot(residuals);
  const double skewness_se = std::sqrt(6.0 * (n - 2) / ((n + 1.0) * (n + 3)));
  const double kurtosis_se = 2 * skewness_se * std::sqrt(n * (n - 3.0) / ((n + 1.0) * (n + 5)));
  return n * fourths > squares * squares * (3.0 * (n - 1) / (n + 1) + 3 * kurtosis_se) ||
         std::sqrt(n / squares) * std::abs(cubes) > squares * 2.5 * skewness_se;
}

// A lower gain in deviance is far from significant as it is.
inline constexpr double least_tempered_gain = 4;

// A few outliers side by side make a change with clean residuals. So that they cannot make it sure,
// the three largest departures from the null fit grow only as a log beyond the fourth and beyond
// the `usual` size. Returns whether any was changed.
inline bool temper(Eigen::Ref<Vector> departures, double usual) {
  std::array<double, 4> largest;
  largest.fill(usual);
  for (const double value : departures)
    if (double size = std::abs(value); size > largest[3])
      for (double& kept : largest)
        if (size > kept) std::swap(size, kept);
  const double edge = largest[3];
  if (!(largest[0] > edge && edge > 0)) return false;
  for (double& value : departures)
    if (std::abs(value) > edge)
      value = std::copysign(edge * std::sqrt(1 + 2 * std::log(std::abs(value) / edge)), value);
  return true;
}

// An outlier near an end tilts a least-squares line, and the other residuals then lead up to it as
// to a bend. These become the residuals of Huber's fit on the same orthonormal columns.
inline void untilt(Vector& residuals, const Eigen::Ref<const Matrix>& basis) {
  Vector sizes;
  for (int round = 0; round < 8; ++round) {
    sizes = residuals.cwiseAbs();
    const double reach = median(sizes.data(), sizes.size());
    for (Index j = 0; j < basis.cols(); ++j)
      residuals -= basis.col(j).dot(residuals.cwiseMax(-reach).cwiseMin(reach)) * basis.col(j);
  }
}

// Sparse log counts, for one. Residuals from a fit would order their ties by the fit.
inline bool often_tied(const Eigen::Ref<const Vector>& y) {
  const Index n = y.size() - 1;
  return 5 * (y.tail(n).array() == y.head(n).array()).count() > n;
}

// Each value within three noise SDs of the median of its five neighbours.
inline Vector trimmed(const Eigen::Ref<const Vector>& y) {
  const Index n = y.size(), width = std::min<Index>(5, n);
  Vector result = y, gaps = (y.tail(n - 1) - y.head(n - 1)).cwiseAbs();
  const double typical = median(gaps.data(), n - 1), reach = 3 * typical / 0.954;
  for (Index i = 0; typical > 0 && i < n; ++i) {
    double window[5];
    std::copy_n(y.data() + std::clamp<Index>(i - 2, 0, n - width), width, window);
    const double middle = median(window, width);
    result[i] = std::clamp(y[i], middle - reach, middle + reach);
  }
  return result;
}

// The normal quantiles of the values' ranks, whose null distribution is the same for any noise.
class NormalScores {
 public:
  Vector of(const Eigen::Ref<const Vector>& y) {
    const Index n = y.size();
    // Tukey's lambda distribution is the normal to two decimals.
    if (quantiles_.size() != n) {
      const Eigen::ArrayXd p = Eigen::ArrayXd::LinSpaced(n, 0.5, n - 0.5) / n;
      quantiles_ = 4.91 * (p.pow(0.14) - (1 - p).pow(0.14));
    }
    // Ties are broken as if at random: the same way on every run, but differently for each gene.
    std::uint64_t state = 0;
    for (Index i = 1; i < n; ++i) state = 3 * state + (y[i] > y[i - 1]);
    keys_.resize(n);
    for (Index i = 0; i < n; ++i) {
      state = state * 6364136223846793005 + 1442695040888963407;
      keys_[i] = {y[i], (state >> 32 << 32) | i};
    }
    std::sort(keys_.begin(), keys_.end());
    Vector scores(n);
    for (Index rank = 0; rank < n; ++rank)
      scores[keys_[rank].second & 0xffffffff] = quantiles_[rank];
    return scores;
  }

 private:
  Vector quantiles_;
  std::vector<std::pair<double, std::uint64_t>> keys_;
};

}  // namespace genecurve::shape
