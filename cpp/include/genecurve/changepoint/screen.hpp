// Finds a series' best steps with the noise unknown, and what they gain over a constant.
#pragma once

#include "genecurve/changepoint/staircases.hpp"
#include "genecurve/shape/polynomial.hpp"

namespace genecurve::changepoint {

using shape::Contender;

struct ScreenOptions {
  bool lines = false;     // Segments are lines rather than levels.
  bool binseg = false;    // Candidates come from binary segmentation rather than PELT.
  bool thorough = false;  // Fits a polynomial even where steps gain nothing, and keeps the links.
};

// The noise is that of the best of three fits.
struct Screened : Outcome {
  Contender flat, polynomial, step;
  Steps steps;
  Vector line;  // The link of the best straight line at the first time, and its rise by the last.

  const Contender& best() const {
    return *std::min({&flat, &polynomial, &step},
                     [](auto* a, auto* b) { return a->criterion < b->criterion; });
  }
};

class Screen {
 public:
  Screen(const Timeline& line, const shape::Samples& samples, ScreenOptions options)
      : line_(line),
        samples_(samples),
        options_(options),
        regression_(samples, 1),
        staircases_(line, samples, regression_, options.lines, options.binseg) {
    regression_.set_column(1, samples.unit_time());
  }

  // If the noise has heavy tails, the gains are those of the ranks, and the steps are fitted with
  // outliers pulled in. `inflation` multiplies the charge for each step.
  Screened run(const Series& y, const KappaPrior& prior, double inflation) {
    staircases_.inflate(inflation);
    Screened found = compare(y, prior);
    if (found.status != Status::ok) return found;
    if (samples_.counts()) {
      staircases_.stabilise(y, found.estimate.kappa);
      return found;
    }
    const Contender& best = hides_outliers(found) ? found.flat : found.best();
    const bool heavy = heavy_tailed(y, found, best);
    // A polynomial can absorb an outlier that the steps gain by.
    if (!heavy && !(&best == &found.polynomial && heavy_tailed(y, found, found.step))) return found;
    const Vector ranks = shape::often_tied(y.col(0))
                             ? scores_.of(y.col(0))
                             : scores_.of(y.col(0) - staircases_.link({}, y));
    regression_.load(ranks, prior);
    const Gains gains = staircases_.fit(ranks).gains;
    trimmed_ = heavy ? shape::trimmed(y.col(0)) : Vector::Zero(1);
    if (trimmed_.maxCoeff() > trimmed_.minCoeff()) {
      found = compare(trimmed_, prior);
    } else {
      staircases_.load(y);
      staircases_.stabilise(y, 0);
    }
    found.steps.gains = gains;
    return found;
  }

  // These hold the series that was last run.
  Staircases& staircases() { return staircases_; }

 private:
  Screened compare(const Series& y, const KappaPrior& prior) {
    Screened found;
    static_cast<Outcome&>(found) = regression_.load(y.col(0), prior);
    if (found.status != Status::ok) return found;
    found.steps = staircases_.fit(y);
    const auto contender = [&](const Staircase& own) {
      return Contender{own.criterion, own.noise,
                       options_.thorough ? staircases_.link(own.changes, y) : Vector{}};
    };
    found.flat = contender(found.steps.none), found.step = contender(found.steps.best);
    regression_.fit(2);
    found.line =
        Vector{{regression_.centre + regression_.coefficients[0], regression_.coefficients[1]}};
    if (options_.thorough || found.step.criterion < found.flat.criterion) {
      if (!polynomial_) polynomial_.emplace(samples_, line_.end);
      found.polynomial = polynomial_->fit(y.col(0), prior);
    }
    found.estimate = found.best().noise;
    return found;
  }

  // A line through three values or fewer hides an outlier among them.
  bool hides_outliers(const Screened& found) const {
    bool hides = false;
    line_.for_each_segment(found.steps.best.changes, [&](int from, int to) {
      hides |= options_.lines && line_.size(from, to) < 4;
    });
    return hides;
  }

  // In the residuals of one of the fits.
  bool heavy_tailed(const Series& y, const Screened& found, const Contender& own) {
    const Changes none, &changes = &own == &found.step ? found.steps.best.changes : none;
    residuals_ = y.col(0) - (own.link.size() ? own.link : staircases_.link(changes, y));
    return !regression_.is_exact(residuals_.squaredNorm()) &&
           shape::heavy_tailed(residuals_, y.rows());
  }

  const Timeline& line_;
  const shape::Samples& samples_;
  ScreenOptions options_;
  shape::Regression regression_;
  Staircases staircases_;
  std::optional<shape::Polynomial> polynomial_;  // Made when first needed.
  shape::NormalScores scores_;
  Vector residuals_, trimmed_;
};

}  // namespace genecurve::changepoint
