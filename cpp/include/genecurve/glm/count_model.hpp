// A negative binomial GLM of known dispersion, for a pack of genes.
#pragma once

#include <cmath>

#include "genecurve/glm/normal_equations.hpp"
#include "genecurve/glm/stirling.hpp"

namespace genecurve::glm {

class CountModel {
 public:
  explicit CountModel(const Samples& samples)
      : samples_(samples),
        equations_(samples),
        counts_(samples.count()),
        beta_(samples.width()),
        step_(beta_),
        links_(samples.strata.size()),
        rates_(links_),
        changes_(links_) {
    for (const Stratum& stratum : samples.strata) {
      double total = 0, largest = 0;
      for (const Index i : stratum.samples)
        total += samples.size[i], largest = std::max(largest, samples.size[i]);
      total_sizes_.push_back(total), largest_sizes_.push_back(largest);
    }
  }

  const Packs& coefficients() const { return beta_; }

  void set_coefficients(const ByGeneView& coefficients, Index first) {
    samples_.read_coefficients(coefficients, first, beta_);
    set_links();
  }

  // The prior count is that of a sample of average size.
  void load(const ByGeneView& values, Index first, double prior_count = 0) {
    const double rate = prior_count / samples_.size.mean();
    for (Index i = 0; i < samples_.count(); ++i)
      counts_[i] = read(values, i, first) + rate * samples_.size[i];
  }

  // Weighted least squares on the logs of the strata's rates.
  void start(Pack dispersion) {
    equations_.clear();
    for (std::size_t s = 0; s < rates_.size(); ++s) {
      const Stratum& stratum = samples_.strata[s];
      Pack total{};
      for (const Index i : stratum.samples) total += counts_[i];
      total = simd::max(total, simd::broadcast(0.1));
      const Pack weight = total / (1.0 + dispersion * total * (1.0 / stratum.samples.size()));
      equations_.add(stratum, weight, weight * simd::log(total / total_sizes_[s]));
    }
    equations_.factorise();
    equations_.solve(beta_);
    set_links();
  }

  // Newton's method; returns 1 where it converged. Below a mean of `floor` the log-likelihood
  // continues as a parabola, which keeps the fit of an all-zero group finite.
  Pack maximise(Pack dispersion, double floor = 0) {
    Pack active = simd::broadcast(1);
    for (int pass = 0; pass < most_passes && simd::any(active > 0); ++pass) {
      floor > 0 ? accumulate<true>(dispersion, floor) : accumulate<false>(dispersion, 0);
      equations_.factorise();
      const Pack gain = equations_.solve(step_), length = active * safe_length(dispersion);
      for (std::size_t j = 0; j < beta_.size(); ++j) beta_[j] += length * step_[j];
      for (std::size_t s = 0; s < links_.size(); ++s)
        rates_[s] = simd::exp(links_[s] += length * changes_[s]);
      active = gain < 1e-6 ? Pack{} : active;
    }
    return 1.0 - active;
  }

  Pack deviance(Pack dispersion) const {
    const Pack theta = 1.0 / dispersion;
    Pack total{};
    for (const Stratum& stratum : samples_.strata) {
      const Pack rate = rates_[stratum.position];
      for (const Index i : stratum.samples) {
        // Each log is of a ratio near 1, so large counts lose no digits.
        const Pack y = counts_[i], mean = rate * samples_.size[i], excess = y - mean;
        total += y * simd::log1p(above_minus_one(theta * excess / (mean * (y + theta)))) -
                 theta * simd::log1p(above_minus_one(excess / (mean + theta)));
      }
    }
    return simd::max(2.0 * total, Pack{});
  }

  // Zeros that are fitted exactly say nothing about the variance (Lun and Smyth 2017).
  Pack residual_df() {
    Pack informative{};
    equations_.clear();
    for (const Stratum& stratum : samples_.strata) {
      const Pack rate = rates_[stratum.position];
      Pack own{};
      for (const Index i : stratum.samples)
        own += counts_[i] + rate * samples_.size[i] > vanishing ? simd::broadcast(1) : Pack{};
      equations_.add(stratum, own);
      informative += own;
    }
    const auto count = static_cast<double>(samples_.count());
    if (!simd::any(informative < count)) return informative - static_cast<double>(beta_.size());
    return informative - equations_.factorise();
  }

  // The log-likelihood with Cox and Reid's adjustment (McCarthy, Chen and Smyth 2012), less what
  // depends on the counts alone. Means count as at least `floor`.
  Pack adjusted_loglik(double dispersion, double floor) {
    const double theta = 1 / dispersion;
    const Pack lowest = simd::broadcast(std::max(floor, vanishing));
    Pack total =
        -static_cast<double>(samples_.count()) * stirling_remainder(simd::broadcast(theta));
    simd::LogSum spreads;
    equations_.clear();
    for (const Stratum& stratum : samples_.strata) {
      const Pack link = links_[stratum.position], rate = rates_[stratum.position];
      Pack weight{};
      for (const Index i : stratum.samples) {
        const Pack y = counts_[i], mean = simd::max(rate * samples_.size[i], lowest);
        const Pack inverse = 1.0 / (mean + theta);
        total += (y + theta) * simd::log1p(above_minus_one((y - mean) * inverse)) + y * link +
                 stirling_remainder(y + theta);
        spreads.add(1.0 + dispersion * y);
        weight += mean * inverse;
      }
      equations_.add(stratum, theta * weight);
    }
    equations_.factorise();
    return total - 0.5 * (spreads.value() + equations_.log_determinant());
  }

 private:
  static constexpr int most_passes = 200;
  static constexpr double vanishing = 1e-4;

  void set_links() {
    for (const Stratum& stratum : samples_.strata) links_[stratum.position] = stratum.dot(beta_);
    for (std::size_t s = 0; s < links_.size(); ++s) rates_[s] = simd::exp(links_[s]);
  }

  template <bool floored>
  void accumulate(Pack dispersion, double floor) {
    const double log_floor = floored ? std::log(floor) : 0;
    equations_.clear();
    for (const Stratum& stratum : samples_.strata) {
      const Pack link = links_[stratum.position], rate = rates_[stratum.position];
      Pack score{}, curvature{};
      for (const Index i : stratum.samples) {
        Pack mean = rate * samples_.size[i];
        if constexpr (floored) mean = simd::max(mean, simd::broadcast(floor));
        const Pack inverse = 1.0 / (1.0 + dispersion * mean), expected = mean * inverse;
        Pack observed = expected * inverse * (1.0 + dispersion * counts_[i]);
        score += (counts_[i] - mean) * inverse;
        if constexpr (floored) {
          const Pack shortfall = simd::max(log_floor - samples_.offset[i] - link, Pack{});
          score += expected * shortfall;
          observed = shortfall > 0 ? expected : observed;
        }
        curvature += observed;
      }
      equations_.add(stratum, curvature, score);
    }
  }

  // The curvature grows at most as exp(change in the link), so a change of up to 1.5 is sure to
  // gain, with no line search. A mean below theta only loses curvature as it falls.
  Pack safe_length(Pack dispersion) {
    Pack reach = simd::broadcast(1.5);
    for (std::size_t s = 0; s < rates_.size(); ++s) {
      const Pack change = changes_[s] = samples_.strata[s].dot(step_);
      const auto high = dispersion * rates_[s] * largest_sizes_[s] > 1;
      reach = simd::max(reach, high ? simd::max(change, -change) : change);
    }
    return 1.5 / reach;
  }

  static Pack above_minus_one(Pack x) { return simd::max(x, simd::broadcast(-1 + 1e-15)); }

  const Samples& samples_;
  NormalEquations equations_;
  Packs counts_, beta_, step_;
  Packs links_, rates_, changes_;  // Per stratum, as are the next.
  std::vector<double> total_sizes_, largest_sizes_;
};

}  // namespace genecurve::glm
