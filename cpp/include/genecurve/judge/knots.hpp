// A smooth curve is known at a few of the times, and is straight between them.
#pragma once

#include "genecurve/judge/observations.hpp"
#include "genecurve/judge/tiles.hpp"

namespace genecurve::judge {

// The first kernels are those in plain time.
inline constexpr Index n_plain_kernels = 5;

class Knots {
 public:
  // `positions` has an observation at each knot, in time order, from the first time to the last.
  Knots(const Observations& observations, const Indices& positions)
      : unit(observations.unit_time(positions)),
        starts_(positions.begin(), positions.end()),
        right_shares_(observations.size()) {
    const Vector& time = observations.samples.time;
    starts_.back() = static_cast<int>(observations.size());
    for (Index j = 0; j + 1 < size(); ++j) {
      const double from = time[positions[j]], width = time[positions[j + 1]] - from;
      for (int i = starts_[j]; i < starts_[j + 1]; ++i) right_shares_[i] = (time[i] - from) / width;
    }
    make_kernels();
  }

  Index size() const { return unit.size(); }

  // Of value(i) at each observation, shared between its two knots.
  template <class Value, class Number>
  void add_up(Value value, Number* sums) const {
    Number right{};
    for (Index j = 0; j + 1 < size(); ++j) {
      Number left = right;
      right = Number{};
      for (int i = starts_[j]; i < starts_[j + 1]; ++i) {
        const Number own = value(i);
        left += (1 - right_shares_[i]) * own;
        right += right_shares_[i] * own;
      }
      sums[j] = left;
    }
    sums[size() - 1] = right;
  }

  // The curves that are 1 at one knot and 0 at the others, by observation.
  void tents(Pack knots, Packs& curves) const {
    curves.resize(right_shares_.size());
    for (Index j = 0; j + 1 < size(); ++j) {
      const Pack left = knots == 1.0 * j ? simd::broadcast(1) : Pack{};
      const Pack right = knots == j + 1.0 ? simd::broadcast(1) : Pack{};
      for (int i = starts_[j]; i < starts_[j + 1]; ++i)
        curves[i] = (1 - right_shares_[i]) * left + right_shares_[i] * right;
    }
  }

  Vector unit;  // Their times, from 0 to 1.
  // Squared-exponential covariances at the knots: a row has a lower triangle, row by row.
  RowMajor kernels;
  std::vector<double> log_priors;

 private:
  // Responses are fast just after a stimulus and switches in their middle, so one length scale for
  // the whole span would be too weak a rival. Time is stretched around an end or an inner point,
  // and is logarithmic beyond some distance from it.
  void make_kernels() {
    const Vector even = Vector::LinSpaced(size(), 0, 1);
    const auto stretched = [](const Vector& axis, double point, double width) -> Vector {
      return axis.unaryExpr([=](double x) { return std::asinh((x - point) / width); });
    };
    std::vector<Vector> ends, inner;
    for (const double end : {0, 1})
      for (const double width : {0.02, 0.08, 0.3}) ends.push_back(stretched(unit, end, width));
    // A change that is over between two times is a step.
    for (int point = 1; point < 10; ++point)
      inner.push_back(stretched(even, point / 10.0, std::max(0.06, even[1])));

    // Length scales are shares of the stretched span.
    std::vector<std::pair<const Vector*, double>> chosen;
    const auto add_group = [&](const std::vector<Vector>& axes, std::vector<double> scales) {
      for (const Vector& axis : axes)
        for (const double scale : scales) chosen.emplace_back(&axis, scale);
      log_priors.resize(chosen.size(), -std::log(3.0 * axes.size() * scales.size()));
    };
    const std::vector<Vector> plain{unit, even};
    add_group(plain, {0.07, 0.14, 0.28, 0.56, 1.12});
    add_group(ends, {0.14, 0.28, 0.56, 1.12});
    add_group(inner, {0.14, 0.28, 0.56});

    kernels.resize(chosen.size(), size() * (size() + 1) / 2);
    double* entry = kernels.data();
    for (const auto& [axis, scale] : chosen) {
      const Vector x = *axis / (scale * ((*axis)[size() - 1] - (*axis)[0]));
      for (Index i = 0; i < size(); ++i)
        for (Index j = 0; j <= i; ++j) *entry++ = -0.5 * (x[i] - x[j]) * (x[i] - x[j]);
    }
    kernels = kernels.array().exp();
  }

  std::vector<int> starts_;  // The first observation of each gap between knots, and then the end.
  Vector right_shares_;      // By observation.
};

}  // namespace genecurve::judge
