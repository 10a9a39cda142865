// The fit that an additive model's tests use: nothing in it is tuned to the gene.
#pragma once

#include "genecurve/gam/whitening.hpp"
#include "genecurve/gam/working_model.hpp"

namespace genecurve {

class UnpenalisedFit {
 public:
  // `prior` is each coefficient's precision, which is weak or zero.
  UnpenalisedFit(const SampleDesign& design, const Vector& prior, const Vector& gaps)
      : beta(design.n_columns()),
        inverse(design),
        design_(design),
        prior_(prior),
        whitening_(design, gaps) {}

  // Counts are first fitted as if independent, by Fisher scoring. One step of generalised least
  // squares from there is as efficient as iterating it, and cannot diverge.
  bool fit(WorkingModel& working, const Serial& serial) {
    if (working.counts && !score(working)) return false;
    return (working.counts && serial.rho == 0) || least_squares(working, serial);
  }

  Vector beta;
  SampleInverse inverse;  // The covariance for a scale of 1.
  double residual_squares = 0;

 private:
  static constexpr int most_iterations = 200;

  bool score(WorkingModel& working) {
    working.saturate();
    if (!least_squares(working, {})) return false;
    last_ = beta;
    for (int iteration = 0; iteration < most_iterations; ++iteration) {
      working.linearise(design_, last_);
      if (!least_squares(working, {})) return false;
      step_ = beta - last_;
      // The trend's theta overstates the information of a gene that is far noisier than the trend.
      const double scale = std::max(residual_squares / design_.n_samples(), 1.0);
      const double size = step_.dot(whitening_.gram * step_) + prior_.dot(step_.cwiseAbs2());
      if (size < 0.01 * scale) return true;
      // Scoring can overshoot for skewed counts, and then cycle unless it is damped.
      last_ += step_ / (working.reach(design_, step_) * (1 + iteration / 8));
    }
    return false;
  }

  bool least_squares(const WorkingModel& working, const Serial& serial) {
    whitening_.compute(working.z, working.counting, working.other, serial);
    if (!inverse.compute(whitening_.gram, prior_)) return false;
    inverse.solve(whitening_.projection, beta);
    residual_squares =
        whitening_.left_by(beta.dot(whitening_.projection + prior_.cwiseProduct(beta)));
    return beta.allFinite();
  }

  const SampleDesign& design_;
  const Vector& prior_;
  Whitening whitening_;
  Vector last_, step_;
};

}  // namespace genecurve
