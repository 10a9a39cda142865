// The one scale on which shapes are compared: deviance plus a charge for what was estimated.
#pragma once

#include <cmath>

#include "genecurve/shape/regression.hpp"

namespace genecurve::shape {

struct Complexity {
  Index parameters;  // Beyond the intercept and the covariates; locations count.
  double charge;
};

// BIC, with each charge raised as the parameters use up the observations.
class Criterion {
 public:
  // By this much a smooth curve must win before it overrules a break.
  static constexpr double clearly = 2;

  Criterion(const Regression& regression, Index n) : regression_(regression), log_n_(std::log(n)) {}

  double operator()(double deviance, Complexity model) const {
    const double count = regression_.noise_count();
    const double left = count - regression_.n_base - model.parameters;
    return left > 0 ? deviance + model.charge * count / left : HUGE_VAL;
  }

  Complexity plain(Index parameters) const { return {parameters, parameters * log_n_}; }

  // Choosing a degree is a search too, so no smooth curve is cheaper than a bend.
  Complexity smooth(Index parameters) const { return plain(std::max<Index>(parameters, 3)); }

  Complexity bends(Index count) const { return plain(1 + 2 * count); }

  // A jump's likelihood is rough in its location, so searching gains more than a parameter's worth.
  // Further jumps can also close in on any run of noise, and there are about n^2 of those.
  Complexity steps(Index count, Index per_segment) const {
    const Index parameters = (count + 1) * per_segment - 1;
    if (count == 0) return plain(parameters);
    return {parameters + count, parameters * log_n_ + first_jump + (count - 1) * further_jump()};
  }

  double further_jump() const { return log_n_ + 3; }

 private:
  static constexpr double first_jump = 5;

  const Regression& regression_;
  double log_n_;
};

}  // namespace genecurve::shape
