// The best polynomial through a gene, which shows its noise if it changes slowly.
#pragma once

#include <algorithm>

#include "genecurve/shape/criterion.hpp"

namespace genecurve::shape {

class Polynomial {
 public:
  Polynomial(const Samples& samples, Index n_times)
      : degree_(std::max<Index>(std::min<Index>({n_times - 2, n_times / 2 + 1, 24}), 1)),
        regression_(samples, degree_),
        criterion_(regression_, samples.size()) {
    const Eigen::ArrayXd x = 2 * samples.unit_time().array() - 1;
    Eigen::ArrayXd before = Eigen::ArrayXd::Ones(x.size()), chebyshev = x;
    for (Index j = 0; j < degree_; ++j) {
      regression_.set_column(regression_.n_base + j, chebyshev);
      before = 2 * x * chebyshev - before, before.swap(chebyshev);
    }
  }

  // The degree is chosen in the working model, where the fits are nested.
  Contender fit(const Eigen::Ref<const Vector>& y, const KappaPrior& prior) {
    regression_.load(y, prior);
    regression_.start();
    const Index base = regression_.n_base;
    double squares = regression_.project(base + degree_), least = HUGE_VAL;
    Index best = 1;
    for (Index degree = degree_; degree >= 1; --degree) {
      const double value = criterion_(regression_.deviance_of(squares), criterion_.plain(degree));
      if (value < least) least = value, best = degree;
      squares += std::pow(regression_.working.scores[base + degree - 1], 2);
    }
    const double deviance = regression_.fit(base + best);
    return {criterion_(deviance, criterion_.plain(best)), regression_.estimate(base + best),
            regression_.fitted(base + best)};
  }

 private:
  Index degree_;
  Regression regression_;
  Criterion criterion_;
};

}  // namespace genecurve::shape
