// A pack of genes of a general additive model with few rows, and perhaps serial correlation.
#pragma once

#include "genecurve/family/by_name.hpp"
#include "genecurve/fit/outcome.hpp"
#include "genecurve/gam/count_likelihood.hpp"
#include "genecurve/gam/line_minimum.hpp"
#include "genecurve/gam/quadratic.hpp"
#include "genecurve/gam/solver.hpp"
#include "genecurve/gam/working_model.hpp"

namespace genecurve::gam {

struct Gam {
  SampleDesign design;  // Its first column is the constant 1.
  Vector offset;
  std::vector<Smooth> smooths;
  Vector ridge;
};

struct GamSettings {
  Serial serial;
  bool own_rho = false, gcv = false;

  bool is_serial() const { return serial.rho != 0 || own_rho; }
};

// Its coefficients, precisions and kappa are of the centred and scaled response.
struct GamFit : Estimate {
  Pack status{}, passes{};
  Pack level{}, unit{};
  Pack scale{};  // The variance of the working model, where the family does not fix it.
  Pack rho{};
};

inline Pack code_of(Status status) { return broadcast(static_cast<int>(status)); }

template <class Family>
class GamFitter {
 public:
  GamFitter(const Gam& model, const GamSettings& settings)
      : model_(model),
        settings_(settings),
        exact_(model.design, model.smooths, model.ridge),
        linear_(model.design, model.smooths, model.ridge),
        working_(model.design, model.offset),
        whitening_(model.design, settings.serial, settings.is_serial()),
        fit_{linear_.estimate},
        step_(model.design.n_columns) {}

  // Of the genes from `first` on. The result, and the `posterior`, are valid until the next call.
  const GamFit& fit(const ByGeneView& values, Index first, const KappaPrior& prior) {
    for (Index i = 0; i < values.rows(); ++i) working_.values[i] = glm::read(values, i, first);
    const Pack status = screen();
    Mask ok = status == code_of(Status::ok);
    exact_.passes = linear_.passes = Pack{};
    fit_.rho = broadcast(settings_.serial.rho), fit_.scale = broadcast(1);
    if constexpr (Family::counts)
      ok = fit_counts(ok, prior);
    else
      working_.standardise();
    if (!Family::counts || settings_.is_serial() || settings_.gcv)
      ok = fit_working_model(ok);
    else
      whitening_.weigh(working_.counting, working_.other, fit_.rho);
    ok &= linear_.inverse.compute(whitening_.gram, 1.0 / fit_.scale, fit_.precision);
    if (!Family::counts && settings_.is_serial()) fit_.loglik -= whitening_.log_determinant() / 2;
    if (!Family::counts) fit_.loglik -= whitening_.n_observed * simd::log(working_.unit);
    fit_.status = ok | (status != code_of(Status::ok)) ? status : code_of(Status::not_converged);
    fit_.passes = exact_.passes + linear_.passes;
    fit_.level = working_.level, fit_.unit = working_.unit;
    return fit_;
  }

  const SampleInverse& posterior() const { return linear_.inverse; }

 private:
  Pack screen() const {
    Pack lowest = broadcast(HUGE_VAL), highest = -lowest;
    for (const Pack& value : working_.values)
      lowest = simd::min(value, lowest), highest = simd::max(value, highest);
    const Pack size = simd::max(highest, -lowest);
    return size <= 0.0                        ? code_of(Status::all_zero)
           : highest - lowest <= 1e-13 * size ? code_of(Status::constant)
                                              : code_of(Status::ok);
  }

  Mask fit_counts(Mask lanes, const KappaPrior& prior) {
    working_.centre_counts();
    exact_.likelihood.load(working_.values, working_.flat);
    exact_.reml(lanes, prior);
    static_cast<Estimate&>(fit_) = exact_.estimate;
    working_.other = Family::has_kappa ? simd::exp(-fit_.kappa) : Pack{};
    working_.linearise(centre_ = fit_.beta);
    return lanes & fit_.converged;
  }

  // Gaussian values need one fit. Correlated counts repeat it (penalised quasi-likelihood).
  Mask fit_working_model(const Mask lanes) {
    Mask moving = lanes, can_resume{};
    for (int iteration = 0;; ++iteration) {
      const bool is_new_rho = settings_.own_rho && iteration < 3;
      if (is_new_rho) fit_.rho = moving ? best_rho(moving) : fit_.rho;
      const Estimate& next = smooth(moving, fit_.rho, is_new_rho ? Mask{} : can_resume);
      can_resume = settings_.gcv ? Mask{} : next.converged;
      fit_.scale = moving ? simd::exp(-next.kappa) : fit_.scale;
      if constexpr (!Family::counts) {
        static_cast<Estimate&>(fit_) = next;
        return lanes & next.converged;
      }
      copy_where(moving, next.precision, fit_.precision);
      copy_where(moving, next.log_lambda, fit_.log_lambda);
      for (std::size_t j = 0; j < step_.size(); ++j) step_[j] = next.beta[j] - fit_.beta[j];
      const Pack share = 1.0 / working_.reach(step_);
      for (std::size_t j = 0; j < step_.size(); ++j)
        fit_.beta[j] += moving ? share * step_[j] : Pack{};
      moving &= linear_.likelihood.weight * linear_.likelihood.squares_of(step_) >= 0.01;
      if (!any(moving) || iteration == 15) break;
      copy_where(moving, fit_.beta, centre_);
      working_.linearise(centre_);
    }
    return lanes & (dot(fit_.beta, fit_.beta) < HUGE_VAL);
  }

  const Estimate& smooth(Mask lanes, Pack rho, Mask resumed = Mask{}) {
    whitening_.weigh(working_.counting, working_.other, rho);
    whitening_.load(working_.z);
    linear_.likelihood.load(whitening_);
    linear_.reml(lanes, {}, resumed);
    if (!settings_.gcv || model_.smooths.empty()) return linear_.estimate;
    minimise_gcv(lanes, by_gcv_ = linear_.estimate);
    return by_gcv_;
  }

  // n RSS / (n - edf)^2, one smoothing parameter at a time.
  void minimise_gcv(Mask lanes, Estimate& estimate) {
    Packs& precision = estimate.precision;
    for (Pack& own : precision) own *= simd::exp(-estimate.kappa);
    Pack variance{};
    const auto score = [&](const Smooth& smooth, Pack at) {
      for (Index i = 0; i < smooth.columns.size(); ++i)
        precision[smooth.columns[i]] = simd::exp(at + std::log(smooth.shape[i]));
      const Mask is_solved = linear_.inverse.compute(whitening_.gram, broadcast(1), precision);
      linear_.inverse.solve(whitening_.projection, estimate.beta);
      const Pack df = whitening_.n_observed - linear_.inverse.degrees_of_freedom(precision);
      variance = linear_.likelihood.residual_squares(estimate.beta) / df;
      return is_solved & (df > 0.5) ? variance / df : broadcast(HUGE_VAL);
    };
    const Packs diagonal = whitening_.gram.diagonal(model_.design);
    for (int sweep = 0; sweep < (model_.smooths.size() > 1 ? 3 : 1); ++sweep)
      for (std::size_t j = 0; j < model_.smooths.size(); ++j) {
        const Smooth& smooth = model_.smooths[j];
        Pack typical{};
        for (const int column : smooth.columns) typical += diagonal[column];
        typical /= static_cast<double>(smooth.columns.size());
        estimate.log_lambda[j] =
            line_minimum([&](Pack at) { return score(smooth, at); }, lanes,
                         simd::log(1e-4 * typical / smooth.shape.maxCoeff()),
                         simd::log(1e5 * typical / smooth.shape.minCoeff()), 24, 0.01);
        score(smooth, estimate.log_lambda[j]);
      }
    estimate.kappa = -simd::log(variance);
    for (Pack& own : estimate.log_lambda) own += estimate.kappa;
    for (Pack& own : precision) own /= variance;
    linear_.likelihood.evaluate(estimate.beta, estimate.kappa);
    estimate.loglik = linear_.likelihood.sums.loglik;
  }

  // The rho of each gene alone, by REML.
  Pack best_rho(Mask lanes) {
    const auto tanh = [](Pack x) { return 1.0 - 2.0 / (1.0 + simd::exp(2.0 * x)); };
    const auto score = [&](Pack at) {
      const Estimate& found = smooth(lanes, tanh(at));
      const Mask is_solved =
          linear_.inverse.compute(whitening_.gram, simd::exp(found.kappa), found.precision);
      const Pack deviance = 2.0 * (found.penalty_at(found.beta) - found.loglik) +
                            whitening_.log_determinant() + linear_.inverse.log_determinant() -
                            sum_of_logs(found.precision);
      return is_solved ? deviance : broadcast(HUGE_VAL);
    };
    return tanh(line_minimum(score, lanes, broadcast(-1.6), broadcast(2.4), 8, 0.01));
  }

  const Gam& model_;
  const GamSettings settings_;
  Solver<CountLikelihood<Family::has_kappa>> exact_;
  Solver<Quadratic> linear_;
  WorkingModel working_;
  Whitening whitening_;
  GamFit fit_;
  Estimate by_gcv_;
  Packs step_, centre_;  // `centre_` is where counts were last linearised.
};

}  // namespace genecurve::gam
