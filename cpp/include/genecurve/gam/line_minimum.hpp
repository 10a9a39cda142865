#pragma once

#include <cmath>

namespace genecurve {

// The lowest point of a function on an interval: a grid, then golden sections around its best.
template <class Function>
double line_minimum(Function function, double low, double high, int n_steps, double tolerance) {
  const double spacing = (high - low) / n_steps;
  double best = low, best_value = HUGE_VAL;
  for (int i = 0; i <= n_steps; ++i)
    if (const double value = function(low + i * spacing); value < best_value)
      best = low + i * spacing, best_value = value;
  low = std::fmax(low, best - spacing), high = std::fmin(high, best + spacing);
  while (high - low > tolerance) {
    const bool upward = high - best > best - low;
    const double trial = best + 0.382 * ((upward ? high : low) - best), value = function(trial);
    if (value < best_value)
      (upward ? low : high) = best, best = trial, best_value = value;
    else
      (upward ? high : low) = trial;
  }
  return best;
}

}  // namespace genecurve
