// Decides whether a series has changes at all.
//
// A search answers only "which staircase fits best". Here that staircase must also beat a constant,
// a line and a smooth curve.
#pragma once

#include "genecurve/changepoint/staircases.hpp"
#include "genecurve/shape/smooth_curves.hpp"

namespace genecurve::changepoint {

using shape::Contender;

struct ScreenOptions {
  bool lines = false;       // Segments are lines rather than levels.
  bool binseg = false;      // Candidates come from binary segmentation rather than PELT.
  bool thorough = false;    // Fits every shape, and keeps their links.
  bool with_bends = false;  // A bend is a rival too, so no smooth curve may be cheaper than one.
};

struct Verdict : Outcome {
  Contender flat, linear, smooth, step;
  Steps steps;
  double smooth_margin = 0;  // By how much a smooth curve must win to overrule the steps.

  const Contender& best() const {
    return *std::min({&flat, &linear, &smooth, &step},
                     [](auto* a, auto* b) { return a->criterion < b->criterion; });
  }

  bool claims_changes() const {
    return step.criterion <
           std::min({flat.criterion, linear.criterion, smooth.criterion + smooth_margin});
  }
};

class Screen {
 public:
  Screen(const Timeline& line, const shape::Samples& samples, ScreenOptions options)
      : line_(line),
        samples_(samples),
        options_(options),
        regression_(samples, 1),
        criterion_(regression_, samples.size()),
        staircases_(line, samples, regression_, options.lines, options.binseg) {
    regression_.set_column(1, samples.unit_time());
  }

  // If the noise has heavy tails, the gains are those of the ranks, and the shapes are fitted with
  // outliers pulled in.
  Verdict judge(const Series& y, const KappaPrior& prior) {
    Verdict verdict = compare(y, prior);
    if (verdict.status != Status::ok || samples_.counts()) return verdict;
    const Contender& best = hides_outliers(verdict) ? verdict.flat : verdict.best();
    const bool heavy = heavy_tailed(y, verdict, best);
    // A smooth curve can absorb an outlier that the steps gain by.
    if (!heavy && !(&best == &verdict.smooth && heavy_tailed(y, verdict, verdict.step)))
      return verdict;
    const Vector ranks = shape::often_tied(y.col(0))
                             ? scores_.of(y.col(0))
                             : scores_.of(y.col(0) - staircases_.link({}, y));
    regression_.load(ranks, prior);
    const Gains gains = staircases_.fit(ranks).gains;
    const Vector trimmed = heavy ? shape::trimmed(y.col(0)) : Vector::Zero(1);
    if (trimmed.maxCoeff() > trimmed.minCoeff())
      verdict = compare(trimmed, prior);
    else
      staircases_.load(y);
    verdict.steps.gains = gains;
    return verdict;
  }

  // In the series last judged.
  std::pair<int, int> interval(const Changes& changes, std::size_t i) {
    return staircases_.interval(changes, i);
  }

 private:
  Verdict compare(const Series& y, const KappaPrior& prior) {
    Verdict verdict;
    static_cast<Outcome&>(verdict) = regression_.load(y.col(0), prior);
    if (verdict.status != Status::ok) return verdict;
    verdict.steps = staircases_.fit(y);
    const Staircase& best = verdict.steps.best;
    const auto contender = [&](const Staircase& own) {
      return Contender{own.criterion, own.noise,
                       options_.thorough ? staircases_.link(own.changes, y) : Vector{}};
    };
    verdict.flat = contender(verdict.steps.none), verdict.step = contender(best);
    // A rise and its fall have paid for two searches, and a peak for none.
    verdict.smooth_margin = 2 + (best.changes.size() > 1) * criterion_.jump();
    if (options_.thorough || verdict.claims_changes()) {
      const double deviance = regression_.fit(2);
      verdict.linear = {criterion_(deviance, criterion_.plain(1)), regression_.estimate(2),
                        regression_.fitted(2)};
    }
    if (options_.thorough || verdict.claims_changes()) {
      if (!smooth_) smooth_.emplace(samples_, line_.end);
      verdict.smooth = smooth_->fit(y.col(0), prior, rival(best.changes));
    }
    verdict.estimate = verdict.best().noise;
    return verdict;
  }

  // A line through three values or fewer hides an outlier among them.
  bool hides_outliers(const Verdict& verdict) const {
    bool hides = false;
    line_.for_each_segment(verdict.steps.best.changes, [&](int from, int to) {
      hides |= options_.lines && line_.size(from, to) < 4;
    });
    return hides;
  }

  // In the residuals of one of the verdict's shapes.
  bool heavy_tailed(const Series& y, const Verdict& verdict, const Contender& own) {
    const Changes none, &changes = &own == &verdict.step ? verdict.steps.best.changes : none;
    residuals_ = y.col(0) - (own.link.size() ? own.link : staircases_.link(changes, y));
    return !regression_.is_exact(residuals_.squaredNorm()) &&
           shape::heavy_tailed(residuals_, y.rows());
  }

  shape::SmoothCurves::Rival rival(const Changes& changes) const {
    const Vector& time = line_.time;
    const auto at = [&](int place) {
      const double middle = (time[line_.first[place] - 1] + time[line_.first[place]]) / 2;
      return (middle - time[0]) / (time[time.size() - 1] - time[0]);
    };
    const double first = changes.empty() ? 0.5 : at(changes.front());
    const double last = changes.empty() ? 0.5 : at(changes.back());
    if (options_.with_bends)
      return {first, last, criterion_.bends(1), criterion_.decay_for_bend(0)};
    return {first, last, {0, 0}, criterion_.plain(2)};
  }

  const Timeline& line_;
  const shape::Samples& samples_;
  ScreenOptions options_;
  shape::Regression regression_;
  shape::Criterion criterion_;
  Staircases staircases_;
  std::optional<shape::SmoothCurves> smooth_;  // Made when first needed.
  shape::NormalScores scores_;
  Vector residuals_;
};

}  // namespace genecurve::changepoint
