// What the solver asks of a response distribution.
//
// A family has one parameter besides the mean, kappa, the log of a precision (theta for the
// negative binomial). It provides:
//
//   load(response)                 prepares for a gene, and returns its Scale
//   level(response, rows, scale)   a constant fit to some rows, to start from
//   information(mean, exp(kappa))  what an observation with that mean says about eta
//   set(kappa)                     fixes kappa, and returns the terms that do not involve the mean
//   evaluate(response, rows, eta)  the rows' other terms; overwrites eta with a state, from which
//   derivatives()(m, s, state)     gives the rows' derivatives without another exp or log
//
// A row enters through its weight m and its weighted value s = m * y, so a row may also stand for
// many cells.
#pragma once

#include "genecurve/matrix/storage.hpp"
#include "genecurve/simd/pack.hpp"

namespace genecurve {

// One gene's data.
struct Response {
  Vector weight, sum, offset, size;  // An entry per row: m, s, the offset and its exponential.
  // An entry per cell that is not zero.
  std::vector<double> values, value_weights;
  // Only where rows stand for many cells: the sum of m y^2 over each one's cells, less s^2 / m, and
  // how many fewer entries `values` has because equal ones are merged.
  Vector within = {};
  int merged_values = 0;
};

// Where a gene's linear predictor and kappa live.
struct Scale {
  double level;  // The best constant.
  double unit;   // A large change; priors and step limits are stated in this unit.
  double lowest_kappa, first_kappa_low, first_kappa_high, highest_kappa;
};

// A normal prior on kappa. With precision 0 there is none.
struct KappaPrior {
  double mean = 0, precision = 0;
};

// A log-likelihood and its dependence on kappa.
struct Sums {
  double loglik = 0, slope = 0, curvature = 0;  // curvature is minus the second derivative.
  // Their ratio is the share of the variance that kappa controls.
  double controlled = 0, variance = 0;

  Sums& operator+=(const Sums& other) {
    loglik += other.loglik, slope += other.slope, curvature += other.curvature;
    controlled += other.controlled, variance += other.variance;
    return *this;
  }
};

// Derivatives of the rows' log-likelihood. The compiler drops those that a pass does not use.
struct Derivatives {
  simd::Pack score;           // With respect to eta.
  simd::Pack observed;        // Minus the second, with respect to eta.
  simd::Pack expected;        // Its expectation, for a row of weight 1.
  simd::Pack observed_eta;    // Of `observed`, with respect to eta.
  simd::Pack observed_kappa;  // Of `observed`, with respect to kappa.
  simd::Pack score_kappa;     // Of `score`, with respect to kappa.
};

}  // namespace genecurve
