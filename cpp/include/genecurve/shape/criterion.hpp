// How a search chooses its number of steps or bends: deviance plus a charge for what it estimated.
#pragma once

#include <cmath>

#include "genecurve/shape/regression.hpp"

namespace genecurve::shape {

struct Complexity {
  Index parameters;  // Beyond the intercept and the covariates; locations count.
  double charge;
};

// A shape's best fit. One that was not needed keeps an infinite criterion.
struct Contender {
  double criterion = HUGE_VAL;
  Estimate noise;
  Vector link;  // By observation, at offset 0.
};

// BIC, with each charge raised as the parameters use up the observations.
class Criterion {
 public:
  Criterion(const Regression& regression, Index n) : regression_(regression), log_n_(std::log(n)) {}

  double operator()(double deviance, Complexity model) const {
    const double count = regression_.noise_count();
    const double left = count - regression_.n_base - model.parameters;
    // In a short series BIC alone would see a trend in one flat gene in ten.
    const double entry = model.parameters > 0 ? std::fmax(4.5 - log_n_, 0) : 0;
    return left > 0 ? deviance + (entry + model.charge) * count / left : HUGE_VAL;
  }

  Complexity plain(Index parameters) const { return {parameters, parameters * log_n_}; }

  Complexity bends(Index count) const {
    return {1 + 2 * count, log_n_ * (1 + 2 * count * inflation)};
  }

  Complexity steps(Index count, Index per_segment) const {
    const Index parameters = (count + 1) * per_segment - 1;
    return {parameters + count, inflation * (parameters * log_n_ + count * jump())};
  }

  // A jump's likelihood is rough in its location, so searching gains more than a parameter's worth.
  double jump() const { return log_n_ + 2.5; }

  // The factor by which serial correlation raises what noise alone gains.
  double inflation = 1;

 private:
  const Regression& regression_;
  double log_n_;
};

}  // namespace genecurve::shape
