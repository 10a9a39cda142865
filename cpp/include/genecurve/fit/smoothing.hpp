// Smoothing parameters by REML (Wood 2011), for penalties that the design has made diagonal.
//
// Given the rest of the fit, the data on coefficient i amount to an information h and a score z.
// With prior precision s = lambda * shape, twice the negative REML score is then
//
//   sum_i log(1 + h_i / s_i) - z_i^2 / (h_i + s_i).
//
// This has the true score's gradient at the current lambda, and is the true score when H is
// diagonal, which it nearly is. It needs no matrix algebra, so it can be searched globally.
#pragma once

#include <cmath>
#include <vector>

#include "genecurve/simd/math.hpp"

namespace genecurve {

// The coefficients that one smoothing parameter penalises.
struct Smooth {
  Indices columns;
  Vector shape;
};

class SmoothingSearch {
 public:
  explicit SmoothingSearch(const Smooth& smooth)
      : smooth_(smooth),
        information_(smooth.columns.size()),
        evidence_(smooth.columns.size()),
        typical_(std::exp(smooth.shape.array().log().mean())) {}

  // Starts with a flexible curve. At the lowest lambda a typical bend has a prior SD of 3 units.
  // No real curve needs more, and where a gene is off Laplace's approximation would go on forever.
  void reset(double unit) {
    log_lambda = std::log(30 / (typical_ * unit * unit));
    lowest_ = log_lambda + std::log(0.1 / 30);
    anchor_ = log_lambda;
    last_move_ = 0;
    reach_ = 40;
    reversals_ = 0;
  }

  // Limits the moves until the next call. Halving the reach at each reversal ends any cycle with
  // the other parameters, once the reach has stopped growing back.
  void drop_anchor() {
    const double move = log_lambda - anchor_;
    if (move * last_move_ < 0) {
      reach_ = std::min(reach_, std::max(std::abs(move), 1.0)) / 2;
      ++reversals_;
    }
    if (move * last_move_ > 0 && reversals_ < 4) reach_ *= 1.5;
    if (std::abs(move) > 0.05) last_move_ = move;
    anchor_ = log_lambda;
    below_ = above_ = {};
  }

  void write(Vector& precision) const {
    precision(smooth_.columns) = std::exp(log_lambda) * smooth_.shape;
  }

  // `beta` maximises the penalised likelihood and `variance` is the diagonal of (H + S)^-1.
  // `drift` is (H + S)^-1 times the slope of log|H + S| in beta.
  // Says whether the effective degrees of freedom still moved.
  template <class Diagonal>
  bool update(const Vector& beta, const Diagonal& variance, const Vector& drift, bool global) {
    const double lambda = std::exp(log_lambda);
    for (Index i = 0; i < information_.size(); ++i) {
      const int column = smooth_.columns[i];
      const double precision = 1 / variance[column], shape = smooth_.shape[i];
      // Dividing by the shape gives every coefficient the prior precision lambda.
      information_[i] = std::max(precision / shape - lambda, 1e-12 * lambda);
      evidence_[i] = beta[column] * (beta[column] - drift[column]) * precision * precision / shape;
    }
    // At the top of the range the curve is straight to 1e-5 of a degree of freedom.
    const double highest = std::max(lowest_, std::log(1e5 * information_.maxCoeff()));
    const double before = freedom(log_lambda);
    const double target = descend(global ? scan(highest) : log_lambda, highest);
    log_lambda =
        std::clamp(global ? target : bracketed(target), anchor_ - reach_, anchor_ + reach_);
    // The SE of a random term's degrees of freedom grows as the root of its levels, so the
    // tolerance does too. A fixed one costs 5,000 subjects twice the rounds of 500.
    const double tolerance = 0.02 * std::sqrt(std::max(1.0, information_.size() / 50.0));
    return std::abs(freedom(log_lambda) - before) >= tolerance;
  }

  double log_lambda = 0;

 private:
  double freedom(double at) const { return (information_ / (information_ + std::exp(at))).sum(); }

  // Where H is far from diagonal, as for a random effect with few levels, each update overshoots.
  // Once the optimum has been seen from both sides, interpolate between them instead.
  double bracketed(double target) {
    const double pull = std::clamp(target - log_lambda, -2.0, 2.0);
    (pull > 0 ? below_ : above_) = {log_lambda, pull};
    if (below_.pull <= 0 || above_.pull >= 0) return target;
    return below_.at + (above_.at - below_.at) * below_.pull / (below_.pull - above_.pull);
  }

  double scan(double highest) const {
    double best = lowest_, best_score = HUGE_VAL;
    const simd::Pack lane = simd::positions();
    for (double at = lowest_; at <= highest; at += simd::lanes) {
      const simd::Pack inverse = simd::exp(-(at + lane - anchor_)) * std::exp(-anchor_);
      simd::Pack score{}, excess{};
      for (Index i = 0; i < information_.size(); ++i) {
        const simd::Pack ratio = information_[i] * inverse;
        score -= evidence_[i] * inverse / (1.0 + ratio);
        // One logarithm serves the product of several factors.
        excess += ratio + excess * ratio;
        if (i % 8 == 7) score += simd::log1p(excess), excess = simd::Pack{};
      }
      score += simd::log1p(excess);
      for (Index i = 0; i < simd::lanes; ++i)
        if (score[i] < best_score && at + lane[i] <= highest)
          best = at + lane[i], best_score = score[i];
    }
    return best;
  }

  // Newton's method, to the minimum downhill from `at`.
  double descend(double at, double highest) const {
    for (int iteration = 0; iteration < 40; ++iteration) {
      const double lambda = std::exp(at);
      double slope = 0, curvature = 0;
      for (Index i = 0; i < information_.size(); ++i) {
        const double reciprocal = 1 / (information_[i] + lambda);
        const double kept = information_[i] * reciprocal, lost = lambda * reciprocal;
        const double fit = evidence_[i] * reciprocal * lost;
        slope += fit - kept;
        curvature += fit * (kept - lost) + kept * lost;
      }
      const double step = -slope / std::max({curvature, std::abs(slope), 1e-300});
      const double next = std::clamp(at + step, lowest_, std::max(highest, log_lambda));
      if (std::abs(next - at) < 1e-3) return next;
      at = next;
    }
    return at;
  }

  struct Side {
    double at = 0, pull = 0;
  };

  const Smooth& smooth_;
  Side below_, above_;
  Eigen::ArrayXd information_, evidence_;
  double typical_, lowest_ = 0, anchor_ = 0, last_move_ = 0, reach_ = 0;
  int reversals_ = 0;
};

}  // namespace genecurve
