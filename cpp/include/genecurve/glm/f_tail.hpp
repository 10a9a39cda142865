// The F distribution's upper tail, as a log that does not underflow.
#pragma once

#include <cmath>

#include "genecurve/glm/samples.hpp"
#include "genecurve/glm/stirling.hpp"

namespace genecurve::glm {

// x^a y^b / B(a, b) over the incomplete beta function, where y = 1 - x. This continued fraction
// (DiDonato and Morris 1992) loses no digits when a or b is huge.
inline Pack beta_fraction(Pack a, Pack b, Pack x, Pack y) {
  const Pack lambda = a * y - b * x + 1.0;
  Pack value = a * lambda / (a + 1.0), above = value, below{}, change = simd::broadcast(2);
  for (double m = 1; m < 1000; ++m) {
    const auto moving = (change - 1.0) * (change - 1.0) > 1e-26;
    if (!simd::any(moving)) break;
    const Pack r = x / (a + (2 * m - 1)), part = m * (b - m) * r;
    const Pack top = (a + (m - 1)) * (a + b + (m - 1)) * part * r;
    const Pack bottom = m + part + (a + m) * (lambda + m * (1.0 + y)) / (a + (2 * m + 1));
    below = 1.0 / (bottom + top * below), above = bottom + top / above;
    change = moving ? above * below : simd::broadcast(1);
    value *= change;
  }
  return value;
}

// log P(chi-square(size) > stat * chi-square(df) / df). Each array has one row.
inline ByGene log_f_tail(const ByGeneView& stats, double size, const ByGeneView& dfs) {
  ByGene result(1, stats.cols());
  const Pack b = simd::broadcast(size / 2);
  // Unlike std::lgamma, this sets no global.
  const Pack log_gamma_b =
      (b - 0.5) * simd::log(b) - b + 0.91893853320467274 + stirling_remainder(b);
  for (Index first = 0; first < stats.cols(); first += simd::lanes) {
    const Pack given = read(stats, 0, first), df = read(dfs, 0, first);
    const Pack a = simd::min(df, simd::broadcast(1e14)) / 2;
    const Pack stat = simd::min(simd::max(given, simd::broadcast(1e-200)), simd::broadcast(1e200));
    const Pack odds = stat / (2 * a), x = 1.0 / (1.0 + odds), y = odds * x;
    const Pack log_front = b * simd::log(y * (a + b)) - a * simd::log1p(odds) - log_gamma_b - b +
                           (a - 0.5) * simd::log1p(b / a) + stirling_remainder(a + b) -
                           stirling_remainder(a);
    // The fraction is quick on the far side of the mean. On the near side, take the other tail.
    const auto far = y * (a + b + 2.0) > b + 1.0;
    const Pack log_tail =
        log_front - simd::log(beta_fraction(far ? a : b, far ? b : a, far ? x : y, far ? y : x));
    const Pack log_p = far ? log_tail : simd::log1p(-simd::exp(log_tail));
    write(result, 0, first, given + df >= 0 ? log_p : simd::broadcast(NAN));
  }
  return result;
}

}  // namespace genecurve::glm
