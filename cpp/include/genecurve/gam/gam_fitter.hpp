// One gene of a general additive model with few rows, and perhaps serial correlation.
#pragma once

#include <utility>

#include "genecurve/fit/outcome.hpp"
#include "genecurve/gam/line_minimum.hpp"
#include "genecurve/gam/quadratic.hpp"
#include "genecurve/gam/whitening.hpp"
#include "genecurve/gam/working_model.hpp"

namespace genecurve {

// A design with a constant curve and nothing but continuous covariates, with rows in their order.
inline Design dense_design(const Matrix& x, const Vector& offset) {
  const Index n = x.rows(), q = x.cols() - 1;
  Piece constant = Piece::Zero(1, 4);
  constant(0, 0) = 1;
  return Design({{Basis{Vector::LinSpaced(2, -1, 1), {constant}}},
                 Indices::LinSpaced(n, 0, static_cast<int>(n) - 1),
                 Indices::Zero(n),
                 Vector::Zero(n),
                 Vector::Ones(n),
                 offset,
                 Indices::Zero(n),
                 x.rightCols(q),
                 {{}},
                 Indices::Zero(1),
                 Vector::Zero(q)});
}

// The first column of each model matrix is the constant 1.
struct Gam {
  Matrix x;
  Design design;  // Of x.
  std::vector<Smooth> smooths;
  Vector ridge;
  // The model that tests use is unpenalised, but for a weak prior if the values are counts.
  Matrix test_x;
  Vector test_prior;
  Vector gaps;  // See Whitening.
  bool gcv = false;
};

struct GamSettings {
  Serial serial;
  bool own_rho = false;
};

struct GamFit : Outcome {
  Vector log_lambda, edf;
  double scale = 1;  // The variance of the working model, where the family does not fix it.
  double rho = 0;
  Posterior smoothed;
  Posterior unsmoothed;  // Its covariance is for a scale of 1.
  double test_kappa = 0, residual_squares = 0, informative_share = 1;
};

template <class Family>
class GamFitter {
 public:
  GamFitter(const Gam& model, const GamSettings& settings)
      : model_(model),
        settings_(settings),
        exact_(model.design, model.smooths),
        linear_(model.design, model.smooths),
        working_(model.x.rows(), Family::counts),
        whitening_(model.x, model.gaps),
        test_whitening_(model.test_x, model.gaps),
        penalty_{model.ridge, Vector::Zero(model.ridge.size())} {}

  GamFit fit(const Gene& gene, KappaPrior prior) {
    auto& likelihood = exact_.likelihood;
    likelihood.load(gene);
    likelihood.passes = linear_.likelihood.passes = 0;
    GamFit fit;
    screen(likelihood.response(), 1, fit);
    if (fit.status != Status::ok) return fit;
    serial_ = settings_.serial;
    working_.load(likelihood.response(), likelihood.scale);

    bool ok = true;
    if constexpr (Family::counts) ok = fit_counts(prior, fit);
    if (!Family::counts || serial_.rho != 0 || settings_.own_rho || model_.gcv)
      ok = ok && fit_working_model(fit);
    if (ok) {
      summarise(fit);
      // The test's weights come from the trend: a gene's own theta would tune them to its noise.
      fit.test_kappa = prior.precision > 0 ? prior.mean : fit.estimate.kappa;
      ok = fit_unpenalised(fit);
    }
    if (ok) restore_units(fit);
    fit.status = ok ? Status::ok : Status::not_converged;
    fit.passes = likelihood.passes + linear_.likelihood.passes;
    return fit;
  }

 private:
  static constexpr int most_iterations = 200;

  double other_variance(double kappa) const {
    return !Family::counts ? 1 : Family::has_kappa ? std::exp(-kappa) : 0;
  }

  bool fit_counts(KappaPrior prior, GamFit& fit) {
    penalty_.centre[0] = exact_.likelihood.scale.level;
    fit.estimate = exact_.reml(penalty_, prior);
    fit.estimate.beta[0] -= std::exchange(penalty_.centre[0], 0);
    fit.log_lambda = exact_.log_lambdas();
    working_.other = other_variance(fit.estimate.kappa);
    whiten_at(fit.estimate.beta);
    return fit.estimate.converged;
  }

  void whiten_at(const Vector& beta) {
    if (Family::counts) working_.linearise(model_.x * beta);
    whitening_.compute(working_.z, working_.counting, working_.other, serial_);
  }

  // Gaussian values need one fit. Correlated counts repeat it (penalised quasi-likelihood).
  bool fit_working_model(GamFit& fit) {
    Vector& beta = fit.estimate.beta;
    // The smoothing can flip between two minima for good. Either will do, so the loop just ends.
    for (int iteration = 0; iteration < 16; ++iteration) {
      if (settings_.own_rho && iteration < 3) serial_.rho = best_rho(beta);
      whiten_at(beta);
      const Estimate next = smooth(fit.log_lambda);
      fit.scale = std::exp(-next.kappa);
      if (!Family::counts) {
        fit.estimate = next;
        return next.converged;
      }
      const Vector step = next.beta - beta;
      const double size = step.dot(linear_.likelihood.hessian * step);
      beta += step / std::max(1.0, (model_.x * step).cwiseAbs().maxCoeff());
      if (size < 0.01) break;
    }
    return beta.allFinite();
  }

  Estimate smooth(Vector& log_lambda) {
    linear_.likelihood.load(whitening_.gram);
    Estimate estimate = linear_.reml(penalty_, {});
    log_lambda = linear_.log_lambdas();
    if (model_.gcv) minimise_gcv(estimate, log_lambda);
    return estimate;
  }

  // n RSS / (n - edf)^2, one smoothing parameter at a time.
  void minimise_gcv(Estimate& estimate, Vector& log_lambda) {
    Quadratic& likelihood = linear_.likelihood;
    const Index q = estimate.beta.size();
    const Matrix information = whitening_.gram.topLeftCorner(q, q);
    const Vector cross = whitening_.gram.col(q).head(q);
    Vector precision = penalty_.precision * std::exp(-estimate.kappa);
    double variance = 0;
    const auto score = [&](Index j, double at) {
      precision(model_.smooths[j].columns) = std::exp(at) * model_.smooths[j].shape;
      if (!linear_.inverse.compute(information, precision)) return HUGE_VAL;
      linear_.inverse.solve(cross, estimate.beta);
      const double df = model_.x.rows() - linear_.inverse.entries().cwiseProduct(information).sum();
      variance = likelihood.residual_squares(estimate.beta) / df;
      return df > 0.5 ? variance / df : HUGE_VAL;
    };
    if (log_lambda.size() == 0) return;
    for (int sweep = 0; sweep < (log_lambda.size() > 1 ? 3 : 1); ++sweep)
      for (Index j = 0; j < log_lambda.size(); ++j) {
        const Vector& shape = model_.smooths[j].shape;
        const double typical = information.diagonal()(model_.smooths[j].columns).mean();
        log_lambda[j] = line_minimum([&](double at) { return score(j, at); },
                                     std::log(1e-4 * typical / shape.maxCoeff()),
                                     std::log(1e5 * typical / shape.minCoeff()), 24, 0.01);
        score(j, log_lambda[j]);
      }
    estimate.kappa = -std::log(variance);
    log_lambda.array() += estimate.kappa;
    penalty_.precision = precision / variance;
    likelihood.evaluate(estimate.beta, estimate.kappa);
    estimate.loglik = likelihood.sums.loglik;
  }

  // The rho of this gene alone, by REML.
  double best_rho(const Vector& beta) {
    Vector log_lambda;
    const auto score = [&](double at) {
      serial_.rho = std::tanh(at);
      whiten_at(beta);
      const Estimate estimate = smooth(log_lambda);
      Matrix precision = whitening_.gram.topLeftCorner(model_.x.cols(), model_.x.cols()) *
                         std::exp(estimate.kappa);
      precision.diagonal() += penalty_.precision;
      return 2 * (penalty_.at(estimate.beta) - estimate.loglik) +
             whitening_.log_determinant(working_.counting, working_.other, serial_) +
             2 * precision.llt().matrixLLT().diagonal().array().log().sum() -
             penalty_.precision.array().log().sum();
    };
    return std::tanh(line_minimum(score, -1.6, 2.4, 8, 0.01));
  }

  void summarise(GamFit& fit) {
    const Index q = model_.x.cols();
    information_ = whitening_.gram.topLeftCorner(q, q) / fit.scale;
    linear_.inverse.compute(information_, penalty_.precision);
    fit.smoothed = {fit.estimate.beta, linear_.inverse.entries()};
    fit.edf = fit.smoothed.covariance.cwiseProduct(information_).colwise().sum();
    fit.rho = serial_.rho;
    if (!Family::counts && serial_.rho != 0)
      fit.estimate.loglik -= whitening_.log_determinant(working_.counting, 1, serial_) / 2;
  }

  // Counts are first fitted as if independent, by Fisher scoring. One step of generalised least
  // squares from there is as efficient as iterating it, and cannot diverge.
  bool fit_unpenalised(GamFit& fit) {
    if constexpr (Family::counts) {
      const Response& response = exact_.likelihood.response();
      working_.load(response, exact_.likelihood.scale, count_floor(response, model_.test_x.cols()));
      working_.other = other_variance(fit.test_kappa);
      if (!score_independent(fit)) return false;
      fit.informative_share = working_.informative_share();
      if (serial_.rho == 0) return true;
    }
    return least_squares(serial_, fit);
  }

  bool score_independent(GamFit& fit) {
    working_.linearise(working_.saturated());
    if (!least_squares({}, fit)) return false;
    Vector beta = fit.unsmoothed.mean;
    for (int iteration = 0; iteration < most_iterations; ++iteration) {
      working_.linearise(model_.test_x * beta);
      if (!least_squares({}, fit)) return false;
      const Vector step = fit.unsmoothed.mean - beta;
      // The trend's theta overstates the information of a gene that is far noisier than the trend.
      const double scale = std::max(fit.residual_squares / model_.test_x.rows(), 1.0);
      if (step.dot(information_.lazyProduct(step)) < 0.01 * scale) return true;
      // Scoring can overshoot for skewed counts, and then cycle unless it is damped.
      const double reach = (model_.test_x * step).cwiseAbs().maxCoeff();
      beta += step / (std::max(1.0, reach) * (1 + iteration / 8));
    }
    return false;
  }

  bool least_squares(const Serial& serial, GamFit& fit) {
    const Index q = model_.test_x.cols();
    test_whitening_.compute(working_.z, working_.counting, working_.other, serial);
    const Matrix& gram = test_whitening_.gram;
    information_ = gram.topLeftCorner(q, q);
    information_.diagonal() += model_.test_prior;
    auto& [beta, covariance] = fit.unsmoothed;
    covariance = simd::inverse(information_);
    beta = covariance.lazyProduct(gram.col(q).head(q));
    const double explained = beta.dot(gram.col(q).head(q) + model_.test_prior.cwiseProduct(beta));
    fit.residual_squares = std::max(gram(q, q) - explained, 1e-14 * gram(q, q));
    return beta.allFinite();
  }

  void restore_units(GamFit& fit) const {
    const Scale& scale = exact_.likelihood.scale;
    const double square = scale.unit * scale.unit;
    for (Posterior* posterior : {&fit.smoothed, &fit.unsmoothed}) {
      posterior->mean *= scale.unit;
      posterior->mean[0] += scale.level;
    }
    if (Family::counts) return;
    fit.smoothed.covariance *= square;
    fit.residual_squares *= square;
    fit.scale *= square;
    fit.estimate.kappa -= std::log(square);
    fit.log_lambda.array() -= std::log(square);
    fit.estimate.loglik -= model_.x.rows() * std::log(scale.unit);
  }

  const Gam& model_;
  const GamSettings settings_;
  Solver<Likelihood<Family>> exact_;
  Solver<Quadratic> linear_;
  WorkingModel working_;
  Whitening whitening_, test_whitening_;
  Penalty penalty_;
  Serial serial_;
  Matrix information_;
};

}  // namespace genecurve
