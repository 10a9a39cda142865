// Penalised maximum likelihood with Laplace REML, for a pack of genes. The method is that of
// fit/solver.hpp, which spends its registers on one gene's many rows. With few rows, most of the
// work is on matrices too small for that, so each lane holds a gene instead.
//
// A lane that has stopped is evaluated again where it stands, which gives it what it had.
#pragma once

#include "genecurve/gam/objective.hpp"
#include "genecurve/gam/sample_inverse.hpp"
#include "genecurve/gam/smoothing.hpp"

namespace genecurve::gam {

struct Estimate {
  Packs beta;
  Packs precision;   // Of each coefficient's prior, which is centred on zero.
  Packs log_lambda;  // Of each smooth.
  Pack kappa{};
  Pack kappa_information{};  // From the data alone.
  Pack loglik{};             // From before kappa's last step.
  Mask converged{};

  Pack penalty_at(const Packs& coefficients) const {
    Pack total{};
    for (std::size_t j = 0; j < beta.size(); ++j)
      total += precision[j] * coefficients[j] * coefficients[j];
    return total / 2;
  }
};

template <class Objective>
class Solver {
 public:
  // `ridge` is the precision of each coefficient that no smooth penalises.
  Solver(const SampleDesign& design, const std::vector<Smooth>& smooths, const Vector& ridge)
      : likelihood(design),
        inverse(design),
        estimate{Packs(design.n_columns), {}, Packs(smooths.size())},
        searches_(smooths.begin(), smooths.end()),
        ascent_(design.n_columns),
        step_(ascent_),
        drift_(ascent_),
        trial_(ascent_),
        slopes_{ascent_, {}, ascent_} {
    for (const double own : ridge) estimate.precision.push_back(broadcast(own));
  }

  // Estimates everything in these `lanes`. Those that are `resumed` go on from their last result,
  // for data that have hardly changed, and their search is only local.
  void reml(Mask lanes, const KappaPrior& prior, Mask resumed = Mask{}) {
    if (any(lanes & ~resumed)) start(lanes & ~resumed, prior);
    passes_left_ = broadcast(most_passes);
    evaluate(estimate.beta, estimate.kappa, lanes);
    Pack last_kappa_step{};
    Mask active = lanes, converged{};
    for (Pack round = resumed ? broadcast(global_rounds) : Pack{}; any(active); round += 1.0) {
      if (!any(active = approach(active & (passes_left_ > 0.0)))) break;
      likelihood.determinant_slopes(inverse, estimate.precision, slopes_);
      const Mask settled = update_smoothing(active, round < global_rounds);
      const KappaStep kappa = kappa_step(prior);
      const Pack decrement = dot(step_, ascent_) + kappa.size * kappa.slope;
      // A gene with a handful of counts can creep along a flat ridge of the REML score for long.
      const Mask on_ridge = (round >= 8.0) & (decrement < tolerance * (round - 4.0));
      const Mask done = active & (on_ridge | (settled & (round > 0.0) & (decrement < tolerance)));
      estimate.kappa_information = active ? kappa.information : estimate.kappa_information;
      last_kappa_step = done ? kappa.size : last_kappa_step;
      converged |= done;
      active = search_line(active & ~done, kappa, decrement);
    }
    finish(lanes, converged);
    estimate.kappa += last_kappa_step;
  }

  Objective likelihood;
  SampleInverse inverse;
  Estimate estimate;
  Pack passes{};  // How many each lane has needed.

 private:
  // The last step is taken without a pass to check it. At a tenth of a standard error, it leaves
  // an error of about a hundredth.
  static constexpr double tolerance = 0.01;
  static constexpr double most_passes = 60, global_rounds = 2;
  static constexpr double longest_step = 5, longest_kappa_step = 3;

  struct KappaStep {
    Pack size{}, slope{}, information{};
    Pack other_slope{};  // The part of the slope that the likelihood itself does not give.
  };

  void evaluate(const Packs& beta, Pack kappa, Mask needed) {
    likelihood.evaluate(beta, kappa);
    const Pack used = needed ? broadcast(1) : Pack{};
    passes += used, passes_left_ -= used;
  }

  Mask invert() {
    return inverse.compute(likelihood.gram(), likelihood.weight, estimate.precision);
  }

  void start(Mask lanes, const KappaPrior& prior) {
    for (SmoothingSearch& search : searches_) search.reset(lanes), search.write(estimate.precision);
    estimate.kappa = lanes ? likelihood.approximate(prior) : estimate.kappa;
    const Mask is_solved = invert();
    inverse.solve(likelihood.gradient, step_);
    for (std::size_t j = 0; j < step_.size(); ++j)
      estimate.beta[j] = lanes ? (is_solved ? step_[j] : Pack{}) : estimate.beta[j];
  }

  // Inverts the penalised hessian too, and says where that could be done.
  [[gnu::noinline]] Mask newton_step() {
    const Mask is_solved = invert();
    for (std::size_t j = 0; j < step_.size(); ++j)
      ascent_[j] = likelihood.gradient[j] - estimate.precision[j] * estimate.beta[j];
    inverse.solve(ascent_, step_);
    return is_solved;
  }

  // Moves the coefficients alone until the quadratic model is good enough to guide the rest.
  // Returns the lanes that got there.
  Mask approach(Mask lanes) {
    for (;;) {
      lanes &= newton_step();
      const Pack decrement = dot(step_, ascent_);
      const Mask far = lanes & ~((decrement < 10.0) | (largest_magnitude(step_) < 1.0));
      if (!any(far)) return lanes;
      lanes = (lanes & ~far) | search_line(far, {}, decrement);
    }
  }

  // Moves the smoothing parameters on the current quadratic model, and says where they came to
  // rest. A lane whose matrix can no longer be inverted leaves the `lanes`.
  Mask update_smoothing(Mask& lanes, Mask is_global) {
    inverse.solve(slopes_.beta, drift_);
    for (SmoothingSearch& search : searches_) search.drop_anchor(lanes);
    Mask moving = searches_.empty() ? Mask{} : lanes;
    for (int round = 0; round < 8 && any(moving); ++round) {
      const Mask scanned = round == 0 ? moving & is_global : Mask{};
      for (std::size_t j = 0; j < step_.size(); ++j) trial_[j] = estimate.beta[j] + step_[j];
      for (SmoothingSearch& search : searches_)
        search.begin(trial_, inverse.variances, drift_, moving), search.scan(scanned);
      // Each step waits for the last, so the searches take theirs side by side.
      Mask descending = moving, moved{};
      for (int iteration = 0; iteration < 40 && any(descending); ++iteration) {
        descending = Mask{};
        for (SmoothingSearch& search : searches_) descending |= search.descend();
      }
      for (SmoothingSearch& search : searches_)
        moved |= search.finish(moving, scanned), search.write(estimate.precision);
      lanes &= newton_step();
      inverse.solve(slopes_.beta, drift_);
      moving = moved & lanes;
    }
    return ~moving;
  }

  // The likelihood is far from quadratic in kappa, and flat as kappa grows. But it is close to that
  // of a variance with a share proportional to exp(-kappa), whose maximum has a closed form.
  KappaStep kappa_step(const KappaPrior& prior) const {
    if (!Objective::has_kappa) return {};
    const Sums& sums = likelihood.sums;
    const Pack kappa = estimate.kappa, longest = broadcast(longest_kappa_step);
    const Pack laplace = -(dot(slopes_.score_kappa, drift_) + slopes_.kappa) / 2;
    const Pack other =
        laplace + dot(slopes_.score_kappa, step_) - prior.precision * (kappa - prior.mean);
    const Pack slope = sums.slope + other;
    const Pack information = sums.curvature + (1.0 - sums.share) * laplace;
    const Pack denominator = information + prior.precision + (2.0 * sums.share - 1.0) * slope;
    const Pack size = denominator > simd::max(slope, Pack{}) ? -simd::log1p(-slope / denominator)
                      : slope < 0.0                          ? -longest
                                                             : longest;
    // The prior alone bounds how far the maximum can be.
    const Pack reach = simd::min(magnitude(slope) / (prior.precision + 1e-300), longest);
    const Pack next = clamp(kappa + clamp(size, -reach, reach), likelihood.lowest_kappa,
                            likelihood.highest_kappa);
    return {next - kappa, slope, information, other};
  }

  // Plain Newton overshoots where a mean is far too high, so shorten the step until it gains a
  // fifth of what it should. Returns the lanes in which one did.
  Mask search_line(Mask lanes, const KappaStep& kappa, Pack decrement) {
    if (!any(lanes)) return lanes;
    const Pack before = likelihood.sums.loglik - estimate.penalty_at(estimate.beta);
    // The kappa step anticipates the coefficients' step, which can cost a little of the gain.
    const Pack anticipated = kappa.size * dot(slopes_.score_kappa, step_);
    const Pack slack =
        (kappa.size == 0.0 ? Pack{} : magnitude(anticipated)) + 1e-12 * magnitude(before) + 1e-3;
    Pack length = longest_step / simd::max(largest_magnitude(step_), broadcast(longest_step));
    Mask gained{};
    while (any(lanes &= passes_left_ > 0.0)) {
      for (std::size_t j = 0; j < step_.size(); ++j)
        trial_[j] = lanes ? estimate.beta[j] + length * step_[j] : estimate.beta[j];
      const Pack trial_kappa = lanes ? estimate.kappa + length * kappa.size : estimate.kappa;
      evaluate(trial_, trial_kappa, lanes);
      const Pack gain = likelihood.sums.loglik - estimate.penalty_at(trial_) - before +
                        length * kappa.size * kappa.other_slope;
      const Mask is_enough = lanes & (gain > length * (decrement / 10 - slack));
      copy_where(is_enough, trial_, estimate.beta);
      estimate.kappa = is_enough ? trial_kappa : estimate.kappa;
      gained |= is_enough, lanes &= ~is_enough;
      length *= clamp(length * decrement / (2 * (length * decrement - gain)), 0.2, 0.5);
    }
    return gained;
  }

  // Takes the last step where it converged.
  void finish(Mask lanes, Mask converged) {
    if (any(lanes & ~converged)) evaluate(estimate.beta, estimate.kappa, Mask{});
    // The hessian times the step is the ascent, less the precision times the step.
    const Pack gain =
        dot(step_, likelihood.gradient) - dot(step_, ascent_) / 2 + estimate.penalty_at(step_);
    for (std::size_t j = 0; j < step_.size(); ++j)
      estimate.beta[j] += converged ? step_[j] : Pack{};
    const Pack loglik = likelihood.sums.loglik + (converged ? gain : Pack{});
    estimate.loglik = lanes ? loglik : estimate.loglik;
    estimate.converged = converged | (estimate.converged & ~lanes);
    for (std::size_t j = 0; j < searches_.size(); ++j)
      estimate.log_lambda[j] = searches_[j].log_lambda();
  }

  std::vector<SmoothingSearch> searches_;
  // The penalised gradient at the last evaluation, and the step from there.
  Packs ascent_, step_, drift_, trial_;
  DeterminantSlopes slopes_;
  Pack passes_left_{};
};

}  // namespace genecurve::gam
