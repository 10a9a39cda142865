// Log p-values for a step or a bend whose place was searched for. Each starts from a gain in
// deviance. `count` is the number of observations that the noise is in effect estimated from, so
// that exp(-gain / count) is a ratio of residual sums of squares.
#pragma once

#include <algorithm>
#include <vector>

#include "genecurve/glm/f_tail.hpp"

namespace genecurve::shape {

inline constexpr double pi = 3.14159265358979323846;

inline double log_beta(double a, double b) {
  const auto remainder = [](double x) { return glm::stirling_remainder(simd::broadcast(x))[0]; };
  return 0.91893853320467274 + (b - 0.5) * std::log(b) - b * std::log(a + b) -
         (a - 0.5) * std::log1p(b / a) + remainder(a) + remainder(b) - remainder(a + b);
}

inline double log_choose(double n, Index k) {
  double sum = 0;
  for (Index i = 0; i < k; ++i) sum += std::log((n - i) / (i + 1));
  return sum;
}

inline double log_sum(double a, double b) {
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

// Sidak's correction for the best of several tries.
inline double log_any_of(double log_p, double tries) {
  if (log_p < -30) return log_p + std::log(tries);
  if (log_p >= 0) return 0;
  return std::log(-std::expm1(tries * std::log1p(-std::exp(log_p))));
}

// The F test for `added` parameters at a known place, with `left` degrees of freedom.
class FixedTail {
 public:
  FixedTail(double count, double added, double left)
      : count_(count), a_(left / 2), b_(added / 2), log_beta_(log_beta(a_, b_)) {}

  double operator()(double gain) const {
    if (std::isnan(gain) || !(a_ > 0)) return NAN;
    if (gain <= 0) return 0;
    const double log_x = -gain / count_, x = std::exp(log_x), y = -std::expm1(log_x);
    const auto tail = [&](double a, double b, double own, double other) {
      const simd::Pack fraction = glm::beta_fraction(simd::broadcast(a), simd::broadcast(b),
                                                     simd::broadcast(own), simd::broadcast(other));
      return a_ * log_x + b_ * std::log(y) - log_beta_ - std::log(fraction[0]);
    };
    // The fraction is quick on the far side of the mean. On the near side, take the other tail.
    if (y * (a_ + b_ + 2) > b_ + 1) return tail(a_, b_, x, y);
    return std::log1p(-std::exp(tail(b_, a_, y, x)));
  }

 private:
  double count_, a_, b_, log_beta_;
};

// For the best of all hinges, whose path has some length: Hotelling's (1939) tube.
class BendTail {
 public:
  BendTail(double count, double left) : ends_(count, 1, left), rate_((left - 1) / 2 / count) {}

  double operator()(double gain, double length) const {
    const double log_p = log_sum(ends_(gain), std::log(length / pi) - rate_ * gain);
    return log_p > 0 ? 0 : log_p;
  }

 private:
  FixedTail ends_;
  double rate_;
};

// The deviance that the best single change gains, and that the best staircase does.
struct Gains {
  double single = 0, several = 0;
  Index n_steps = 0;
};

// For any change.
class StepTail {
 public:
  // `gaps` are minus the log correlations of the steps at neighbouring places.
  StepTail(double count, const Vector& gaps, Index per_segment)
      : count_(count),
        added_(per_segment),
        left_(count - 2 * added_),
        n_places_(gaps.size() + 1),
        log_beta_(log_beta(left_ / 2, added_ / 2)),
        first_(count, added_, left_) {
    bin(added_ * gaps);
  }

  double operator()(const Gains& gains) { return log_any_of(uncorrected(gains), 1 / single_share); }

 private:
  double uncorrected(const Gains& gains) {
    const double single = single_tail(gains.single), k = gains.n_steps;
    if (k < 2) return single;
    // Boole's inequality over every staircase of k steps holds however this one was found.
    const double fixed = FixedTail(count_, k * added_, count_ - (k + 1) * added_)(gains.several);
    const double bound = fixed + log_choose(n_places_, gains.n_steps) +
                         std::log(k * (k - 1) * single_share / (1 - single_share));
    return std::isnan(bound) ? bound : std::min(single, bound);
  }

  // Of the level. The rest goes to pulses and staircases.
  static constexpr double single_share = 0.9;
  // The tail is tabulated at roots of the gain that are evenly spaced, and then at even ratios.
  static constexpr Index n_even = 160, n_roots = 260;
  static constexpr double least_root = 1e-3, last_even = 8, highest_root = 3e4;
  static constexpr double spacing = (last_even - least_root) / n_even;

  struct Bin {
    double number = 0, sum = 0;
  };

  // Many gaps are taken together with those of about their size.
  void bin(const Vector& gaps) {
    constexpr Index most = 64;
    bins_.resize(std::min(gaps.size(), most));
    const Vector logs = gaps.array().log();
    const double lowest = gaps.size() > most ? logs.minCoeff() : 0;
    const double scale = gaps.size() > most ? most / (logs.maxCoeff() - lowest + 1e-9) : 0;
    for (Index i = 0; i < gaps.size(); ++i) {
      const double position = gaps.size() > most ? (logs[i] - lowest) * scale : i;
      Bin& own = bins_[position > 0 ? std::min(static_cast<Index>(position), most - 1) : 0];
      own.number += 1;
      own.sum += gaps[i];
    }
  }

  double single_tail(double gain) {
    if (!(gain >= 0)) return NAN;
    const double root = std::clamp(std::sqrt(gain), least_root, highest_root);
    const double position = root < last_even ? (root - least_root) / spacing
                                             : n_even + std::log(root / last_even) / log_step();
    const Index j = std::min(static_cast<Index>(position), n_roots - 2);
    for (const Index node : {j, j + 1})
      if (std::isnan(rests_[node])) tabulate(node);
    const double share = (root - roots_[j]) / (roots_[j + 1] - roots_[j]);
    return std::min(rests_[j] + share * (rests_[j + 1] - rests_[j]) - left_ / 2 * gain / count_,
                    0.0);
  }

  static double log_step() { return std::log(highest_root / last_even) / (n_roots - n_even - 1); }

  static double root_at(Index j) {
    return j < n_even ? least_root + j * spacing : last_even * std::exp((j - n_even) * log_step());
  }

  double log_ratio_at(Index j) const { return -std::min(root_at(j) * root_at(j) / count_, 500.0); }

  // The tail is made to fall throughout. As approximated it can rise only until the rate's peak,
  // and is never below the tail at one place.
  void tabulate(Index j) {
    const double log_ratio_at_peak = left_ > 2 ? -std::log1p(added_ / (left_ - 2)) : -HUGE_VAL;
    double log_p = approximation(j);
    if (left_ <= 2 || log_p > first_(-count_ * log_ratio_at_peak))
      for (Index i = 0; i < j && log_ratio_at(i) > log_ratio_at_peak; ++i)
        log_p = std::min(log_p, approximation(i));
    roots_[j] = root_at(j);
    // What is left after the leading term changes slowly enough to interpolate.
    rests_[j] = log_p - left_ / 2 * log_ratio_at(j);
  }

  // From the rate at which the statistic first passes its level, from one place to the next, with
  // Siegmund's correction for overshoot.
  double approximation(Index j) {
    double& log_p = approximations_[j];
    if (!std::isnan(log_p)) return log_p;
    const double log_ratio = log_ratio_at(j);
    const double statistic = left_ * std::expm1(-log_ratio);
    double rate = 0;
    for (const Bin& own : bins_) {
      if (own.number == 0) continue;
      const double half = std::sqrt(statistic * own.sum / own.number / 2);
      const double within = std::erf(half / std::sqrt(2.0)) / 2;
      const double density = std::exp(-std::min(half * half / 2, 100.0)) / std::sqrt(2 * pi);
      rate += 2 * own.sum * within / (half * (half * (0.5 + within) + density));
    }
    const double log_rate = std::log(rate) - log_beta_ + (left_ / 2 - 1) * log_ratio +
                            added_ / 2 * std::log(-std::expm1(log_ratio));
    const double first = first_(-count_ * log_ratio);
    log_p = log_sum(first, log_rate);
    if (log_p >= -30)
      log_p = std::log(-std::expm1(std::log1p(-std::exp(first)) - std::exp(log_rate)));
    return log_p;
  }

  double count_, added_, left_, n_places_, log_beta_;
  FixedTail first_;
  std::vector<Bin> bins_;
  // These are NaN until a gene needs them.
  Vector roots_ = Vector::Constant(n_roots, NAN), approximations_ = roots_, rests_ = roots_;
};

}  // namespace genecurve::shape
