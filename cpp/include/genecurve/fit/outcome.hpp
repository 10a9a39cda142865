// What every model reports about a gene, and the genes that no model can fit.
#pragma once

#include <cmath>

#include "genecurve/family/family.hpp"

namespace genecurve {

enum class Status : int { ok, all_zero, too_few_cells, constant, not_converged };

struct Estimate {
  Vector beta;
  double kappa = 0;
  double kappa_information = 0;  // From the data alone.
  double last_kappa_step = 0;    // `loglik` is from before it.
  double loglik = 0;
  bool converged = false;
};

struct Outcome {
  Status status = Status::ok;
  int n_detected = 0, passes = 0;
  double mean = 0;
  Estimate estimate;
};

inline void screen(const Response& response, int min_cells, Outcome& outcome) {
  outcome.n_detected = static_cast<int>(response.values.size()) + response.merged_values;
  outcome.mean = response.sum.sum() / (response.weight.sum() + 1e-300);
  if (outcome.n_detected == 0)
    outcome.status = Status::all_zero;
  else if (outcome.n_detected < min_cells)
    outcome.status = Status::too_few_cells;
  else if ((response.sum - outcome.mean * response.weight).cwiseAbs().maxCoeff() <=
           1e-13 * std::abs(outcome.mean))
    outcome.status = Status::constant;
}

// Where a gene is off, its log mean and that mean's variance run away together, and a contrast sees
// nothing. Half a count per coefficient, or 2% of a sparse gene's counts, holds them. This rate per
// unit of size is added to every row alike, so curves that are equal stay equal. Without it, the
// trial's "switched off from 5" finds no gene at its ends.
inline double count_floor(const Response& response, Index n_coefficients) {
  const double counts = 1 / (2.0 / n_coefficients + 50 / response.sum.sum());
  return counts / response.weight.dot(response.size);
}

}  // namespace genecurve
