// A Gaussian likelihood from its sums of squares, for the solver. An evaluation costs nothing per
// row. The response should be centred, and of about unit size.
#pragma once

#include "genecurve/fit/likelihood.hpp"
#include "genecurve/gam/whitening.hpp"

namespace genecurve {

class Quadratic {
 public:
  static constexpr bool has_kappa = true;

  explicit Quadratic(const SampleDesign& design) : gradient(design.n_columns()), hessian(design) {}

  // `data` must outlive the fit.
  void load(const Whitening& data) {
    data_ = &data, n_ = data.n_observed;
    const double kappa = std::log(n_ / data.squares);
    scale = {0, 1, kappa - 5, kappa, kappa, kappa + 25};
  }

  double approximate() {
    evaluate(Vector::Zero(gradient.size()), scale.first_kappa_low + 1);
    return scale.first_kappa_low + 1;
  }

  void evaluate(const Vector& beta, double kappa) {
    ++passes;
    const double precision = std::exp(kappa), half = precision * residual_squares(beta) / 2;
    gradient *= precision;
    hessian.entries = precision * data_->gram.entries;
    constexpr double log_two_pi = 1.8378770664093454836;
    sums = {n_ * (kappa - log_two_pi) / 2 - half, n_ / 2 - half, half, 1, 1};
  }

  void determinant_slopes(const SampleInverse::Entries& inverse, DeterminantSlopes& slopes) const {
    slopes.kappa = hessian.design.trace(inverse.compact, hessian.entries);
    slopes.score_kappa = gradient;
  }

  Vector hessian_times(const Vector& v) const { return hessian * v; }

  // Leaves X'(z - X beta) in `gradient`.
  double residual_squares(const Vector& beta) {
    hessian.design.apply(data_->gram.entries, beta, gradient);
    gradient = data_->projection - gradient;
    return data_->left_by(beta.dot(data_->projection + gradient));
  }

  Scale scale{};
  Sums sums;
  Vector gradient;
  SampleGram hessian;
  int passes = 0;

 private:
  const Whitening* data_ = nullptr;
  double n_ = 0;
};

}  // namespace genecurve
