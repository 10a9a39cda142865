#pragma once

#include "genecurve/simd/math.hpp"

namespace genecurve::glm {

// What Stirling's formula leaves out of lgamma(x). The recurrence lifts a small x by 4.
inline simd::Pack stirling_remainder(simd::Pack x) {
  const auto small = x < 4;
  const simd::Pack lifted = small ? x + 4.0 : x, r = 1.0 / lifted, r2 = r * r;
  const simd::Pack last = 1.0 / 1680 - r2 * (1.0 / 1188 - r2 * (691.0 / 360360));
  const simd::Pack series = r * (1.0 / 12 - r2 * (1.0 / 360 - r2 * (1.0 / 1260 - r2 * last)));
  if (!simd::any(small)) return series;
  const simd::Pack lift = (x + 0.5) * simd::log(lifted / x) - 4.0 -
                          simd::log((x + 1.0) * (x + 2.0) * (x + 3.0) * r * r2);
  return small ? series + lift : series;
}

}  // namespace genecurve::glm
