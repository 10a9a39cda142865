// The recursion of optimal partitioning (Jackson et al. 2005), which every exact search runs.
#pragma once

#include <cmath>

#include "genecurve/changepoint/timeline.hpp"
#include "genecurve/interrupt.hpp"
#include "genecurve/simd/pack.hpp"

namespace genecurve::changepoint {

// best[to] = the least entry[from] + penalty + cost(from, to), and previous[to] = that `from`.
// `entry` is `best` itself under a penalty, and the layer before for a given number of changes.
// `best` and `previous` have a register's worth of room to spare.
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

// The least of many values in each lane. Ties go to the first offered.
struct Least {
  simd::Pack values = simd::broadcast(HUGE_VAL), places{};

  void offer(simd::Pack more, simd::Pack their_places) {
    places = more < values ? their_places : places;
    values = simd::min(more, values);
  }

  Choice overall() const {
    Choice choice;
    for (Index lane = 0; lane < simd::lanes; ++lane)
      if (values[lane] < choice.value) choice = {values[lane], static_cast<int>(places[lane])};
    return choice;
  }
};

// A frontier holds the places where the last segment may start, and discards those that cannot win.
// A place joins only once a segment from it is long enough, so it cannot displace another sooner.
template <class Frontier>
void sweep(Frontier& frontier, const Timeline& line, const Pass& pass) {
  for (int to = 1, from = 0; to <= line.end; ++to) {
    if (to % 1024 == 0) allow_interrupt(line.time.size());
    for (; from <= line.latest[to]; ++from) frontier.admit(from, pass.entry[from] + pass.penalty);
    const Choice choice = frontier.choose(to);
    pass.best[to] = choice.value, pass.previous[to] = choice.place;
  }
}

}  // namespace genecurve::changepoint
