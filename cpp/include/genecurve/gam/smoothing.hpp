// Smoothing parameters by REML for a pack of genes. The method is that of fit/smoothing.hpp.
#pragma once

#include <algorithm>
#include <cmath>

#include "genecurve/fit/smoothing.hpp"
#include "genecurve/gam/lanes.hpp"

namespace genecurve::gam {

// One smoothing parameter, in units of its columns' typical wiggliness.
class SmoothingSearch {
 public:
  explicit SmoothingSearch(const Smooth& smooth)
      : columns_(smooth.columns),
        log_typical_(smooth.shape.array().log().mean()),
        shape_(smooth.shape * std::exp(-log_typical_)),
        inverse_shape_(shape_.cwiseInverse()),
        settled_(0.02 * std::sqrt(std::max(1.0, columns_.size() / many_levels))),
        information_(columns_.size()),
        evidence_(columns_.size()) {}

  Pack log_lambda() const { return log_lambda_ - log_typical_; }

  void reset(Mask lanes) {
    log_lambda_ = lanes ? broadcast(std::log(first_lambda)) : log_lambda_;
    lambda_ = lanes ? broadcast(first_lambda) : lambda_;
    anchor_ = lanes ? log_lambda_ : anchor_;
    last_move_ = lanes ? Pack{} : last_move_;
    reversals_ = lanes ? Pack{} : reversals_;
    reach_ = lanes ? broadcast(40) : reach_;
  }

  // Limits the moves until the next call. Halving the reach at each reversal ends any cycle with
  // the other parameters, once the reach has stopped growing back.
  void drop_anchor(Mask lanes) {
    const Pack move = lanes ? log_lambda_ - anchor_ : Pack{}, turn = move * last_move_;
    const Pack halved = simd::min(reach_, simd::max(magnitude(move), broadcast(1))) / 2;
    reach_ = turn < 0.0 ? halved : (turn > 0.0) & (reversals_ < 4.0) ? 1.5 * reach_ : reach_;
    reversals_ += turn < 0.0 ? broadcast(1) : Pack{};
    last_move_ = magnitude(move) > 0.05 ? move : last_move_;
    anchor_ = lanes ? log_lambda_ : anchor_;
    below_ = above_ = {};
  }

  void write(Packs& precision) const {
    for (Index i = 0; i < columns_.size(); ++i) precision[columns_[i]] = lambda_ * shape_[i];
  }

  // An update is `begin`, `descend` while that says so, and `finish`. `beta` maximises the
  // penalised likelihood, `variances` are the diagonal of (H + S)^-1, and `drift` is (H + S)^-1
  // times the slope of log|H + S| in beta.
  void begin(const Packs& beta, const Packs& variances, const Packs& drift, Mask lanes) {
    Pack most{}, freedom{};
    for (Index i = 0; i < columns_.size(); ++i) {
      const int column = columns_[i];
      // Dividing by the shape gives every coefficient the prior precision lambda.
      const Pack precision = 1.0 / variances[column], scaled = precision * inverse_shape_[i];
      const Pack information = simd::max(scaled - lambda_, 1e-12 * lambda_);
      information_[i] = information;
      evidence_[i] = beta[column] * (beta[column] - drift[column]) * precision * scaled;
      most = simd::max(most, information);
      freedom += information * shape_[i] * variances[column];
    }
    // At the top of the range the curve is straight to 1e-5 of a degree of freedom.
    highest_ = simd::max(broadcast(std::log(lowest_lambda)), simd::log(1e5 * most));
    freedom_ = freedom, target_ = log_lambda_, target_lambda_ = lambda_, is_moving_ = lanes;
  }

  // Starts these lanes' descent from the best whole step in the range.
  void scan(Mask lanes) {
    Pack best_score = broadcast(HUGE_VAL);
    double at = std::log(lowest_lambda), lambda = lowest_lambda;
    for (; at < 200 && any(lanes &= at <= highest_); at += 1, lambda *= std::exp(1.0)) {
      const double inverse = 1 / lambda;
      Pack score{};
      // One division and one logarithm serve several terms.
      for (Index first = 0; first < columns_.size(); first += 8) {
        Pack numerator{}, denominator = broadcast(1);
        for (Index i = first; i < std::min(first + 8, columns_.size()); ++i) {
          const Pack factor = 1.0 + information_[i] * inverse;
          numerator = numerator * factor + evidence_[i] * denominator;
          denominator *= factor;
        }
        score += simd::log(denominator) - inverse * numerator / denominator;
      }
      const Mask is_best = lanes & (score < best_score);
      best_score = is_best ? score : best_score;
      target_ = is_best ? broadcast(at) : target_;
      target_lambda_ = is_best ? broadcast(lambda) : target_lambda_;
    }
  }

  // One step of Newton's method. Says where another is needed.
  Mask descend() {
    if (!any(is_moving_)) return is_moving_;
    Pack slope{}, curvature{};
    for (Index i = 0; i < columns_.size(); ++i) {
      const Pack reciprocal = 1.0 / (information_[i] + target_lambda_);
      const Pack kept = information_[i] * reciprocal, lost = target_lambda_ * reciprocal;
      const Pack fit = evidence_[i] * reciprocal * lost;
      slope += fit - kept;
      curvature += fit * (kept - lost) + kept * lost;
    }
    const Pack step = -slope / simd::max(curvature, magnitude(slope) + 1e-300);
    const Pack next =
        clamp(target_ + step, broadcast(std::log(lowest_lambda)), simd::max(highest_, log_lambda_));
    const Mask is_far = magnitude(next - target_) >= 1e-3;
    target_ = is_moving_ ? next : target_;
    target_lambda_ = simd::exp(target_);
    return is_moving_ &= is_far;
  }

  // Says where the effective degrees of freedom still moved.
  Mask finish(Mask lanes, Mask were_scanned) {
    const Pack target = were_scanned ? target_ : bracketed(lanes & ~were_scanned);
    log_lambda_ = lanes ? clamp(target, anchor_ - reach_, anchor_ + reach_) : log_lambda_;
    lambda_ = lanes ? simd::exp(log_lambda_) : lambda_;
    Pack freedom{};
    for (const Pack& information : information_) freedom += information / (information + lambda_);
    return lanes & (magnitude(freedom - freedom_) >= settled_);
  }

 private:
  // The start is a flexible curve. At the lowest lambda a typical bend has a prior SD of 3.
  static constexpr double first_lambda = 30, lowest_lambda = 0.1;
  // The SE of a random term's degrees of freedom grows as the root of its levels, so the tolerance
  // does too. A fixed one costs 5,000 subjects twice the rounds of 500.
  static constexpr double many_levels = 50;

  struct Side {
    Pack at{}, pull{};

    void set(Mask lanes, Pack own_at, Pack own_pull) {
      at = lanes ? own_at : at, pull = lanes ? own_pull : pull;
    }
  };

  // Where H is far from diagonal, as for a random effect with few levels, each update overshoots.
  // Once the optimum has been seen from both sides, interpolate between them instead.
  Pack bracketed(Mask lanes) {
    const Pack pull = clamp(target_ - log_lambda_, -2, 2);
    below_.set(lanes & (pull > 0.0), log_lambda_, pull);
    above_.set(lanes & (pull <= 0.0), log_lambda_, pull);
    const Pack between =
        below_.at + (above_.at - below_.at) * below_.pull / (below_.pull - above_.pull);
    return (below_.pull > 0.0) & (above_.pull < 0.0) ? between : target_;
  }

  Indices columns_;
  double log_typical_;
  Vector shape_, inverse_shape_;
  double settled_;
  Packs information_, evidence_;
  Pack log_lambda_{}, lambda_ = broadcast(1), anchor_{}, last_move_{}, reach_{}, reversals_{};
  Side below_, above_;
  Pack highest_{}, freedom_{}, target_{}, target_lambda_{};  // Of the update under way.
  Mask is_moving_{};
};

}  // namespace genecurve::gam
