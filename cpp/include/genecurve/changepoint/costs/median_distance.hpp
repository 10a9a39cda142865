// The median squared distance between two observations, which sets a Gaussian kernel's width.
#pragma once

#include <algorithm>

#include "genecurve/changepoint/cost.hpp"
#include "genecurve/shape/robust.hpp"

namespace genecurve::changepoint {

// The gap between two sorted values that has `smaller` gaps below it, by bisection on a count.
inline double ordered_gap(const Vector& sorted, Index smaller) {
  const Index n = sorted.size();
  double low = 0, high = sorted[n - 1] - sorted[0];
  while (low < high) {
    const double trial = std::min(low + (high - low) / 2, std::nextafter(high, low));
    double within = 0, beyond = high;
    Index count = 0;
    for (Index i = 0, j = 0; i < n; ++i) {
      while (sorted[i] - sorted[j] > trial) ++j;
      count += i - j, within = std::max(within, sorted[i] - sorted[j]);
      if (j > 0) beyond = std::min(beyond, sorted[i] - sorted[j - 1]);
    }
    count > smaller ? high = within : low = beyond;
  }
  return low;
}

// Exact for one gene. For several, it is over evenly spaced observations, at most 1,000 of them.
inline double median_squared_distance(const Series& series) {
  const Index n = series.rows();
  if (n < 2) return 0;
  if (series.cols() == 1) {
    Vector sorted = series.col(0);
    std::sort(sorted.begin(), sorted.end());
    const Index pairs = n * (n - 1) / 2;
    const double upper = ordered_gap(sorted, pairs / 2);
    const double lower = pairs % 2 ? upper : ordered_gap(sorted, pairs / 2 - 1);
    return (lower * lower + upper * upper) / 2;
  }
  const Matrix some = series(Eigen::seq(0, n - 1, (n + 999) / 1000), Eigen::all);
  Vector distances = Vector::Zero(some.rows() * (some.rows() - 1) / 2);
  for (Index i = 1; i < some.rows(); ++i)
    for (Index gene = 0; gene < some.cols(); ++gene)
      distances.segment(i * (i - 1) / 2, i).array() +=
          (some.col(gene).head(i).array() - some(i, gene)).square();
  return shape::median(distances.data(), distances.size());
}

}  // namespace genecurve::changepoint
