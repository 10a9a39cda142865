// Marginal likelihoods of curves, as log Bayes factors against a constant. Values are whitened, are
// free of their level and covariates, which leaves `df` dimensions, and have length 1. The noise
// has Jeffreys' prior. Every curve has the same prior on its strength, so none wins by its size.
#pragma once

#include <array>

#include "genecurve/judge/tiles.hpp"

namespace genecurve::judge {

// A curve's expected sum of squares, in noise variances. The last few are for all but exact values.
inline constexpr Index n_strengths = 15;
inline constexpr std::array<double, n_strengths> strengths{0x1p2,  0x1p4,  0x1p6,  0x1p8,  0x1p10,
                                                           0x1p12, 0x1p14, 0x1p16, 0x1p18, 0x1p20,
                                                           0x1p22, 0x1p24, 1e9,    1e11,   1e13};

// A fit that leaves less than this share of the values' sum of squares is exact but for rounding.
template <class Lanes>
Lanes floored(const Lanes& share) {
  return simd::max(Lanes{} + 1e-13, share);
}

// The share that a curve leaves, from its product with the values at length 1.
template <class Lanes>
Lanes left_by(const Lanes& product) {
  return floored(1.0 - product * product);
}

// Good to 3e-12, and quicker than the processor's own root.
inline Pack inverse_root(Pack x) {
  // Halving the exponent is right to 3.5%, and each of Halley's steps triples the digits.
  Pack root = (Pack)(0x5fe6eb50c7b537a9 - ((simd::Bits)x >> 1));
  for (int step = 0; step < 2; ++step) {
    const Pack error = 1.0 - x * root * root;
    root += root * error * (0.5 + 0.375 * error);
  }
  return root;
}

// Each likelihood here is a "misfit" to the power -df / 2: the share that the curve leaves, with
// its prior folded in. So they can be added up by multiplying, with no log or exp for each.
class Likelihoods {
 public:
  // Those below exp(-depth) of the highest count as zero.
  explicit Likelihoods(Index df, double depth = 23) : df_(df), reach_(std::exp(2 * depth / df)) {}

  double df() const { return static_cast<double>(df_); }

  // What multiplies a misfit, for it to have this log prior.
  template <class Lanes>
  Lanes factor(const Lanes& log_prior) const {
    return simd::exp(log_prior * (-2 / df()));
  }

  Wide log_of(const Wide& misfit) const { return simd::log(misfit) * (-df() / 2); }

  // The highest misfit that counts beside the least.
  Wide limit(const Wide& least) const { return least * reach_; }

  // As a share of the likelihood of the least misfit.
  [[gnu::always_inline]] Wide relative(const Wide& misfit, const Wide& least,
                                       const Wide& limit) const {
    const Wide ratio = simd::min(misfit, limit) / least;
    // A negative power is one division, at the end.
    Wide power = ratio;
    const Index whole = (df_ + 1) / 2;
    for (int bit = 62 - __builtin_clzll(whole); bit >= 0; --bit) {
      power = power * power;
      if (whole >> bit & 1) power = power * ratio;
    }
    if (df_ % 2) power = power * simd::each(inverse_root, ratio);
    const auto inverse = [](Pack own, Pack misfit, Pack limit) {
      return misfit < limit ? 1.0 / own : Pack{};
    };
    return simd::each(inverse, power, misfit, limit);
  }

  static Wide least_of(const Wide* misfits, Index count) {
    Wide least = misfits[0];
    for (Index j = 1; j < count; ++j) least = simd::min(least, misfits[j]);
    return least;
  }

  // The log of their mean, over the likelihood of the least misfit.
  Wide log_mean_share(const Wide* misfits, Index count, const Wide& least) const {
    const Wide highest = limit(least);
    Wide total{};
    for (Index j = 0; j < count; ++j)
      if (simd::any_below(misfits[j], highest)) total += relative(misfits[j], least, highest);
    return simd::log(total / static_cast<double>(count));
  }

 private:
  Index df_;
  double reach_;
};

// Some fixed columns, under Zellner's g prior.
class Columns {
 public:
  Columns(const Likelihoods& likelihoods, const Wide& count) : likelihoods_(likelihoods) {
    const Wide columns = simd::max(count, 1.0), each = 1.0 / columns;
    for (Index j = 0; j < n_strengths; ++j) {
      g_[j] = strengths[j] * each;
      factors_[j] = likelihoods.factor(0.5 * (likelihoods.df() - columns) * simd::log1p(g_[j]));
    }
  }

  // Of fits that leave this share, over all strengths.
  Wide evidence(const Wide& left) const {
    Wide misfits[n_strengths];
    for (Index j = 0; j < n_strengths; ++j)
      misfits[j] = factors_[j] * (1.0 + g_[j] * floored(left));
    const Wide least = Likelihoods::least_of(misfits, n_strengths);
    return likelihoods_.log_of(least) + likelihoods_.log_mean_share(misfits, n_strengths, least);
  }

  // The mean evidence of fits that leave these shares. The best of them sets the strength.
  Wide over_places(const Wide* left, Index count) const {
    const Wide least = Likelihoods::least_of(left, count);
    return evidence(least) + likelihoods_.log_mean_share(left, count, least);
  }

 private:
  Likelihoods likelihoods_;
  Wide g_[n_strengths], factors_[n_strengths];
};

// A curve that was fitted to each gene, on the working scale, where the noise is about equal.
struct Candidate {
  enum Term { n_columns, log_prior };

  Rows curves;
  Rows terms;  // The prior is of its number of changes, and of places that fit as well as its own.
};

}  // namespace genecurve::judge
