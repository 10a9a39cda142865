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

  void clear() {
    value_.head(size_).setConstant(HUGE_VAL);
    size_ = 0, next_pruning_ = first_pruning;
  }

  void admit(int place, double entry) {
    if (!(entry < HUGE_VAL)) return;
    value_[size_] = entry - sums_.constant[place];
    weight_[size_] = sums_.weight[place], sum_[size_] = sums_.sum[place];
    place_[size_] = place, low_[size_] = -HUGE_VAL, high_[size_] = HUGE_VAL;
    if (++size_ == next_pruning_) prune();
  }

  Choice choose(int to) const {
    const double weight = sums_.weight[to], sum = sums_.sum[to];
    Least least;
    for (Index i = 0; i < size_; i += simd::lanes)
      least.offer(at(value_, i) + Law::cost(weight - at(weight_, i), sum - at(sum_, i)),
                  at(place_, i));
    const Choice choice = least.choice();
    return {choice.value + sums_.constant[to], choice.place};
  }

 private:
  // Pruning costs a few evaluations of every place, so it waits for several new ones.
  static constexpr Index first_pruning = 32, between_prunings = 12;

  static Pack at(const Vector& values, Index i) { return simd::load(&values[i]); }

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
        low = (slope >= 0) & (edge > low) ? edge : low;
        high = (slope < 0) & (edge < high) ? edge : high;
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
    value_.segment(kept, size_ - kept).setConstant(HUGE_VAL);
    size_ = kept, next_pruning_ = kept + std::max(between_prunings, kept / 4);
    if (next_pruning_ + 2 * simd::lanes > value_.size()) grow();
  }

  void grow() {
    const Index room = 2 * (next_pruning_ + simd::lanes);
    value_.conservativeResizeLike(Vector::Constant(room, HUGE_VAL));
    for (Vector* each : {&weight_, &sum_, &place_, &low_, &high_, &mean_, &rise_, &keep_})
      each->conservativeResizeLike(Vector::Zero(room));
  }

  const RunningSums& sums_;
  Index size_ = 0, next_pruning_ = first_pruning;
  Vector value_, weight_, sum_, place_, low_, high_;  // Past `size_`, values are infinite.
  Vector mean_, rise_;                                // From each place to the next, per weight.
  Vector keep_;                                       // Negative for a place that can still win.
};

}  // namespace genecurve::changepoint
