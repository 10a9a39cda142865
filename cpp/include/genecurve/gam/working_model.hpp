// A gene as a linear model: its values if they are Gaussian, or else the working response of
// iteratively reweighted least squares. The response is centred, and a Gaussian one is scaled.
#pragma once

#include "genecurve/family/family.hpp"
#include "genecurve/types.hpp"

namespace genecurve {

class WorkingModel {
 public:
  WorkingModel(Index n, bool counts)
      : z(n), counting(Vector::Zero(n)), counts_(counts), values_(n) {}

  // `floor` is a rate per unit of size to add to the counts.
  void load(const Response& response, const Scale& scale, double floor = 0) {
    const Index n = z.size();
    values_ = response.sum.head(n);
    if (counts_) {
      values_ += floor * response.size.head(n);
      base_ = response.size.head(n) * std::exp(scale.level);
    } else {
      z = ((values_ - response.offset.head(n)).array() - scale.level) / scale.unit;
    }
  }

  // Linearises counts at this centred linear predictor, without the offset.
  void linearise(const Vector& eta) {
    if (!counts_) return;
    counting = ((-eta.array()).min(40.0).exp() / base_.array()).matrix();
    z = eta.array() + values_.array() * counting.array() - 1;
  }

  // A first predictor, from each count alone.
  Vector saturated() const { return ((values_.array() + 0.5) / base_.array()).log(); }

  // The share of the rows that can show noise: not a zero that the model has learnt to expect.
  double informative_share() const {
    return counts_ ? ((values_.array() >= 1.0) || (counting.array() < 2.0)).cast<double>().mean()
                   : 1;
  }

  Vector z, counting;  // Row i has the variance counting[i] + other, up to a scale.
  double other = 1;

 private:
  bool counts_;
  Vector values_, base_;
};

}  // namespace genecurve
