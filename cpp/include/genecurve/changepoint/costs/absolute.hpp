// Absolute deviations from the median. A wavelet matrix over the values' ranks gives any segment's
// median, and the sum of what lies below it, in a step per bit of the rank.
#pragma once

#include <algorithm>
#include <numeric>

#include "genecurve/changepoint/cost.hpp"

namespace genecurve::changepoint {

class AbsoluteCost final : public Cost {
 public:
  explicit AbsoluteCost(const Timeline& line)
      : Cost(line), n_(static_cast<int>(line.time.size())), sums_(line.end + 1) {
    while (1 << bits_ < n_) ++bits_;
    zeros_.resize(n_ + 1, bits_), zero_sums_.resize(n_ + 1, bits_);
  }

  void load(const Series& series) override {
    centre_ = centre(series.col(0));
    const Vector y = series.col(0).array() - centre_;
    line.accumulate(sums_.data(), [&](int i) { return y[i]; });
    std::vector<int> order(n_), ranks(n_);
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), [&](int a, int b) { return y[a] < y[b]; });
    sorted_ = y(order);
    for (int rank = 0; rank < n_; ++rank) ranks[order[rank]] = rank;
    for (int bit = bits_ - 1; bit >= 0; --bit) {
      allow_interrupt(n_);
      int zeros = zeros_(0, bit) = 0, ones = 0;
      double sum = zero_sums_(0, bit) = 0;
      for (int i = 0; i < n_; ++i) {
        const int rank = ranks[i], one = rank >> bit & 1;
        ranks[zeros] = order[ones] = rank, ones += one;
        zeros_(i + 1, bit) = zeros += 1 - one;
        zero_sums_(i + 1, bit) = sum += (1 - one) * sorted_[rank];
      }
      std::copy_n(order.begin(), ones, ranks.begin() + zeros);
    }
  }

  double segment(int from, int to) const override {
    const int size = static_cast<int>(line.size(from, to));
    const auto [middle, below] = select(from, to, size / 2);
    return std::max(0.0, sums_[to] - sums_[from] - 2 * below - size % 2 * middle);
  }

  Levels levels(int from, int to, const Series&, Index) const override {
    const int size = static_cast<int>(line.size(from, to));
    const double median =
        centre_ + (select(from, to, size / 2).first + select(from, to, (size - 1) / 2).first) / 2;
    return {median, median};
  }

  // 1 / (4 f(0)) for normal noise, in mean absolute deviations.
  double unit(double per_residual) const override { return 0.785 * per_residual; }
  double noise(double variance) const override { return std::sqrt(variance); }

 private:
  // The value with `smaller` values below it, and their sum.
  std::pair<double, double> select(int from, int to, int smaller) const {
    int begin = line.first[from], end = line.first[to], rank = 0;
    double below = 0;
    for (int bit = bits_ - 1; bit >= 0; --bit) {
      const int before = zeros_(begin, bit), through = zeros_(end, bit);
      const int one = smaller >= through - before;
      below += one * (zero_sums_(end, bit) - zero_sums_(begin, bit));
      smaller -= one * (through - before), rank |= one << bit;
      begin = before + one * (zeros_(n_, bit) + begin - 2 * before);
      end = through + one * (zeros_(n_, bit) + end - 2 * through);
    }
    return {sorted_[rank], below};
  }

  int n_, bits_ = 1;
  double centre_ = 0;
  Vector sums_, sorted_;
  // By position and bit: how many earlier ranks have a zero there, and their values' sum.
  Eigen::MatrixXi zeros_;
  Matrix zero_sums_;
};

}  // namespace genecurve::changepoint
