// A gene as a linear model: its values if they are Gaussian, or else the working response of
// iteratively reweighted least squares. The response is centred, and a Gaussian one is scaled.
#pragma once

#include "genecurve/family/family.hpp"
#include "genecurve/gam/sample_design.hpp"
#include "genecurve/simd/math.hpp"

namespace genecurve {

class WorkingModel {
 public:
  WorkingModel(Index n, bool of_counts)
      : z(n),
        counting(Vector::Zero(n)),
        counts(of_counts),
        values_(n),
        padded_(Vector::Zero(simd::padded(n))) {}

  void load(const Response& response, const Scale& scale) {
    const Index n = z.size();
    values_ = response.sum.head(n);
    if (counts) {
      base_ = response.size.head(n) * std::exp(scale.level);
    } else {
      z = ((values_ - response.offset.head(n)).array() - scale.level) / scale.unit;
      counting = (response.weight.head(n).array() > 0).select(Vector::Zero(n), HUGE_VAL);
    }
  }

  // Linearises counts at these coefficients, which give a centred link without the offset.
  void linearise(const SampleDesign& design, const Vector& beta) {
    if (!counts) return;
    design.predict(beta, z);
    padded_.setZero();
    padded_.head(z.size()) = (-z).cwiseMin(40.0);
    for (Index i = 0; i < padded_.size(); i += simd::lanes)
      simd::store(&padded_[i], simd::exp(simd::load(&padded_[i])));
    counting = padded_.head(z.size()).cwiseQuotient(base_);
    // One stray count would otherwise set the scale, and smooth the rest of the curve away (Huber).
    const auto most = 4 * std::sqrt(std::max(other, 1.0)) + 10 * counting.array();
    z.array() += (values_.array() * counting.array() - 1).min(most);
  }

  // The most that a step moves any link, or 1 if that is more.
  double reach(const SampleDesign& design, const Vector& step) {
    design.predict(step, padded_);
    return std::max(1.0, padded_.head(z.size()).cwiseAbs().maxCoeff());
  }

  Vector z, counting;  // Row i has the variance counting[i] + other, up to a scale.
  double other = 1;
  const bool counts;

 private:
  Vector values_, base_, padded_;
};

}  // namespace genecurve
