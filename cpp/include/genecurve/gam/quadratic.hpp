// A Gaussian likelihood from its sums of squares, for the solver. An evaluation costs nothing per
// row. The response should be centred, and of about unit size.
#pragma once

#include "genecurve/fit/likelihood.hpp"

namespace genecurve {

class Quadratic {
 public:
  static constexpr bool has_kappa = true;

  explicit Quadratic(const Design& design)
      : gradient(design.n_columns()), n_(static_cast<double>(design.n_cells())) {}

  // `gram` is that of [X z], and must outlive the fit.
  void load(const Matrix& gram) {
    gram_ = &gram;
    const double kappa = std::log(n_ / gram(gradient.size(), gradient.size()));
    scale = {0, 1, kappa - 5, kappa, kappa, kappa + 25};
  }

  double approximate() {
    evaluate(Vector::Zero(gradient.size()), scale.first_kappa_low + 1);
    return scale.first_kappa_low + 1;
  }

  void evaluate(const Vector& beta, double kappa) {
    ++passes;
    const Index q = beta.size();
    const double precision = std::exp(kappa), half = precision * residual_squares(beta) / 2;
    gradient *= precision;
    hessian = precision * gram_->topLeftCorner(q, q);
    constexpr double log_two_pi = 1.8378770664093454836;
    sums = {n_ * (kappa - log_two_pi) / 2 - half, n_ / 2 - half, half, 1, 1};
  }

  void determinant_slopes(const Matrix& inverse, DeterminantSlopes& slopes) const {
    slopes.kappa = inverse.cwiseProduct(hessian).sum();
    slopes.score_kappa = gradient;
  }

  // Leaves X'(z - X beta) in `gradient`.
  double residual_squares(const Vector& beta) {
    const Index q = beta.size();
    const auto cross = gram_->col(q).head(q);
    gradient = cross - gram_->topLeftCorner(q, q).lazyProduct(beta);
    return std::max((*gram_)(q, q) - beta.dot(cross + gradient), 1e-14 * (*gram_)(q, q));
  }

  Scale scale{};
  Sums sums;
  Vector gradient;
  Matrix hessian;
  int passes = 0;

 private:
  const Matrix* gram_ = nullptr;
  double n_;
};

}  // namespace genecurve
