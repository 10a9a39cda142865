// What the solver asks of a log-likelihood. Its one parameter besides the coefficients is kappa,
// the log of a precision. It provides:
//
//   approximate(prior)     sets gradient and hessian for a first step from zero; returns a kappa
//   evaluate(beta, kappa)  sets sums, gradient and hessian
//   determinant_slopes(inverse, penalty, slopes)
//
// The hessian is `weight` times `gram()`, and kappa lies from `lowest_kappa` to `highest_kappa`.
#pragma once

#include "genecurve/gam/lanes.hpp"

namespace genecurve::gam {

inline constexpr double log_two_pi = 1.8378770664093454836;

struct KappaPrior {
  Pack mean{}, precision{};
};

// A log-likelihood and its dependence on kappa.
struct Sums {
  Pack loglik{}, slope{}, curvature{};  // The curvature is minus the second derivative.
  Pack share{};                         // Of the variance, that kappa controls.
};

struct DeterminantSlopes {
  Packs beta;  // Of log|H + S|, as is the next.
  Pack kappa{};
  Packs score_kappa;  // The gradient's slope in kappa.
};

}  // namespace genecurve::gam
