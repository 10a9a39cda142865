// Cells whose branch is known only as probabilities. A cell's mean is the mixture of the branches'
// means, which on the log scale is not linear in the coefficients. Each evaluation replaces it by
// its tangent, so the solver takes Gauss-Newton steps on the exact likelihood.
#pragma once

#include "genecurve/fit/design.hpp"
#include "genecurve/simd/math.hpp"

namespace genecurve {

class MixtureTangent {
 public:
  explicit MixtureTangent(const Design& design) {
    const Mixture& mixture = design.mixture;
    if (mixture.membership.size() == 0) return;
    const Indices cells = design.cell.cwiseMax(0);
    probabilities_ = mixture.probabilities(cells, Eigen::all);
    basis_ = mixture.basis(cells, Eigen::all);
    membership_ = mixture.membership;
    continuous = design.continuous;
  }

  bool active() const { return membership_.size() > 0; }

  // Sets `continuous` and `offset` so that the linear model touches the mixture at beta.
  void update(const Vector& beta, const Vector& plain_offset) {
    const Index n = basis_.cols();
    const Matrix loadings = beta.tail(n).asDiagonal() * membership_.transpose();
    shares_.noalias() = basis_ * loadings;
    for (Index i = 0; i < shares_.size(); i += simd::lanes)
      simd::store(shares_.data() + i, simd::exp(simd::load(shares_.data() + i)) *
                                          simd::load(probabilities_.data() + i));
    offset = shares_.rowwise().sum();
    shares_.array().colwise() /= offset.array();
    auto tangent = continuous.rightCols(n);
    tangent.noalias() = shares_ * membership_;
    tangent.array() *= basis_.array();
    offset = plain_offset.array() + offset.array().log();
    offset.noalias() -= tangent * beta.tail(n);
  }

  Matrix continuous;
  Vector offset;

 private:
  Matrix probabilities_, basis_, membership_, shares_;
};

}  // namespace genecurve
