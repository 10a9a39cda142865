// Penalised maximum likelihood by Newton's method, with the smoothing parameters and kappa moving
// toward their Laplace REML estimates in the same passes as the coefficients.
#pragma once

#include "genecurve/fit/arrow.hpp"
#include "genecurve/fit/likelihood.hpp"
#include "genecurve/fit/outcome.hpp"
#include "genecurve/fit/smoothing.hpp"

namespace genecurve {

// Independent normal priors on the coefficients.
struct Penalty {
  Vector precision, centre;

  double at(const Vector& beta) const { return precision.dot((beta - centre).cwiseAbs2()) / 2; }
};

struct Posterior {
  Vector mean;
  Matrix covariance;
};

// `Objective` is a Likelihood and `Inverse` an ArrowInverse, or anything with their interfaces.
template <class Objective, class Inverse = ArrowInverse>
class Solver {
 public:
  template <class Model, class... Others>
  Solver(const Model& design, const std::vector<Smooth>& smooths, Others&... others)
      : likelihood(design, others...),
        inverse(design),
        searches(smooths.begin(), smooths.end()),
        ascent(Vector::Zero(likelihood.gradient.size())),
        step(ascent),
        slopes_{ascent, 0, ascent},
        drift_(ascent),
        trial_(ascent) {}

  // Estimates everything. `penalty` holds the fixed precisions, and gains the smooths'.
  Estimate reml(Penalty& penalty, KappaPrior prior) {
    for (SmoothingSearch& search : searches) {
      search.reset(likelihood.scale.unit);
      search.write(penalty.precision);
    }
    return climb(start(penalty), penalty, prior, 0);
  }

  // The same from the last result, for data that have hardly changed. The search is only local.
  Estimate resume(Estimate estimate, Penalty& penalty, KappaPrior prior) {
    pass_limit_ = likelihood.passes + most_passes;
    estimate.converged = false;
    return climb(std::move(estimate), penalty, prior, global_rounds);
  }

  // Estimates the coefficients alone, from the point that the likelihood last evaluated, which
  // must be `estimate`. Stops when a step would gain less than tolerance / 2.
  Estimate maximise(Estimate estimate, const Penalty& penalty, double tolerance) {
    estimate.converged = false;
    pass_limit_ = likelihood.passes + most_passes;
    while (likelihood.passes < pass_limit_) {
      if (!inverse.compute(likelihood.hessian, penalty.precision)) break;
      newton_step(estimate.beta, penalty);
      const double decrement = step.dot(ascent);
      if (decrement < tolerance) return finish(std::move(estimate));
      if (!search_line(estimate, penalty, {}, decrement)) break;
    }
    return abandon(std::move(estimate));
  }

  // A start under another penalty, from the estimate just returned, which needs no pass. A long
  // step is left to the line search.
  Estimate anticipate(Estimate estimate, const Penalty& penalty) {
    const Vector last = estimate.beta - step;
    if (!inverse.compute(likelihood.hessian, penalty.precision)) return estimate;
    newton_step(last, penalty);
    if (step.cwiseAbs().maxCoeff() < likelihood.scale.unit) estimate.beta = last + step;
    return estimate;
  }

  // The point that the likelihood last evaluated: an estimate just returned, less its last step.
  Estimate evaluated(Estimate estimate) const {
    estimate.beta -= step;
    return estimate;
  }

  Vector log_lambdas() const {
    Vector result(searches.size());
    for (Index j = 0; j < result.size(); ++j) result[j] = searches[j].log_lambda;
    return result;
  }

  Objective likelihood;
  Inverse inverse;
  std::vector<SmoothingSearch> searches;
  // The penalised gradient at the last evaluation, and the step taken from there.
  Vector ascent, step;

 private:
  // The last step is taken without a pass to check it. At a tenth of a standard error, it leaves
  // an error of about a hundredth.
  static constexpr double reml_tolerance = 0.01;
  static constexpr int most_passes = 60, global_rounds = 2;
  static constexpr double longest_step = 5, longest_kappa_step = 3;

  struct KappaStep {
    double size = 0, slope = 0;
    double other_slope = 0;  // The part of the slope that the likelihood itself does not give.
  };

  Estimate start(const Penalty& penalty) {
    pass_limit_ = likelihood.passes + most_passes;
    Estimate estimate{penalty.centre, likelihood.approximate()};
    if (inverse.compute(likelihood.hessian, penalty.precision)) {
      inverse.solve(likelihood.gradient, step);
      estimate.beta += step;
    }
    return estimate;
  }

  Estimate climb(Estimate estimate, Penalty& penalty, KappaPrior prior, int round) {
    likelihood.evaluate(estimate.beta, estimate.kappa);
    for (; likelihood.passes < pass_limit_; ++round) {
      if (!approach(estimate, penalty)) break;
      likelihood.determinant_slopes(inverse.entries(), slopes_);
      const bool settled = update_smoothing(estimate.beta, penalty, round < global_rounds);
      const KappaStep kappa = kappa_step(estimate, prior);
      const double decrement = step.dot(ascent) + kappa.size * kappa.slope;
      // A gene with a handful of counts can creep along a flat ridge of the REML score for long.
      const bool on_ridge = round >= 8 && decrement < reml_tolerance * (round - 4);
      if (on_ridge || (settled && round > 0 && decrement < reml_tolerance)) {
        estimate.kappa += estimate.last_kappa_step = kappa.size;
        return finish(std::move(estimate));
      }
      if (!search_line(estimate, penalty, kappa, decrement)) break;
    }
    return abandon(std::move(estimate));
  }

  // Moves the coefficients alone until the quadratic model is good enough to guide the rest.
  bool approach(Estimate& estimate, const Penalty& penalty) {
    while (inverse.compute(likelihood.hessian, penalty.precision)) {
      newton_step(estimate.beta, penalty);
      const double decrement = step.dot(ascent);
      if (decrement < 10 || step.cwiseAbs().maxCoeff() < likelihood.scale.unit) return true;
      if (!search_line(estimate, penalty, {}, decrement)) break;
    }
    return false;
  }

  void newton_step(const Vector& beta, const Penalty& penalty) {
    ascent = likelihood.gradient - penalty.precision.cwiseProduct(beta - penalty.centre);
    inverse.solve(ascent, step);
  }

  // Moves the smoothing parameters on the current quadratic model, and says if they came to rest.
  bool update_smoothing(const Vector& beta, Penalty& penalty, bool global) {
    inverse.solve(slopes_.beta, drift_);
    for (SmoothingSearch& search : searches) search.drop_anchor();
    for (int round = 0; round < 8 && !searches.empty(); ++round) {
      trial_ = beta + step;
      bool moved = false;
      const Vector& variance = inverse.variances();
      for (SmoothingSearch& search : searches) {
        moved |= search.update(trial_, variance, drift_, global && round == 0);
        search.write(penalty.precision);
      }
      if (!inverse.compute(likelihood.hessian, penalty.precision)) return false;
      newton_step(beta, penalty);
      inverse.solve(slopes_.beta, drift_);
      if (!moved) return true;
    }
    return searches.empty();
  }

  // The likelihood is far from quadratic in kappa, and flat as kappa grows. But it is close to that
  // of a variance with a share proportional to exp(-kappa), whose maximum has a closed form.
  KappaStep kappa_step(Estimate& estimate, KappaPrior prior) const {
    if (!Objective::has_kappa) return {};
    const Sums& sums = likelihood.sums;
    const double laplace = -(slopes_.score_kappa.dot(drift_) + slopes_.kappa) / 2;
    const double other =
        laplace + slopes_.score_kappa.dot(step) - prior.precision * (estimate.kappa - prior.mean);
    const double slope = sums.slope + other, share = sums.controlled / sums.variance;
    estimate.kappa_information = sums.curvature + (1 - share) * laplace;
    const double denominator =
        estimate.kappa_information + prior.precision + (2 * share - 1) * slope;
    double size = std::copysign(longest_kappa_step, slope);
    if (denominator > std::max(slope, 0.0)) size = -std::log1p(-slope / denominator);
    // The prior alone bounds how far the maximum can be.
    const double reach = std::min(longest_kappa_step, std::abs(slope) / (prior.precision + 1e-300));
    const Scale& scale = likelihood.scale;
    size = std::clamp(estimate.kappa + std::clamp(size, -reach, reach), scale.lowest_kappa,
                      scale.highest_kappa) -
           estimate.kappa;
    return {size, slope, other};
  }

  // Plain Newton overshoots where a mean is far too high, so shorten the step until it gains a
  // fifth of what it should. A step that merely loses nothing can leap across the maximum for ever.
  bool search_line(Estimate& estimate, const Penalty& penalty, KappaStep kappa, double decrement) {
    const double before = likelihood.sums.loglik - penalty.at(estimate.beta);
    // The kappa step anticipates the coefficients' step, which can cost a little of the gain.
    const double slack =
        std::abs(kappa.size * slopes_.score_kappa.dot(step)) + 1e-12 * std::abs(before) + 1e-3;
    const double limit = longest_step * likelihood.scale.unit;
    double length = limit / std::max(limit, step.cwiseAbs().maxCoeff());
    while (likelihood.passes < pass_limit_) {
      trial_ = estimate.beta + length * step;
      likelihood.evaluate(trial_, estimate.kappa + length * kappa.size);
      const double gain = likelihood.sums.loglik - penalty.at(trial_) - before +
                          length * kappa.size * kappa.other_slope;
      if (gain > length * (decrement / 10 - slack)) {
        estimate.beta.swap(trial_);
        estimate.kappa += length * kappa.size;
        return true;
      }
      const double parabola = length * decrement / (2 * (length * decrement - gain));
      length *= parabola > 0.2 ? std::min(parabola, 0.5) : 0.2;
    }
    return false;
  }

  Estimate finish(Estimate estimate) {
    trial_ = likelihood.hessian_times(step);
    estimate.beta += step;
    estimate.loglik = likelihood.sums.loglik + step.dot(likelihood.gradient - trial_ / 2);
    estimate.converged = true;
    return estimate;
  }

  Estimate abandon(Estimate estimate) {
    likelihood.evaluate(estimate.beta, estimate.kappa);
    estimate.loglik = likelihood.sums.loglik;
    step.setZero();
    return estimate;
  }

  DeterminantSlopes slopes_;
  Vector drift_, trial_;
  int pass_limit_ = 0;
};

}  // namespace genecurve
