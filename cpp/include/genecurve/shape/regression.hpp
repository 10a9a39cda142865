// Unpenalised fits to one gene, on columns that change from fit to fit. A search tries many of
// them, and compares them by deviance: -2 log-likelihood, with the noise estimated in each.
#pragma once

#include "genecurve/family/by_name.hpp"
#include "genecurve/fit/outcome.hpp"
#include "genecurve/interrupt.hpp"
#include "genecurve/shape/projection.hpp"
#include "genecurve/simd/product.hpp"

namespace genecurve::shape {

// What the genes share, with a row per observation in time order.
struct Samples {
  FamilyName family;
  Vector time, weight, offset;
  Matrix covariates;  // Centred, without an intercept.

  bool counts() const { return family != FamilyName::gaussian; }
  Index size() const { return time.size(); }
  Vector unit_time() const { return (time.array() - time[0]) / (time[size() - 1] - time[0]); }
};

// How many observations the noise is in effect estimated from. A prior on theta is worth some.
inline double noise_count(FamilyName family, Index n, double prior_precision) {
  if (family == FamilyName::poisson) return 1e6;
  return family == FamilyName::gaussian ? n : n + 2 * prior_precision;
}

class Regression {
 public:
  // The first columns are the intercept and the covariates; there is room for `extra` more.
  Regression(const Samples& samples, Index extra)
      : n_base(1 + samples.covariates.cols()),
        working(samples.size(), n_base + extra),
        coefficients(n_base + extra),
        samples_(samples),
        n_(samples.size()),
        x_(Matrix::Zero(working.root.size(), n_base + extra)) {
    response_ = shifted_ = known = data_.weight = working.root;
    data_.weight.head(n_) = samples.weight;
    working.root = data_.weight.cwiseSqrt();
    if (samples.counts()) {
      link_ = trial_ = state_ = data_.sum = data_.offset = known;
      data_.offset.head(n_) = samples.offset;
      data_.size = data_.offset.array().exp();
    }
    x_.col(0).head(n_).setOnes();
    x_.block(0, 1, n_, n_base - 1) = samples.covariates;
  }

  // Gaussian values come with any offset already taken off.
  Outcome load(const Eigen::Ref<const Vector>& y, const KappaPrior& prior) {
    Outcome outcome;
    outcome.n_detected = static_cast<int>((y.array() != 0).count()), outcome.mean = y.mean();
    if (y.maxCoeff() == y.minCoeff())
      outcome.status = y[0] == 0 ? Status::all_zero : Status::constant;
    if (!samples_.counts()) {
      centre = outcome.mean, response_.head(n_) = y.array() - centre;
      // Below this a fit is exact but for rounding, and ties with any other that is.
      least_rss_ = 1e-13 * response_.cwiseAbs2().dot(data_.weight);
      return outcome;
    }
    data_.sum.head(n_) = y.cwiseProduct(samples_.weight);
    data_.values.clear(), data_.value_weights.clear();
    for (Index i = 0; i < n_; ++i)
      if (y[i] != 0) data_.values.push_back(y[i]), data_.value_weights.push_back(data_.weight[i]);
    scale_ = family_.load(data_), prior_ = prior, near_last_ = false;
    kappa = !has_kappa() ? poisson_kappa : prior.precision > 0 ? prior.mean : 2;
    // The data themselves, drawn toward their mean by half a count or, if sparse, by half.
    const double rate = std::exp(scale_.level), share = 0.5 / std::max(outcome.mean, 0.5);
    start_ = data_.size;
    start_.head(n_) = (y + share * rate * data_.size.head(n_)) / (1 + share);
    start_ = start_.array().log();
    return outcome;
  }

  template <class Values>
  void set_column(Index j, const Values& values) {
    x_.col(j).head(n_) = values;
    projected_ = std::min(projected_, j);
  }

  // Sets the working model to one that needs no fit.
  void start() {
    if (!samples_.counts()) return;
    start_kappa(), near_last_ = false;
    link_ = start_, evaluate(link_, kappa), linearise();
  }

  // Least squares on the first `size` columns, in the working model of the last fit.
  double project(Index size) {
    shifted_ = response_ - known;
    rss = working.fit(x_, projected_, size, shifted_.data());
    projected_ = std::max(projected_, size);
    return rss;
  }

  // The deviance on the first `size` columns.
  double fit(Index size) {
    // A search's next fit is mostly close to its last, whose working model is then the best start.
    if (!(near_last_ && step_to(size) < 1)) start(), step_to(size);
    if (!samples_.counts()) return deviance_of(rss);
    start_kappa(), link_.swap(trial_);
    const double deviance = maximise(size);
    near_last_ = true;
    return deviance;
  }

  // The last fit's link at offset 0.
  Vector fitted(Index size) const {
    Vector link(n_);
    simd::multiply(link.data(), n_, x_.leftCols(size), coefficients.data());
    return link.array() += centre, link;
  }

  // The deviance of counts whose log means, with the offsets, are given.
  double fit_noise(const Vector& link) {
    start_kappa(), near_last_ = false;
    link_.head(n_) = link;
    return maximise(0);
  }

  double deviance_of(double squares) const {
    return n_ * std::log(std::max(squares, least_rss_) / n_);
  }

  // The factor by which a long tail inflates the last fit's gain in deviance. A searched fit
  // absorbs an outlier, which then shows only in the `null` fit's tail. So does a true change, and
  // so that tail counts only as far as the gene is still dispersed.
  double inflation(double null) const {
    if (!has_kappa()) return 1;
    const double own = tail(), weight = std::clamp((std::exp(-kappa) - 0.05) / 0.07, 0.0, 1.0);
    return own + weight * std::max(null - own, 0.0);
  }

  // How far the last fit's counts have a longer tail than the negative binomial: Pearson's
  // statistic over the deviance, and at least 1.
  double tail() const {
    if (!has_kappa()) return 1;
    const double theta = std::exp(kappa);
    const auto weight = samples_.weight.array();
    const Eigen::ArrayXd y = data_.sum.head(n_).array() / weight,
                         mean = link_.head(n_).array().exp();
    const double pearson = (weight * (y - mean).square() / (mean * (1 + mean / theta))).sum();
    if (!(pearson > n_)) return 1;
    const double deviance = 2 * (weight * (y * ((y + 1e-300) / mean).log() -
                                           (y + theta) * ((y + theta) / (mean + theta)).log()))
                                    .sum();
    return std::max(pearson / std::max<double>(deviance, n_), 1.0);
  }

  bool is_exact(double squares) const { return squares <= least_rss_; }

  // The working sum of squares that is worth one unit of deviance, near a fit that leaves
  // `squares`.
  double unit(double squares) const {
    return samples_.counts() ? 1 : std::max(squares, least_rss_) / n_;
  }

  double noise_count() const { return shape::noise_count(samples_.family, n_, prior_.precision); }

  // Maximum likelihood leaves too little noise, by the share of the parameters.
  Estimate estimate(Index n_parameters) const {
    Estimate result;
    const double count = noise_count(), share = std::max(count - n_parameters, 1.0) / count;
    result.kappa = std::log(share) + (samples_.counts() ? kappa : -std::log(unit(rss)));
    result.kappa_information = information_ * share;
    return result;
  }

  const Index n_base;
  Projection working;
  Vector known;  // A part of the link that is not estimated.
  Vector coefficients;
  double centre = 0;  // What was taken off Gaussian values.
  double rss = 0, kappa = 0;

 private:
  // The negative binomial with this log theta is the Poisson to rounding.
  static constexpr double poisson_kappa = 60;

  bool has_kappa() const { return samples_.family == FamilyName::negative_binomial; }

  // The likelihood is all but flat for a large theta, which would look like convergence.
  void start_kappa() { kappa = has_kappa() ? std::min(kappa, 5.0) : kappa; }

  void set_link(Vector& link, Index size) const {
    simd::multiply(link.data(), link.size(), x_.leftCols(size), coefficients.data());
    link += data_.offset + known;
  }

  // Fits the working model. For counts it sets `trial_`, and returns the most that a link moves.
  double step_to(Index size) {
    project(size), working.coefficients(size, coefficients);
    if (!samples_.counts()) return 0;
    set_link(trial_, size);
    return (trial_ - link_).cwiseAbs().maxCoeff();
  }

  Sums evaluate(const Vector& link, double at) {
    allow_interrupt(n_);
    state_ = link;
    Sums sums = family_.set(at);
    sums += family_.evaluate(data_, {0, state_.size()}, state_.data());
    information_ = sums.curvature;
    const double gap = at - prior_.mean, precision = has_kappa() ? prior_.precision : 0;
    return sums += {-precision * gap * gap / 2, -precision * gap, precision};
  }

  // Newton's working model around `link_`, which must be what was last evaluated.
  void linearise() {
    for (Index i = 0; i < link_.size(); i += simd::lanes) {
      const Derivatives at = family_.derivatives()(
          simd::load(&data_.weight[i]), simd::load(&data_.sum[i]), simd::load(&state_[i]));
      const simd::Pack weight = at.observed + 1e-12 * simd::load(&data_.weight[i]);
      simd::store(&working.root[i], weight);
      simd::store(&response_[i], simd::load(&link_[i]) - simd::load(&data_.offset[i]) +
                                     at.score / (weight + 1e-300));
    }
    working.root = working.root.cwiseSqrt(), projected_ = 0;
  }

  // Newton's method on the coefficients and kappa together, halving any step that does not gain.
  double maximise(Index size) {
    Sums now = evaluate(link_, kappa);
    for (int iteration = 0; iteration < 60; ++iteration) {
      double longest = 0;
      if (size > 0)
        linearise(), longest = step_to(size);
      else
        trial_ = link_;
      double step = has_kappa() ? now.slope / std::max(now.curvature, std::abs(now.slope) / 2) : 0;
      step =
          std::clamp(step, scale_.lowest_kappa - kappa, std::fmax(scale_.highest_kappa - kappa, 0));
      const double gain = (trial_ - link_).cwiseProduct(working.root).squaredNorm() +
                          (has_kappa() ? step * now.slope : 0);
      // The gain that is left is predicted, and the better the more observations there are.
      if (!(gain > 1e-6 * std::max<Index>(n_, 20)) && !(step < -1)) return -2 * now.loglik - gain;
      Sums next;
      int halvings = 0;
      for (double share = std::min(1.0, 10 / longest);; share = 0.5) {
        trial_ = link_ + share * (trial_ - link_), step *= share;
        next = evaluate(trial_, kappa + step);
        if (next.loglik >= now.loglik) break;
        if (++halvings == 12) return -2 * now.loglik;
      }
      link_.swap(trial_), kappa += step, now = next;
    }
    return -2 * now.loglik;
  }

  const Samples& samples_;
  Index n_, projected_ = 0;
  Matrix x_;
  Vector link_, trial_, state_, start_, response_, shifted_;
  Response data_;
  NegativeBinomial family_;
  Scale scale_{};
  KappaPrior prior_{};
  double least_rss_ = 0, information_ = 0;
  bool near_last_ = false;  // Whether the working model is that of a fit to this gene.
};

}  // namespace genecurve::shape
