// The recursion of optimal partitioning (Jackson et al. 2005), which every exact search runs.
#pragma once

#include <cmath>

#include "genecurve/changepoint/timeline.hpp"
#include "genecurve/simd/pack.hpp"

namespace genecurve::changepoint {

// best[to] = the least entry[from] + penalty + cost(from, to), and previous[to] = that `from`.
// `entry` is `best` itself under a penalty, and the layer before for a given number of changes.
struct Pass {
  const double* entry;
  double penalty;
  double* best;
  int* previous;
};

struct Choice {
  double value = HUGE_VAL;
  int place = 0;
};

// The least of many values, a register at a time. Ties go to the earliest place.
class Least {
 public:
  void offer(simd::Pack values, simd::Pack places) {
    places_ = values < values_ ? places : places_;
    values_ = simd::min(values, values_);
  }

  Choice choice() const {
    double value = values_[0], place = HUGE_VAL;
    for (Index lane = 1; lane < simd::lanes; ++lane) value = std::min(value, values_[lane]);
    const simd::Pack tied = values_ == value ? places_ : simd::broadcast(HUGE_VAL);
    for (Index lane = 0; lane < simd::lanes; ++lane) place = std::min(place, tied[lane]);
    return {value, static_cast<int>(place)};
  }

 private:
  simd::Pack values_ = simd::broadcast(HUGE_VAL), places_{};
};

// A frontier holds the places where the last segment may start, and discards those that cannot win.
// A place joins only once a segment from it is long enough, so it cannot displace another sooner.
template <class Frontier>
void sweep(Frontier& frontier, const Timeline& line, const Pass& pass) {
  for (int to = 1, from = 0; to <= line.end; ++to) {
    for (; from <= line.latest[to]; ++from) frontier.admit(from, pass.entry[from] + pass.penalty);
    const Choice choice = frontier.choose(to);
    pass.best[to] = choice.value, pass.previous[to] = choice.place;
  }
}

}  // namespace genecurve::changepoint
