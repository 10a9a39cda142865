// Sums of lgamma and its first two derivatives, by Stirling's series. They leave out the terms in
// the log of the argument, so that a caller can fold those into a log that it needs anyway.
#pragma once

#include "genecurve/gam/lanes.hpp"

namespace genecurve::gam {

class GammaSums {
 public:
  // Adds the terms of x, and returns z: x or, if that is too small for the series, x + 8.
  Pack add(Pack x) {
    const Mask is_small = x < lift;
    const Pack z = is_small ? x + lift : x, r = 1.0 / z, r2 = r * r;
    value_ += r * (1.0 / 12 - r2 * (1.0 / 360 - r2 * (1.0 / 1260 - r2 * (1.0 / 1680))));
    digamma_ -= r * (0.5 + r * (1.0 / 12 - r2 * (1.0 / 120 - r2 * (1.0 / 252 - r2 * (1.0 / 240)))));
    trigamma_ +=
        r + r2 * (0.5 + r * (1.0 / 6 - r2 * (1.0 / 30 - r2 * (1.0 / 42 - r2 * (1.0 / 30)))));
    twice_logs_.add(any(is_small) ? r * lower(x, is_small) : r);
    return z;
  }

  // Of lgamma(x) - x log z + x - log(2 pi) / 2.
  Pack value() const { return value_ + twice_logs_.value() / 2; }
  // Of digamma(x) - log z.
  Pack digamma() const { return digamma_; }
  Pack trigamma() const { return trigamma_; }

 private:
  static constexpr double lift = 8;

  // The recurrence from x + 8 down to x. Returns a factor for the product in `twice_logs_`.
  Pack lower(Pack x, Mask lanes) {
    // x (x + 1) ... (x + 7) is a quartic in u, whose slope in x is v.
    const Pack u = x * (x + 7.0), v = 2.0 * x + 7.0;
    const Pack inverse = 1.0 / (u * (720.0 + u * (252.0 + u * (28.0 + u))));
    const Pack first = (720.0 + u * (504.0 + u * (84.0 + 4.0 * u))) * inverse;
    const Pack second = (504.0 + u * (168.0 + 12.0 * u)) * inverse;
    const Pack z2 = (x + lift) * (x + lift), z4 = z2 * z2, ratio = z4 * z4 * inverse;
    value_ -= lanes ? broadcast(lift) : Pack{};
    digamma_ -= lanes ? v * first : Pack{};
    trigamma_ += lanes ? v * v * (first * first - second) - 2.0 * first : Pack{};
    return lanes ? ratio * ratio : broadcast(1);
  }

  Pack value_{}, digamma_{}, trigamma_{};
  simd::LogSum twice_logs_;
};

}  // namespace genecurve::gam
