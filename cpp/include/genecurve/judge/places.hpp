// Steps and hinges at every place, under one drift.
#pragma once

#include "genecurve/judge/whitener.hpp"

namespace genecurve::judge {

// A positive function of `count` positions, which is given a Pack of them. It changes slowly, so of
// many positions it is asked only for a few.
template <class Function>
Vector sampled(Index count, Function function) {
  constexpr Index few = 24;
  if (count < 1) return {};
  Genes chosen(count > 2 * few ? few : count);
  std::iota(chosen.begin(), chosen.end(), 0);
  const Vector logits = [&]() -> Vector {
    const Eigen::ArrayXd before = Eigen::ArrayXd::LinSpaced(count, 0.5, count - 0.5);
    return (before / (count - before)).log();
  }();
  if (count > 2 * few) {
    const Vector even = Vector::LinSpaced(few, logits[0], logits[count - 1]);
    for (Index j = 1; j < few; ++j)
      chosen[j] = std::lower_bound(logits.begin(), logits.end() - 1, even[j]) - logits.begin();
    chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  }
  Vector logs(count);
  for_each_tile<Pack>(chosen.size(), [&](const Tile<Pack>& tile) {
    const Tile<Pack> own = tile.in(chosen);
    const Pack values = function(own.of([](Index at) { return at; }));
    own.put(simd::log(simd::max(values, simd::broadcast(1e-7))), logs, 0);
  });
  for (std::size_t j = 1; j < chosen.size(); ++j) {
    const Index from = chosen[j - 1], to = chosen[j];
    const double slope = (logs[to] - logs[from]) / (logits[to] - logits[from]);
    for (Index i = from + 1; i < to; ++i) logs[i] = logs[from] + slope * (logits[i] - logits[from]);
  }
  return logs.array().exp();
}

// The angles between the curves at `count` neighbouring positions, whatever their signs.
template <class Curve>
Vector angles(Index count, Curve whiten_at) {
  Packs first, second;
  return sampled(count - 1, [&](Pack at) {
    whiten_at(at, first);
    whiten_at(at + 1.0, second);
    const Pack a = inverse_length(dot(first, first)), b = inverse_length(dot(second, second));
    const Pack signed_b = dot(first, second) < 0 ? -b : b;
    for (std::size_t i = 0; i < first.size(); ++i) first[i] = a * first[i] - signed_b * second[i];
    Pack angle = simd::sqrt(dot(first, first));
    for (Index lane = 0; lane < simd::lanes; ++lane) angle[lane] = 2 * std::asin(angle[lane] / 2);
    return angle;
  });
}

// Minus the log correlation of steps at neighbouring places.
inline Vector step_gaps(const Whitener& whitener) {
  const double first = whitener.observations.first_place();
  const Vector turns = angles(whitener.observations.n_places(), [&](Pack at, Packs& curve) {
    whitener.whiten_step(at + first, curve);
  });
  return -turns.array().cos().max(1e-3).log();
}

// Hinges at these times, from 0 to 1, without their trend.
inline void whiten_hinge(const Whitener& whitener, Pack places, Packs& curve) {
  const double* time = whitener.observations.unit_time.data();
  whitener.whiten([=](int i) { return simd::max(time[i] - places, Pack{}); }, curve);
  whitener.remove_line(curve);
}

// The angle that a hinge turns through, from the second time to the last but one.
inline double hinge_length(const Whitener& whitener) {
  const Observations& observations = whitener.observations;
  const auto hinge = [&](Pack at, Packs& curve) {
    for (Index lane = 0; lane < simd::lanes; ++lane)
      at[lane] = observations.unit_time[observations.line.first[1 + static_cast<int>(at[lane])]];
    whiten_hinge(whitener, at, curve);
  };
  return angles(observations.line.end - 2, hinge).sum();
}

// A step in each lane, and its product with the lane's values.
struct Step {
  Pack place, product;
};

// Finds steps from what `Whitener::back` gives.
class StepFinder {
 public:
  explicit StepFinder(const Whitener& whitener) : observations_(whitener.observations) {
    Packs step;
    const double first = observations_.first_place();
    const auto length = [&](Pack at) {
      whitener.whiten_step(at + first, step);
      return simd::sqrt(dot(step, step));
    };
    inverse_lengths_ = sampled(observations_.n_places(), length).cwiseInverse();
  }

  // The one that fits best.
  Step best(const Packs& products) const {
    const int* firsts = observations_.line.first.data() + observations_.first_place();
    Step best{};
    Pack highest = simd::broadcast(-1), before{};
    for (Index j = 0, i = 0; j < inverse_lengths_.size(); ++j) {
      for (; i < firsts[j]; ++i) before += products[i];
      const Pack score = simd::max(before, -before) * inverse_lengths_[j];
      best.place = score > highest ? simd::broadcast(j) : best.place;
      best.product = score > highest ? -before : best.product;
      highest = simd::max(highest, score);
    }
    best.place += static_cast<double>(observations_.first_place());
    return best;
  }

  Step at(const Packs& products, Pack places) const {
    Pack before{};
    for (Index i = 0; i < observations_.size(); ++i)
      before += observations_.ranks[i] < places ? products[i] : Pack{};
    return {places, -before};
  }

 private:
  const Observations& observations_;
  Vector inverse_lengths_;
};

}  // namespace genecurve::judge
