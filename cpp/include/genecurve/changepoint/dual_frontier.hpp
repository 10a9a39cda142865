// Dual pruning (as in DUST, Runge et al.) for costs with one parameter per segment.
//
// A segment's cost at natural parameter u is 2 (weight * A(u) - sum * u) plus a constant. Take
// three places. The middle one's lead over the later is convex in u, its lead over the earlier is
// concave, and per unit of weight their sum is linear. So it can win only on a half-line of u, and
// it is dropped once the later place beats it everywhere on what its half-lines have left.
#pragma once

#include "genecurve/changepoint/sweep.hpp"

namespace genecurve::changepoint {

// Sums over the observations before each place. They have a register's worth of room to spare.
struct RunningSums {
  Vector weight, sum, constant;
};

template <class Law>
class DualFrontier {
  using Pack = simd::Pack;

 public:
  explicit DualFrontier(const RunningSums& sums) : sums_(sums) { grow(); }

  // The recursion of `sweep`, for a register's worth of ends at a time.
  void run(const Timeline& line, const Pass& pass) {
    size_ = 0, next_pruning_ = first_pruning;
    for (int to = 1, from = 0; to <= line.end; to += simd::lanes) {
      if (to % 4096 == 1) allow_interrupt(line.time.size());
      const Pack weight = at(sums_.weight, to), sum = at(sums_.sum, to);
      const Pack constant = at(sums_.constant, to);
      Least least;
      for (Index i = 0; i < size_; ++i)
        least.offer(value_[i] + Law::cost(weight - weight_[i], sum - sum_[i]),
                    simd::broadcast(place_[i]));
      simd::store(pass.best + to, least.values + constant);
      for (const int last = line.latest[std::min<int>(to + simd::lanes - 1, line.end)];
           from <= last; ++from) {
        const double value = pass.entry[from] + (pass.penalty - sums_.constant[from]);
        if (!(value < HUGE_VAL)) continue;
        const Pack cost = Law::cost(weight - sums_.weight[from], sum - sums_.sum[from]);
        const auto fits = simd::positions() >= static_cast<double>(line.earliest[from] - to);
        least.offer(value + (fits ? cost : simd::broadcast(HUGE_VAL)), simd::broadcast(from));
        simd::store(pass.best + to, least.values + constant);
        add(from, value);
      }
      for (Index lane = 0; lane < simd::lanes; ++lane)
        pass.previous[to + lane] = static_cast<int>(least.places[lane]);
      if (size_ >= next_pruning_) prune();
    }
  }

 private:
  // Pruning costs a few evaluations of every place, so it waits for several new ones.
  static constexpr Index first_pruning = 32, between_prunings = 12;

  static Pack at(const Vector& values, Index i) { return simd::load(&values[i]); }

  void add(int place, double value) {
    value_[size_] = value, weight_[size_] = sums_.weight[place], sum_[size_] = sums_.sum[place];
    place_[size_] = place, low_[size_] = -HUGE_VAL, high_[size_] = HUGE_VAL;
    if (++size_ + 2 * simd::lanes > value_.size()) grow();
  }

  void prune() {
    const Index last = size_ - 1;
    for (Index i = 0; i < last; i += simd::lanes) {
      const Pack reciprocal = 1.0 / (at(weight_, i + 1) - at(weight_, i));
      simd::store(&mean_[i], (at(sum_, i + 1) - at(sum_, i)) * reciprocal);
      simd::store(&rise_[i], (at(value_, i + 1) - at(value_, i)) * reciprocal);
    }
    keep_[0] = value_[0] - value_[last] +
               Law::cost(simd::broadcast(weight_[last] - weight_[0]),
                         simd::broadcast(sum_[last] - sum_[0]))[0];
    for (Index i = 1; i < last; i += simd::lanes) {
      Pack low = at(low_, i), high = at(high_, i);
      const auto narrow = [&](Pack mean, Pack rise) {
        const Pack slope = mean - at(mean_, i - 1), edge = 0.5 * (at(rise_, i - 1) - rise) / slope;
        low = ((slope >= 0) & (edge > low)) ? edge : low;
        high = ((slope < 0) & (edge < high)) ? edge : high;
      };
      const Pack reciprocal = 1.0 / (weight_[last] - at(weight_, i));
      const Pack mean = (sum_[last] - at(sum_, i)) * reciprocal;
      const Pack rise = (value_[last] - at(value_, i)) * reciprocal;
      narrow(at(mean_, i), at(rise_, i));
      narrow(mean, rise);
      const Pack u = simd::min(simd::max(Law::natural(mean), low), high);
      simd::store(&low_[i], low), simd::store(&high_[i], high);
      simd::store(&keep_[i], low < high ? 2 * (Law::cumulant(u) - mean * u) - rise : Pack{});
    }
    // The last register ran past the newest place.
    keep_[last] = -1, low_[last] = -HUGE_VAL, high_[last] = HUGE_VAL;
    Index kept = 0;
    for (Index i = 0; i < size_; ++i) {
      value_[kept] = value_[i], weight_[kept] = weight_[i], sum_[kept] = sum_[i];
      place_[kept] = place_[i], low_[kept] = low_[i], high_[kept] = high_[i];
      kept += keep_[i] < 0;
    }

    size_ = kept, next_pruning_ = kept + std::max(between_prunings, kept / 4);
  }

  void grow() {
    const Index room = 2 * (size_ + first_pruning);
    for (Vector* each : {&value_, &weight_, &sum_, &place_, &low_, &high_, &mean_, &rise_, &keep_})
      each->conservativeResizeLike(Vector::Zero(room));
  }

  const RunningSums& sums_;
  Index size_ = 0, next_pruning_ = first_pruning;
  Vector value_, weight_, sum_, place_, low_, high_;
  Vector mean_, rise_;  // From each place to the next, per weight.
  Vector keep_;         // Negative for a place that can still win.
};

}  // namespace genecurve::changepoint
