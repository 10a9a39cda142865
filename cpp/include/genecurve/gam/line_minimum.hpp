#pragma once

#include <cmath>

#include "genecurve/gam/lanes.hpp"

namespace genecurve::gam {

// The lowest point of a function on an interval: a grid, then golden sections around its best.
template <class Function>
Pack line_minimum(Function function, Mask lanes, Pack low, Pack high, int n_steps,
                  double tolerance) {
  const Pack spacing = (high - low) / static_cast<double>(n_steps);
  Pack best = low, best_value = broadcast(HUGE_VAL);
  for (double i = 0; i <= n_steps; ++i) {
    const Pack trial = low + i * spacing, value = function(trial);
    best = value < best_value ? trial : best, best_value = simd::min(value, best_value);
  }
  low = simd::max(low, best - spacing), high = simd::min(high, best + spacing);
  while (any(lanes &= high - low > tolerance)) {
    const Mask upward = high - best > best - low;
    const Pack trial = best + 0.382 * ((upward ? high : low) - best), value = function(trial);
    const Mask is_better = lanes & (value < best_value);
    low = is_better & upward ? best : ~is_better & ~upward ? trial : low;
    high = is_better & ~upward ? best : ~is_better & upward ? trial : high;
    best = is_better ? trial : best, best_value = is_better ? value : best_value;
  }
  return best;
}

}  // namespace genecurve::gam
