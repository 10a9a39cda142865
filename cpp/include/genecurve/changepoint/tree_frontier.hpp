// PELT's inequality (Killick et al. 2012) applied to whole blocks of places.
//
// Splitting a segment never raises its cost, so no start in a block can do better than the block's
// best up to its own edge, plus the cost from that edge on. PELT alone must wait for a change
// before it drops anything; blocks in a binary tree are passed over on quiet stretches too.
#pragma once

#include "genecurve/changepoint/sweep.hpp"

namespace genecurve::changepoint {

template <class Cost>
class TreeFrontier {
 public:
  // If segments of a few places can be far too cheap, a `lag` keeps them out of the bounds: a block
  // is measured to that far past its edge, and waits as long again before it is used.
  explicit TreeFrontier(const Cost& cost, int lag = 0) : cost_(cost), lag_(lag) {}

  void admit(int place, double entry) {
    entries_.push_back(entry);
    const int edge = place + 1 - 2 * lag_;
    for (std::size_t level = 0; edge > 0 && edge % (leaf << level) == 0; ++level) {
      if (level == bounds_.size()) bounds_.emplace_back();
      double bound = HUGE_VAL;
      for (int from = edge - (leaf << level); from < edge; ++from)
        bound = std::min(bound, through(from, edge + lag_));
      bounds_[level].push_back(bound);
    }
  }

  Choice choose(int to) {
    if (entries_.empty()) return {};
    const int size = static_cast<int>(entries_.size()), edge = std::max(size - 2 * lag_, 0);
    // The last winner usually wins again, and its value rules out most blocks.
    best_.value = through(best_.place, to);
    try_places(edge / leaf * leaf, size, to);
    for (int level = 0, blocks = edge / leaf; blocks > 0; ++level, blocks /= 2)
      if (blocks % 2) try_block(level, blocks - 1, to);
    return best_;
  }

 private:
  static constexpr int leaf = 4;

  double through(int from, int to) const {
    return entries_[from] < HUGE_VAL ? entries_[from] + cost_.segment(from, to) : HUGE_VAL;
  }

  void try_places(int begin, int end, int to) {
    for (int from = begin; from < end; ++from)
      if (from != best_.place)
        if (const double value = through(from, to); value < best_.value) best_ = {value, from};
  }

  void try_block(int level, int block, int to) {
    const int edge = (block + 1) * (leaf << level), mark = edge + lag_;
    const bool holds_best = best_.value < HUGE_VAL && best_.place / (leaf << level) == block;
    if (!holds_best &&
        !(bounds_[level][block] + (mark < to ? cost_.segment(mark, to) : 0) < best_.value))
      return;
    if (level == 0) return try_places(edge - leaf, edge, to);
    try_block(level - 1, 2 * block, to);
    try_block(level - 1, 2 * block + 1, to);
  }

  const Cost& cost_;
  int lag_;
  std::vector<double> entries_;
  std::vector<std::vector<double>> bounds_;  // By level and block.
  Choice best_;
};

}  // namespace genecurve::changepoint
