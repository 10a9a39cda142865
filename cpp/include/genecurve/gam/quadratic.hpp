// A Gaussian likelihood from its sums of squares, for the solver. An evaluation costs nothing per
// row. The response should be centred, and of about unit size.
#pragma once

#include "genecurve/gam/objective.hpp"
#include "genecurve/gam/sample_inverse.hpp"
#include "genecurve/gam/whitening.hpp"

namespace genecurve::gam {

class Quadratic {
 public:
  static constexpr bool has_kappa = true;

  explicit Quadratic(const SampleDesign& design)
      : gradient(design.n_columns), products_(design), image_(gradient) {}

  // `data` must outlive the fit.
  void load(const Whitening& data) {
    data_ = &data;
    flat_kappa_ = simd::log(data.n_observed / data.squares);
    lowest_kappa = flat_kappa_ - 5.0, highest_kappa = flat_kappa_ + 25.0;
  }

  Pack approximate(const KappaPrior&) {
    weight = simd::exp(flat_kappa_ + 1.0);
    for (std::size_t j = 0; j < gradient.size(); ++j) gradient[j] = weight * data_->projection[j];
    return flat_kappa_ + 1.0;
  }

  [[gnu::noinline]] void evaluate(const Packs& beta, Pack kappa) {
    weight = simd::exp(kappa);
    const Pack half = weight * residual_squares(beta) / 2, n = data_->n_observed;
    for (std::size_t j = 0; j < gradient.size(); ++j)
      gradient[j] = weight * (data_->projection[j] - image_[j]);
    sums = {n * (kappa - log_two_pi) / 2 - half, n / 2 - half, half, broadcast(1)};
  }

  void determinant_slopes(const SampleInverse& inverse, const Packs& penalty,
                          DeterminantSlopes& slopes) const {
    slopes.kappa = inverse.degrees_of_freedom(penalty);
    slopes.score_kappa = gradient;
  }

  // Of the whitened X v.
  Pack squares_of(const Packs& v) {
    products_.apply(gram(), v, image_);
    return dot(v, image_);
  }

  // They are safe from rounding.
  Pack residual_squares(const Packs& beta) {
    const Pack explained = 2.0 * dot(beta, data_->projection) - squares_of(beta);
    return simd::max(data_->squares - explained, 1e-14 * data_->squares);
  }

  const SampleGram& gram() const { return data_->gram; }

  Sums sums;
  Packs gradient;
  Pack weight{}, lowest_kappa{}, highest_kappa{};

 private:
  DesignProducts products_;
  Packs image_;  // The gram times the last vector.
  const Whitening* data_ = nullptr;
  Pack flat_kappa_{};
};

}  // namespace genecurve::gam
