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

  // `floor` is a rate per unit of size to add to the counts.
  void load(const Response& response, const Scale& scale, double floor = 0) {
    const Index n = z.size();
    values_ = response.sum.head(n);
    if (counts) {
      values_ += floor * response.size.head(n);
      base_ = response.size.head(n) * std::exp(scale.level);
    } else {
      z = ((values_ - response.offset.head(n)).array() - scale.level) / scale.unit;
    }
  }

  // Linearises counts at these coefficients, which give a centred link without the offset.
  void linearise(const SampleDesign& design, const Vector& beta) {
    if (!counts) return;
    design.predict(beta, z);
    padded_.head(z.size()) = (-z).cwiseMin(40.0);
    transform([](simd::Pack x) { return simd::exp(x); });
    counting = padded_.head(z.size()).cwiseQuotient(base_);
    z.array() += values_.array() * counting.array() - 1;
  }

  // The most that a step moves any link, or 1 if that is more.
  double reach(const SampleDesign& design, const Vector& step) {
    design.predict(step, padded_);
    return std::max(1.0, padded_.head(z.size()).cwiseAbs().maxCoeff());
  }

  // Linearises counts at a first link, from each count alone.
  void saturate() {
    counting = (values_.array() + 0.5).inverse();
    padded_.head(z.size()) = (values_.array() + 0.5) / base_.array();
    transform([](simd::Pack x) { return simd::log(x); });
    z = padded_.head(z.size()) - 0.5 * counting;
  }

  // The share of the rows that can show noise: not a zero that the model has learnt to expect.
  double informative_share() const {
    return counts ? ((values_.array() >= 1.0) || (counting.array() < 2.0)).cast<double>().mean()
                  : 1;
  }

  Vector z, counting;  // Row i has the variance counting[i] + other, up to a scale.
  double other = 1;
  const bool counts;

 private:
  template <class Function>
  void transform(Function function) {
    padded_.tail(padded_.size() - z.size()).setOnes();
    for (Index i = 0; i < padded_.size(); i += simd::lanes)
      simd::store(&padded_[i], function(simd::load(&padded_[i])));
  }

  Vector values_, base_, padded_;
};

}  // namespace genecurve
