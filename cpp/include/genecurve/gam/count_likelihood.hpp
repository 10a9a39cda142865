// The log-likelihood of a pack of genes' counts on a SampleDesign: negative binomial, with
// kappa = log(theta), or else Poisson. Coefficients are measured from each gene's constant level.
#pragma once

#include "genecurve/gam/design_products.hpp"
#include "genecurve/gam/gamma_sums.hpp"
#include "genecurve/gam/objective.hpp"
#include "genecurve/gam/sample_inverse.hpp"

namespace genecurve::gam {

template <bool is_overdispersed>
class CountLikelihood {
 public:
  static constexpr bool has_kappa = is_overdispersed;

  explicit CountLikelihood(const SampleDesign& design)
      : gradient(design.n_columns),
        n_(design.n_samples),
        products_(design),
        hessian_(design),
        shares_(n_),
        scores_(n_),
        weights_(n_) {}

  // `flat` has the means at the constant level. Both must outlive the fit.
  void load(const Packs& counts, const Packs& flat) {
    counts_ = counts.data(), flat_ = flat.data();
    GammaSums factorials;
    constant_ = Pack{};
    for (Index i = 0; i < n_; ++i) {
      const Pack y = counts[i], z = factorials.add(y + 1.0);
      constant_ += y * simd::log(flat[i]) - (y + 1.0) * (simd::log(z) - 1.0);
    }
    constant_ -= factorials.value() + n_ * log_two_pi / 2;
  }

  // Least squares on the logs of the counts, each drawn toward the gene's mean by half a count or,
  // if it is sparse, by half.
  Pack approximate(const KappaPrior& prior) {
    Pack total{}, signal{}, squares{};
    for (Index i = 0; i < n_; ++i) {
      const Pack residual = counts_[i] - flat_[i];
      total += counts_[i], signal += flat_[i] * flat_[i], squares += residual * residual;
    }
    const Pack own = simd::log(signal / simd::max(squares - total, 1e-3 * signal));
    const Pack kappa =
        clamp(prior.precision > 0.0 ? prior.mean : own, std::log(0.05), std::log(50));
    const Pack share = 0.5 / simd::max(total / static_cast<double>(n_), broadcast(0.5));
    const Pack dispersion = has_kappa ? simd::exp(-kappa) : Pack{}, kept = 1.0 / (1.0 + share);
    for (Index i = 0; i < n_; ++i) {
      const Pack mean = (counts_[i] + share * flat_[i]) * kept;
      weights_[i] = mean / (1.0 + dispersion * mean);
      scores_[i] = weights_[i] * simd::log(mean / flat_[i]);
    }
    accumulate();
    return kappa;
  }

  // The hessian is the observed one.
  [[gnu::noinline]] void evaluate(const Packs& beta, Pack kappa) {
    products_.predict(beta, weights_);
    sums = {constant_ + dot(counts_, weights_.data(), n_)};
    for (Index i = 0; i < n_; ++i) weights_[i] = flat_[i] * simd::exp(weights_[i]);
    if constexpr (has_kappa)
      add_negative_binomial(simd::exp(kappa));
    else
      for (Index i = 0; i < n_; ++i)
        sums.loglik -= weights_[i], scores_[i] = counts_[i] - weights_[i];
    accumulate();
  }

  void determinant_slopes(const SampleInverse& inverse, const Packs&, DeterminantSlopes& slopes) {
    Packs& forms = scores_;
    products_.quadratic_forms(inverse.entries, forms);
    if constexpr (has_kappa) {
      // Every derivative is a polynomial in the share p = mu / (mu + theta).
      Pack through_kappa{};
      for (Index i = 0; i < n_; ++i) {
        const Pack p = shares_[i], through_link = weights_[i] * (1.0 - 2.0 * p);
        through_kappa += forms[i] * (theta_ * p * (1.0 - p) - through_link);
        forms[i] *= through_link;
        weights_[i] -= theta_ * p;
      }
      slopes.kappa = through_kappa;
      products_.project(weights_, slopes.score_kappa);
    } else {
      for (Index i = 0; i < n_; ++i) forms[i] *= weights_[i];
    }
    products_.project(forms, slopes.beta);
  }

  const SampleGram& gram() const { return hessian_; }

  Sums sums;
  Packs gradient;
  const Pack weight = broadcast(1);
  // Past a theta of a million the negative binomial is the Poisson for any real count.
  const Pack lowest_kappa = broadcast(std::log(1e-4)), highest_kappa = broadcast(std::log(1e6));

 private:
  // From the means, which are in `weights_`. Short loops overlap better than one long chain.
  void add_negative_binomial(Pack theta) {
    theta_ = theta;
    GammaSums of_counts, of_theta;
    Packs& ratios = scores_;
    for (Index i = 0; i < n_; ++i) ratios[i] = of_counts.add(counts_[i] + theta);
    Pack inverses{}, shortfalls{}, steep_shortfalls{}, shares{}, squared_shares{};
    for (Index i = 0; i < n_; ++i) {
      const Pack mean = weights_[i], inverse = 1.0 / (mean + theta), p = mean * inverse;
      const Pack shortfall = (mean - counts_[i]) * inverse;
      inverses += inverse, shortfalls += shortfall, steep_shortfalls += shortfall * inverse;
      shares += p, squared_shares += p * p;
      ratios[i] *= inverse, shares_[i] = p;
    }
    Pack logs{}, of_values{};
    for (Index i = 0; i < n_; ++i) {
      const Pack y = counts_[i], p = shares_[i], log = simd::log(ratios[i]);
      logs += log, of_values += y * (log - 1.0);
      scores_[i] = y - (y + theta) * p, weights_[i] = (y + theta) * p * (1.0 - p);
    }
    const double n = static_cast<double>(n_);
    logs -= n * simd::log(of_theta.add(theta) / theta);
    const Pack first = logs + shortfalls + (of_counts.digamma() - n * of_theta.digamma());
    const Pack second = (of_counts.trigamma() - n * of_theta.trigamma()) + (n / theta - inverses) -
                        steep_shortfalls;
    sums.loglik += of_values + theta * logs + of_counts.value() - n * of_theta.value();
    sums.slope = theta * first, sums.curvature = -theta * (first + theta * second);
    sums.share = squared_shares / shares;
  }

  void accumulate() {
    products_.cross(weights_, hessian_);
    products_.project(scores_, gradient);
  }

  Index n_;
  DesignProducts products_;
  SampleGram hessian_;
  const Pack *counts_ = nullptr, *flat_ = nullptr;
  Pack constant_{}, theta_{};
  Packs shares_, scores_, weights_;
};

}  // namespace genecurve::gam
