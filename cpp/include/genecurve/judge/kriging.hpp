// A smooth curve at the knots, given noisy values there. Its level has a flat prior.
#pragma once

#include "genecurve/judge/rivals.hpp"

namespace genecurve::judge {

// Solves (covariance + noise) x = b for a gene in each lane, as L D L'.
class KrigingSystem {
 public:
  explicit KrigingSystem(Index size)
      : size_(size),
        lower_(start(size)),
        reciprocals_(size),
        work_(size),
        to_level_(size),
        to_values_(size) {}

  // The prior covariance is `scale` times a lower triangle, row by row.
  void factor(const Wide* covariance, const Wide& scale, const Wide* noise) {
    for (Index i = 0; i < size_; ++i) {
      Wide* own = lower(i);
      Wide pivot = scale * covariance[start(i) + i] + noise[i];
      for (Index j = 0; j < i; ++j) {
        work_[j] = scale * covariance[start(i) + j] - dot(lower(j), work_.data(), j);
        own[j] = work_[j] * reciprocals_[j];
        pivot -= own[j] * work_[j];
      }
      // Only rounding, under a very strong curve, can take a pivot below the noise.
      reciprocals_[i] = 1.0 / simd::max(noise[i], pivot);
    }
    std::fill(to_level_.begin(), to_level_.end(), simd::widened(1));
    precision_ = solve(to_level_);
  }

  // Replaces the values by the curve.
  void smooth(Wide* values, const Wide* noise) {
    for (Index i = 0; i < size_; ++i) to_values_[i] = values[i] - values[0];
    const Wide level = solve(to_values_) / precision_;
    for (Index i = 0; i < size_; ++i)
      values[i] -= noise[i] * (to_values_[i] - level * to_level_[i]);
  }

  // Of the curve at knot j, whose noise this is.
  Wide variance(Index j, const Wide& noise) {
    Wide inverse = reciprocals_[j] - to_level_[j] * (to_level_[j] / precision_);
    work_[j] = simd::widened(1);
    for (Index i = j + 1; i < size_; ++i) {
      work_[i] = 0.0 - dot(lower(i) + j, &work_[j], i - j);
      inverse += work_[i] * work_[i] * reciprocals_[i];
    }
    return noise * (1.0 - noise * inverse);
  }

 private:
  static Index start(Index i) { return i * (i + 1) / 2; }
  Wide* lower(Index i) { return &lower_[start(i)]; }

  static Wide dot(const Wide* a, const Wide* b, Index count) {
    Wide total{};
    for (Index k = 0; k < count; ++k) total += a[k] * b[k];
    return total;
  }

  // In place. Returns the sum of the solution.
  Wide solve(Wides& b) {
    for (Index i = 0; i < size_; ++i) b[i] -= dot(lower(i), b.data(), i);
    for (Index i = 0; i < size_; ++i) b[i] = b[i] * reciprocals_[i];
    Wide total{};
    for (Index i = size_ - 1; i >= 0; --i) {
      const Wide own = b[i];
      for (Index j = 0; j < i; ++j) b[j] -= lower(i)[j] * own;
      total += own;
    }
    return total;
  }

  Index size_;
  Wides lower_, reciprocals_, work_, to_level_, to_values_;
  Wide precision_{};  // Of the level.
};

// Each gene's link at the knots, and its SE.
class SmoothCurves {
 public:
  explicit SmoothCurves(const Rivals& rivals)
      : link(rivals.knots.size()),
        se(link.size()),
        rivals_(rivals),
        samples_(rivals.whitener.observations.samples),
        size_(link.size()),
        system_(size_),
        covariance_(rivals.knots.kernels.cols()),
        weights_(rivals.processes.size()),
        rates_(size_),
        noise_(size_),
        response_(size_),
        sizes_(size_) {
    const Vector& weight = samples_.weight;
    rivals.knots.add_up([&](int i) { return weight[i]; }, sizes_.data());
    exposures_ = squares_ = sizes_;
    if (!samples_.counts()) return;
    const Vector depth = samples_.offset.array().exp();
    rivals.knots.add_up([&](int i) { return weight[i] * depth[i]; }, exposures_.data());
    rivals.knots.add_up([&](int i) { return weight[i] * depth[i] * depth[i]; }, squares_.data());
  }

  // `values` is genes by observations, and the weights are those that `weigh` gave. The dispersion
  // is the variance of a value's link that is not counting noise.
  void fit(const Tile<Wide>& tile, const Rows& values, const Wide* kernel_weights,
           const Wide& dispersion, const Wide& inflation) {
    for (std::size_t p = 0; p < weights_.size(); ++p)
      weights_[p] = kernel_weights[p] * rivals_.kernel_scales[p];
    simd::multiply(weights_.data(), rivals_.knots.kernels, covariance_.data());
    rivals_.knots.add_up([&](int i) { return tile.column(values, i) * samples_.weight[i]; },
                         rates_.data());
    for (Index j = 0; j < size_; ++j) rates_[j] = rates_[j] / exposures_[j];
    if (samples_.counts()) {
      fit_counts(dispersion, inflation);
    } else {
      for (Index j = 0; j < size_; ++j) noise_[j] = simd::max(dispersion, 1e-150) / sizes_[j];
      smooth(link = rates_, inflation);
    }
    for (Index j = 0; j < size_; ++j)
      se[j] = simd::each(simd::sqrt, simd::max(system_.variance(j, noise_[j]), 0.0));
  }

  Wides link, se;

 private:
  // By Fisher's scoring.
  void fit_counts(const Wide& dispersion, const Wide& inflation) {
    for (Index j = 0; j < size_; ++j) link[j] = simd::log(rates_[j] + 0.5 / exposures_[j]);
    for (int round = 0; round < 6; ++round) {
      for (Index j = 0; j < size_; ++j) {
        // A mean far below one read has no weight, and would fall without end.
        link[j] = simd::max(link[j], std::log(0.01 / exposures_[j]));
        const Wide reads = simd::exp(link[j] + std::log(exposures_[j]));
        noise_[j] = 1.0 / reads + dispersion * (squares_[j] / exposures_[j] / exposures_[j]);
        response_[j] = link[j] + rates_[j] * exposures_[j] / reads - 1.0;
      }
      smooth(response_, inflation);
      for (Index j = 0; j < size_; ++j)
        link[j] += simd::min(simd::max(response_[j] - link[j], -2.0), 2.0);
    }
  }

  void smooth(Wides& values, const Wide& inflation) {
    Wide information{};
    for (Wide& own : noise_) {
      information += 1.0 / own;
      own = own * inflation;
    }
    // The kernels are in units of the noise of one observation.
    system_.factor(covariance_.data(), sizes_.sum() / information, noise_.data());
    system_.smooth(values.data(), noise_.data());
  }

  const Rivals& rivals_;
  const shape::Samples& samples_;
  Index size_;
  KrigingSystem system_;
  Wides covariance_, weights_, rates_, noise_, response_;
  Vector sizes_, exposures_, squares_;  // Each knot's sum of weights, times depth to 0, 1 and 2.
};

}  // namespace genecurve::judge
