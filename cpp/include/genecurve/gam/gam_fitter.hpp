// One gene of a general additive model with few rows, and perhaps serial correlation.
#pragma once

#include <utility>

#include "genecurve/fit/outcome.hpp"
#include "genecurve/gam/line_minimum.hpp"
#include "genecurve/gam/quadratic.hpp"
#include "genecurve/gam/sample_likelihood.hpp"
#include "genecurve/gam/working_model.hpp"

namespace genecurve {

struct Gam {
  SampleDesign design;  // Its first column is the constant 1.
  Vector offset;
  std::vector<Smooth> smooths;
  Vector ridge;
  Vector gaps;  // See Whitening.
  bool gcv = false;
};

struct GamSettings {
  Serial serial;
  bool own_rho = false;
};

// See SampleInverse.
struct SamplePosterior {
  void set(const Vector& beta, const SampleInverse& inverse) {
    mean = beta, corner = inverse.corner, slopes = inverse.slopes;
  }

  Vector mean;
  Matrix corner, slopes;
};

struct GamFit : Outcome {
  Vector log_lambda, edf;
  double scale = 1;  // The variance of the working model, where the family does not fix it.
  double rho = 0;
  SamplePosterior smoothed;
};

template <class Family>
class GamFitter {
 public:
  GamFitter(const Gam& model, const GamSettings& settings)
      : model_(model),
        settings_(settings),
        exact_(model.design, model.smooths),
        linear_(model.design, model.smooths),
        working_(model.offset.size(), Family::counts),
        whitening_(model.design, model.gaps),
        penalty_{model.ridge, Vector::Zero(model.ridge.size())} {
    exact_.likelihood.set_offset(model.offset);
  }

  // The result is valid until the next call.
  template <class Values>
  const GamFit& fit(const Values& values, KappaPrior prior) {
    auto& likelihood = exact_.likelihood;
    likelihood.load(values, prior);
    likelihood.passes = linear_.likelihood.passes = 0;
    static_cast<Outcome&>(fit_) = {};
    screen(likelihood.response, 1, fit_);
    if (fit_.status != Status::ok) return fit_;
    serial_ = settings_.serial, fit_.scale = 1;
    working_.load(likelihood.response, likelihood.scale);

    bool ok = true;
    if constexpr (Family::counts) ok = fit_counts(prior);
    if (!Family::counts || serial_.rho != 0 || settings_.own_rho || model_.gcv)
      ok = ok && fit_working_model();
    ok = ok && summarise();
    if constexpr (Family::counts)
      if (!ok && (serial_.rho != 0 || settings_.own_rho)) {
        // A gene that is mostly off leaves the working model no residuals, and so no scale.
        serial_ = {}, fit_.scale = 1, penalty_.precision = model_.ridge;
        ok = fit_counts(prior) && summarise();
      }
    if (ok) restore_units();
    fit_.status = ok ? Status::ok : Status::not_converged;
    fit_.passes = likelihood.passes + linear_.likelihood.passes;
    return fit_;
  }

 private:
  double other_variance(double kappa) const {
    return !Family::counts ? 1 : Family::has_kappa ? std::exp(-kappa) : 0;
  }

  bool fit_counts(KappaPrior prior) {
    fit_.estimate = exact_.reml(penalty_, prior);
    fit_.log_lambda = exact_.log_lambdas();
    working_.other = other_variance(fit_.estimate.kappa);
    whiten();
    return fit_.estimate.converged;
  }

  void whiten() {
    working_.linearise(model_.design, fit_.estimate.beta);
    whitening_.compute(working_.z, working_.counting, working_.other, serial_);
  }

  // Gaussian values need one fit. Correlated counts repeat it (penalised quasi-likelihood).
  bool fit_working_model() {
    Vector& beta = fit_.estimate.beta;
    Estimate next;
    for (int iteration = 0; iteration < 16; ++iteration) {
      const bool new_rho = settings_.own_rho && iteration < 3;
      if (new_rho) serial_.rho = best_rho();
      next = smooth(next.converged && !new_rho && !model_.gcv ? &next : nullptr);
      fit_.scale = std::exp(-next.kappa);
      if (!Family::counts) {
        fit_.estimate = next;
        return next.converged;
      }
      step_ = next.beta - beta;
      beta += step_ / working_.reach(model_.design, step_);
      if (step_.dot(linear_.likelihood.hessian * step_) < 0.01) break;
    }
    return beta.allFinite();
  }

  // From the `last` result, if there is one.
  Estimate smooth(const Estimate* last = nullptr) {
    whiten();
    linear_.likelihood.load(whitening_);
    Estimate estimate = last ? linear_.resume(*last, penalty_, {}) : linear_.reml(penalty_, {});
    fit_.log_lambda = linear_.log_lambdas();
    if (model_.gcv) minimise_gcv(estimate, fit_.log_lambda);
    return estimate;
  }

  // n RSS / (n - edf)^2, one smoothing parameter at a time.
  void minimise_gcv(Estimate& estimate, Vector& log_lambda) {
    const SampleDesign& design = model_.design;
    const SampleGram& gram = whitening_.gram;
    Vector precision = penalty_.precision * std::exp(-estimate.kappa);
    double variance = 0;
    const auto score = [&](Index j, double at) {
      precision(model_.smooths[j].columns) = std::exp(at) * model_.smooths[j].shape;
      if (!linear_.inverse.compute(gram, precision)) return HUGE_VAL;
      linear_.inverse.solve(whitening_.projection, estimate.beta);
      const double df =
          whitening_.n_observed - design.trace(linear_.inverse.entries().compact, gram.entries);
      variance = linear_.likelihood.residual_squares(estimate.beta) / df;
      return df > 0.5 ? variance / df : HUGE_VAL;
    };
    if (log_lambda.size() == 0) return;
    for (int sweep = 0; sweep < (log_lambda.size() > 1 ? 3 : 1); ++sweep)
      for (Index j = 0; j < log_lambda.size(); ++j) {
        const auto& [columns, shape] = model_.smooths[j];
        const double typical = gram.diagonal()(columns).mean();
        log_lambda[j] = line_minimum([&](double at) { return score(j, at); },
                                     std::log(1e-4 * typical / shape.maxCoeff()),
                                     std::log(1e5 * typical / shape.minCoeff()), 24, 0.01);
        score(j, log_lambda[j]);
      }
    estimate.kappa = -std::log(variance);
    log_lambda.array() += estimate.kappa;
    penalty_.precision = precision / variance;
    linear_.likelihood.evaluate(estimate.beta, estimate.kappa);
    estimate.loglik = linear_.likelihood.sums.loglik;
  }

  // The rho of this gene alone, by REML.
  double best_rho() {
    const auto score = [&](double at) {
      serial_.rho = std::tanh(at);
      const Estimate estimate = smooth();
      if (!invert(std::exp(-estimate.kappa))) return HUGE_VAL;
      return 2 * (penalty_.at(estimate.beta) - estimate.loglik) + whitening_.log_determinant() +
             linear_.inverse.log_determinant() - simd::sum_of_logs(penalty_.precision);
    };
    return std::tanh(line_minimum(score, -1.6, 2.4, 8, 0.01));
  }

  // The posterior precision, for a working model of this variance.
  bool invert(double scale) {
    linear_.likelihood.hessian.entries = whitening_.gram.entries * (1 / scale);
    return linear_.inverse.compute(linear_.likelihood.hessian, penalty_.precision);
  }

  bool summarise() {
    if (!invert(fit_.scale)) return false;
    fit_.smoothed.set(fit_.estimate.beta, linear_.inverse);
    fit_.edf = 1 - linear_.inverse.variances().array() * penalty_.precision.array();
    fit_.rho = serial_.rho;
    if (!Family::counts && serial_.rho != 0)
      fit_.estimate.loglik -= whitening_.log_determinant() / 2;
    return true;
  }

  void restore_units() {
    const Scale& scale = exact_.likelihood.scale;
    SamplePosterior& smoothed = fit_.smoothed;
    smoothed.mean *= scale.unit;
    smoothed.mean[0] += scale.level;
    if (Family::counts) return;
    const double square = scale.unit * scale.unit;
    smoothed.corner *= square;
    smoothed.slopes.bottomRows(smoothed.slopes.rows() - model_.design.top) *= square;
    fit_.scale *= square;
    fit_.estimate.kappa -= std::log(square);
    fit_.log_lambda.array() -= std::log(square);
    fit_.estimate.loglik -= whitening_.n_observed * std::log(scale.unit);
  }

  const Gam& model_;
  const GamSettings settings_;
  Solver<SampleLikelihood<Family>, SampleInverse> exact_;
  Solver<Quadratic, SampleInverse> linear_;
  WorkingModel working_;
  Whitening whitening_;
  Penalty penalty_;
  Serial serial_;
  Vector step_;
  GamFit fit_;
};

}  // namespace genecurve
