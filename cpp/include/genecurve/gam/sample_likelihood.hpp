// One gene's log-likelihood and its derivatives, for the solver: a family on a SampleDesign.
#pragma once

#include "genecurve/fit/solver.hpp"
#include "genecurve/gam/sample_inverse.hpp"

namespace genecurve {

// Coefficients are measured from the gene's constant level.
template <class Family>
class SampleLikelihood {
 public:
  static constexpr bool has_kappa = Family::has_kappa;

  explicit SampleLikelihood(const SampleDesign& design)
      : gradient(design.n_columns()),
        hessian(design),
        design_(design),
        n_(design.n_samples()),
        state_(Vector::Zero(simd::padded(n_))),
        scores_(state_),
        weights_(state_) {
    response.weight = response.sum = response.offset = response.size = state_;
  }

  void set_offset(const Vector& offset) {
    response.offset.head(n_) = offset;
    response.size = response.offset.array().exp();
  }

  // A Gaussian value may be NaN, for one that is missing.
  template <class Values>
  void load(const Values& values, KappaPrior prior) {
    response.values.clear();
    for (Index i = 0; i < n_; ++i) {
      const bool is_seen = !std::isnan(values[i]);
      response.weight[i] = is_seen, response.sum[i] = is_seen ? values[i] : 0;
      if (response.sum[i] != 0) response.values.push_back(response.sum[i]);
    }
    response.value_weights.assign(response.values.size(), 1);
    scale = family_.load(response);
    prior_ = prior;
  }

  // A start: sets gradient and hessian to those of least squares on the logs of the counts, each
  // drawn toward the gene's mean by half a count or, if it is sparse, by half. Returns a first
  // kappa.
  double approximate() {
    const double rate = std::exp(scale.level);
    const auto expected = rate * response.weight.array() * response.size.array();
    const double noise = (response.sum.array() - expected).square().sum() - response.sum.sum();
    const double own = std::log(expected.square().sum() / std::max(noise, 1e-300));
    const double kappa = std::clamp(prior_.precision > 0 ? prior_.mean : own, scale.first_kappa_low,
                                    scale.first_kappa_high);
    const double share = 0.5 / std::max(expected.sum() / response.weight.sum(), 0.5);
    const double dispersion = has_kappa ? std::exp(-kappa) : 0;
    for (Index i = 0; i < state_.size(); i += simd::lanes) {
      const simd::Pack flat = rate * simd::load(&response.size[i]);
      const simd::Pack mean = (simd::load(&response.sum[i]) + share * flat) / (1 + share);
      const simd::Pack weight = mean / (1.0 + dispersion * mean);
      simd::store(&weights_[i], weight);
      simd::store(&scores_[i], weight * simd::log(mean / flat));
    }
    accumulate();
    return kappa;
  }

  // Sets sums, gradient and the observed hessian.
  void evaluate(const Vector& beta, double kappa) {
    ++passes;
    design_.predict(beta, state_);
    state_.head(n_).array() += response.offset.head(n_).array() + scale.level;
    sums = family_.set(kappa);
    sums += family_.evaluate(response, {0, state_.size()}, state_.data());
    for (Index i = 0; i < state_.size(); i += simd::lanes) {
      const Derivatives at = derivatives(i);
      simd::store(&scores_[i], at.score), simd::store(&weights_[i], at.observed);
    }
    accumulate();
  }

  void determinant_slopes(const SampleInverse::Entries& inverse, DeterminantSlopes& slopes) {
    design_.quadratic_forms(inverse.compact, work_, weights_);
    simd::Pack through_kappa{};
    for (Index i = 0; i < state_.size(); i += simd::lanes) {
      const Derivatives at = derivatives(i);
      const simd::Pack form = simd::load(&weights_[i]);
      through_kappa += form * at.observed_kappa;
      simd::store(&weights_[i], form * at.observed_eta), simd::store(&scores_[i], at.score_kappa);
    }
    slopes.kappa = simd::sum(through_kappa);
    design_.project(design_.rows, weights_.data(), slopes.beta);
    design_.project(design_.rows, scores_.data(), slopes.score_kappa);
  }

  Vector hessian_times(const Vector& v) const { return hessian * v; }

  Response response;
  Scale scale{};
  Sums sums;
  Vector gradient;
  SampleGram hessian;
  int passes = 0;

 private:
  Derivatives derivatives(Index i) const {
    return family_.derivatives()(simd::load(&response.weight[i]), simd::load(&response.sum[i]),
                                 simd::load(&state_[i]));
  }

  void accumulate() { design_.accumulate(weights_, scores_, weighted_, hessian.entries, gradient); }

  const SampleDesign& design_;
  Index n_;
  Family family_;
  KappaPrior prior_;
  Vector state_, scores_, weights_;
  Matrix weighted_, work_;
};

}  // namespace genecurve
