// Order statistics without sorting.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "genecurve/types.hpp"

namespace genecurve::glm {

struct Ranked {
  double value;
  Index n_below, n_equal;
};

// Of numbers from +0 up, whose bits are in the same order. A histogram of the bits leaves few of
// them for nth_element, whose branches cannot be predicted.
class Ranking {
 public:
  Ranking(const double* values, Index count) : values_(values), count_(count) {
    std::uint64_t highest = 0;
    for (Index i = 0; i < count; ++i)
      lowest_ = std::min(lowest_, bits(values[i])), highest = std::max(highest, bits(values[i]));
    while ((highest - lowest_) >> shift_ >= n_buckets) ++shift_;
    for (Index i = 0; i < count; ++i) ++sizes_[bucket(values[i])];
  }

  // The rank starts at 0.
  Ranked at(Index rank) const {
    std::size_t own = 0;
    Index before = 0;
    while (before + sizes_[own] <= rank) before += sizes_[own++];
    std::vector<double> near;
    for (Index i = 0; i < count_; ++i)
      if (bucket(values_[i]) == own) near.push_back(values_[i]);
    std::nth_element(near.begin(), near.begin() + (rank - before), near.end());
    Ranked found{near[rank - before], before, 0};
    for (const double value : near)
      found.n_below += value < found.value, found.n_equal += value == found.value;
    return found;
  }

 private:
  static constexpr std::size_t n_buckets = 2048;

  static std::uint64_t bits(double value) {
    std::uint64_t result;
    std::memcpy(&result, &value, sizeof result);
    return result;
  }

  std::size_t bucket(double value) const { return (bits(value) - lowest_) >> shift_; }

  const double* values_;
  Index count_;
  std::uint64_t lowest_ = UINT64_MAX, shift_ = 0;
  std::array<int, n_buckets> sizes_{};
};

}  // namespace genecurve::glm
