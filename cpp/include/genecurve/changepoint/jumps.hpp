// What the judge asks about a staircase's steps, one by one.
#pragma once

#include <algorithm>
#include <cmath>

#include "genecurve/changepoint/timeline.hpp"

namespace genecurve::changepoint {

// Whether some step has no inner level of a single time beside it. Such a level is just as well the
// top of a smooth pulse, or the middle of a smooth rise.
inline bool has_clean_step(const Changes& changes) {
  for (std::size_t i = 0; i < changes.size(); ++i) {
    const bool follows_one = i > 0 && changes[i - 1] == changes[i] - 1;
    const bool precedes_one = i + 1 < changes.size() && changes[i + 1] == changes[i] + 1;
    if (!follows_one && !precedes_one) return true;
  }
  return false;
}

// The change at which the values of the two times on either side differ most, or place 1 if there
// is none. A step that climbs a steep curve can be higher than a jump, but those values are close.
inline int largest_jump(const Timeline& line, const Changes& changes, const Vector& values) {
  const auto mean = [&](int from, int to) {
    double sum = 0;
    for (int i = line.first[from]; i < line.first[to]; ++i) sum += values[i] - values[0];
    return sum / line.size(from, to);
  };
  int best = 1;
  double largest = -1;
  for (const int place : changes) {
    const double before = mean(std::max(place - 2, 0), place);
    const double size = std::abs(mean(place, std::min(place + 2, line.end)) - before);
    if (size > largest) largest = size, best = place;
  }
  return best;
}

}  // namespace genecurve::changepoint
