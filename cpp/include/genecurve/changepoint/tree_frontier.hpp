// PELT's inequality (Killick et al. 2012) applied to whole blocks of places.
//
// Splitting a segment never raises its cost, so no start in a block can do better than the block's
// best up to its own edge, plus the cost from that edge on. PELT alone must wait for a change before
// it drops anything; blocks in a binary tree are passed over on quiet stretches too.
#pragma once

#include "genecurve/changepoint/sweep.hpp"

namespace genecurve::changepoint {

template <class Cost>
class TreeFrontier {
 public:
  explicit TreeFrontier(const Cost& cost) : cost_(cost) {}

  void admit(int place, double entry) {
    entries_.push_back(entry);
    const int edge = place + 1;
    for (std::size_t level = 0; edge % (leaf << level) == 0; ++level) {
      if (level == bounds_.size()) bounds_.emplace_back();
      double bound = HUGE_VAL;
      for (int from = edge - (leaf << level); from < edge; ++from)
        bound = std::min(bound, through(from, edge));
      bounds_[level].push_back(bound);
    }
  }

  Choice choose(int to) {
    int edge = static_cast<int>(entries_.size());
    if (edge == 0) return {};
    // The last winner usually wins again, and its value rules out most blocks.
    best_.value = through(best_.place, to);
    try_places(edge / leaf * leaf, edge, to);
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
    const int edge = (block + 1) * (leaf << level);
    const bool holds_best = best_.value < HUGE_VAL && best_.place / (leaf << level) == block;
    if (!holds_best &&
        !(bounds_[level][block] + (edge < to ? cost_.segment(edge, to) : 0) < best_.value))
      return;
    if (level == 0) return try_places(edge - leaf, edge, to);
    try_block(level - 1, 2 * block, to);
    try_block(level - 1, 2 * block + 1, to);
  }

  const Cost& cost_;
  std::vector<double> entries_;
  std::vector<std::vector<double>> bounds_;  // By level and block.
  Choice best_;
};

}  // namespace genecurve::changepoint
