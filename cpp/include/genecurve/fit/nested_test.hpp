// The likelihood-ratio test that some coefficients are zero.
#pragma once

#include "genecurve/fit/residual_scale.hpp"
#include "genecurve/fit/solver.hpp"

namespace genecurve {

// The scores' observed variance (HC3) as of the likelihood's last evaluation. `forms` holds
// x'(H + S)^-1 x.
template <class Family>
Matrix robust_variance(Likelihood<Family>& likelihood, const Vector& forms) {
  const auto at = likelihood.derivatives();
  const auto squares = likelihood.squared_scores();
  Vector unused(likelihood.gradient.size());
  Matrix meat = Matrix::Zero(unused.size(), unused.size());
  likelihood.products().accumulate(
      [&](Index i) {
        // A large count draws the mean to itself more than a small one does, so half of the
        // correction follows the observed information.
        const auto left = [&](simd::Pack information) {
          return simd::max(1.0 - information * simd::load(&forms[i]), simd::broadcast(0.1));
        };
        const simd::Pack share = simd::load(&likelihood.cell_weights()[i]) /
                                 (simd::load(&likelihood.response().weight[i]) + 1e-300);
        return RowTerms{{}, squares(i) / (left(at(i).expected) * left(share * at(i).observed))};
      },
      unused, meat);
  return meat;
}

// Leaves the likelihood evaluated near the null fit. `covariance` is that of `full`.
template <class Objective>
double likelihood_ratio(Solver<Objective>& solver, const Estimate& full, const Matrix& covariance,
                        Penalty penalty, const Indices& columns, bool& converged) {
  const double height = full.loglik - penalty.at(full.beta);
  // The start is the null's maximum under the normal approximation, unless that is far away.
  Estimate null = full;
  const Vector shift = covariance(Eigen::all, columns) *
                       (simd::inverse(covariance(columns, columns)) * Vector(full.beta(columns)));
  if (shift.cwiseAbs().maxCoeff() < 2 * solver.likelihood.scale.unit) null.beta -= shift;
  null.beta(columns).setZero();
  penalty.precision(columns).setConstant(1e14 / covariance.diagonal().minCoeff());
  solver.likelihood.evaluate(null.beta, null.kappa);
  null = solver.maximise(null, penalty, 0.2);
  converged = converged && null.converged;
  return std::max(2 * (height - null.loglik + penalty.at(null.beta)), 0.0);
}

}  // namespace genecurve
