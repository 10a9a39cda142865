// Decides whether a series has changes at all, and how many, with its noise unknown.
//
// A penalised search answers only "which staircase fits best". Here the best staircase must also
// beat a constant, a line and a smooth curve, and each of its steps a line through its two
// segments.
#pragma once

#include <optional>

#include "genecurve/changepoint/costs/by_name.hpp"
#include "genecurve/changepoint/search.hpp"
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
  // The deviance that the best single change gains, and that the best staircase does.
  double single_gain = 0, gain = 0;
  Index n_steps = 0;
  double smooth_margin = 0;    // By how much a smooth curve must win to overrule the steps.
  Changes staircase, changes;  // The best steps, and those of them that are sharp.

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
        cost_(make_cost(cost_name(), line, 1, samples.offset)),
        own_squares_(samples.counts() ? make_cost(CostName::l2, line) : nullptr),
        squares_(samples.counts() ? own_squares_.get() : cost_.get()),
        search_(*cost_),
        proposer_(*squares_),
        regression_(samples, 1),
        criterion_(regression_, samples.size()),
        stable_(samples.size()),
        link_(samples.size()),
        shares_(samples.counts() ? Vector((samples.offset.mean() - samples.offset.array()).exp())
                                 : Vector()),
        off_(std::exp(-25 - samples.offset.maxCoeff())) {
    regression_.set_column(1, samples.unit_time());
  }

  // If the noise has heavy tails, the gains are those of the ranks, and the shapes are fitted with
  // outliers pulled in.
  Verdict judge(const Series& y, const KappaPrior& prior) {
    Verdict verdict = compare(y, prior);
    if (verdict.status != Status::ok || samples_.counts() || !heavy_tailed(y, verdict))
      return verdict;
    const Verdict ranks =
        compare(scores_.of(shape::often_tied(y.col(0)) ? y : Series(residuals({}, y))), prior);
    const Vector trimmed = shape::trimmed(y.col(0));
    verdict = compare(trimmed.maxCoeff() > trimmed.minCoeff() ? Series(trimmed) : y, prior);
    verdict.single_gain = ranks.single_gain, verdict.gain = ranks.gain,
    verdict.n_steps = ranks.n_steps;
    return verdict;
  }

  Search& search() { return search_; }

  // The cost that is worth one unit of deviance, in the series last judged.
  double unit(const Changes& changes) const { return samples_.counts() ? 1 : noise(changes); }

 private:
  struct Staircase {
    Changes changes;
    double deviance = 0, criterion = HUGE_VAL;
    Estimate noise;
    double inflation = 1;
  };

  Verdict compare(const Series& y, const KappaPrior& prior) {
    Verdict verdict;
    static_cast<Outcome&>(verdict) = regression_.load(y.col(0), prior);
    if (verdict.status != Status::ok) return verdict;
    cost_->load(y);
    use_kappa(regression_.kappa);
    const Staircase none = assess({}, y), best = best_staircase(y, none, verdict);
    const auto contender = [&](const Staircase& own) {
      return Contender{own.criterion, own.noise,
                       options_.thorough ? set_link(own.changes, y) : Vector{}};
    };
    verdict.staircase = best.changes;
    verdict.flat = contender(none), verdict.step = contender(best);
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

  // Of a shape that leaves some noise: the steps or, if a smooth curve beat them, that curve.
  bool heavy_tailed(const Series& y, const Verdict& verdict) {
    // A line through three values or fewer hides an outlier among them.
    bool hides = false;
    line_.for_each_segment(verdict.staircase, [&](int from, int to) {
      hides |= options_.lines && line_.size(from, to) < 4;
    });
    const Contender& best = hides ? verdict.flat : verdict.best();
    if (&best == &verdict.step || &best == &verdict.flat)
      residuals(&best == &verdict.step ? verdict.staircase : Changes{}, y);
    else
      link_ = y.col(0) - best.link;
    return link_.squaredNorm() > 1e-12 * cost_->magnitude() && shape::heavy_tailed(link_, y.rows());
  }

  const Vector& residuals(const Changes& changes, const Series& y) {
    set_link(changes, y);
    return link_ = y.col(0) - link_;
  }

  CostName cost_name() const {
    if (samples_.family == FamilyName::negative_binomial) return CostName::nb;
    if (samples_.family == FamilyName::poisson) return CostName::poisson;
    return options_.lines ? CostName::linear : CostName::l2;
  }

  shape::Complexity complexity(const Changes& changes) const {
    return criterion_.steps(changes.size(), 1 + options_.lines);
  }

  // Of each change.
  double charge() const { return complexity({1}).charge - complexity({}).charge; }

  // Counts are searched as values of about equal noise, which is far quicker than their likelihood.
  // That still places the changes and judges them.
  void stabilise(const Series& y, double kappa) {
    if (!samples_.counts()) return void(stable_ = y.col(0));
    const double theta = std::exp(std::min(kappa, 14.0));
    stable_ = y.col(0).cwiseProduct(shares_) / theta;
    stable_ = std::sqrt(theta) * (stable_.array().sqrt() + (1 + stable_.array()).sqrt()).log();
    squares_->load(stable_);
  }

  // From the median squared difference, which is 0.91 for standard normals and 0 with many ties.
  double robust_noise() {
    const Index n = stable_.size() - 1;
    link_.head(n) = (stable_.tail(n) - stable_.head(n)).cwiseAbs2();
    const double mean = link_.head(n).mean(), middle = shape::median(link_.data(), n);
    return middle > 0 ? middle / 0.91 : mean / 2;
  }

  // The variance of the stable values around these steps.
  double noise(const Changes& changes) const {
    const double left = std::max<double>(samples_.size() - 1.0 - complexity(changes).parameters, 1);
    return std::max(squares_->total(changes), 1e-13 * squares_->magnitude()) / left;
  }

  void use_kappa(double kappa) {
    const double theta = std::exp(kappa_ = kappa);
    cost_->set_thetas(&theta);
  }

  Staircase assess(Changes changes, const Series& y) {
    double deviance = 0;
    if (samples_.counts()) {
      // With unequal offsets the best levels depend on theta, so the two take turns.
      for (int round = 0; round < 4; ++round) {
        deviance = regression_.fit_noise(set_link(changes, y) + samples_.offset);
        if (std::abs(regression_.kappa - kappa_) < 0.1) break;
        use_kappa(regression_.kappa);
      }
    } else {
      deviance = regression_.deviance_of(regression_.rss = cost_->total(changes));
    }
    const shape::Complexity own = complexity(changes);
    return {std::move(changes), deviance, criterion_(deviance, own),
            regression_.estimate(1 + own.parameters), regression_.inflation()};
  }

  // The penalty needs the noise and the noise needs the changes, so they take turns, from a robust
  // start. The weakest changes of the best result are then taken out one by one.
  Staircase best_staircase(const Series& y, const Staircase& none, Verdict& verdict) {
    const Split split = search_.best_split(0, line_.end);
    if (split.place == 0) return {};
    Staircase best = assess({split.place}, y), last, several;
    verdict.single_gain = std::max(none.deviance - best.deviance, 0.0) / best.inflation;

    stabilise(y, best.noise.kappa);
    double variance = std::min(robust_noise(), noise(best.changes));
    Changes before;
    for (int round = 0; round < 6; ++round) {
      const double penalty = charge() * variance;
      Changes changes = options_.binseg ? proposer_.binseg(penalty) : proposer_.pelt(penalty);
      if (changes.size() < 2 || changes == before) break;
      before = changes, variance = noise(changes);
      if (samples_.counts()) search_.settle(changes);
      last = assess(std::move(changes), y);
      if (last.criterion < several.criterion || several.changes.empty()) several = last;
    }

    for (last = several; last.changes.size() > 2;) {
      Changes fewer = last.changes;
      fewer.erase(fewer.begin() + weakest(fewer).first);
      if (fewer.size() < few && !options_.binseg) search_.settle(fewer);
      last = assess(std::move(fewer), y);
      if (last.criterion < several.criterion)
        several = last;
      else if (last.changes.size() >= few)
        break;
    }
    const Staircase& fittest = several.criterion < best.criterion ? several : best;
    verdict.n_steps = fittest.changes.size(),
    verdict.gain = (none.deviance - fittest.deviance) / fittest.inflation;
    verdict.changes = sharp(fittest.changes);
    if (!verdict.changes.empty()) return fittest;
    verdict.changes = best.changes;
    return best;
  }

  // The change that gains least, and that gain. Given a `noise`, gains are in units of it, or of
  // the noise in the change's own two segments if that is greater.
  std::pair<std::size_t, double> weakest(const Changes& changes, double noise = 0) const {
    std::pair<std::size_t, double> least{0, HUGE_VAL};
    for (std::size_t i = 0; i < changes.size(); ++i) {
      const auto [from, to] = line_.around(changes, i);
      const double split = cost_->segment(from, changes[i]) + cost_->segment(changes[i], to);
      const double own = split / std::max<Index>(line_.size(from, to) - 3, 1);
      const double gain = (cost_->segment(from, to) - split) / (noise ? std::max(noise, own) : 1);
      if (gain < least.second) least = {i, gain};
    }
    return least;
  }

  // Where one part of a series is noisier than the rest, a staircase follows its noise. And one
  // that has a true step may still be climbing a ramp with its others.
  Changes sharp(Changes changes) {
    if (changes.size() < 2) return changes;
    for (const double pooled = unit(changes); !samples_.counts() && !changes.empty();) {
      const auto [i, gain] = weakest(changes, pooled);
      if (gain >= 0.8 * charge()) break;
      changes.erase(changes.begin() + i);
    }
    if (options_.lines) return changes;
    if (!ramp_) ramp_.emplace(line_);
    ramp_->load(stable_);
    const double variance = noise(changes);
    Changes kept, strong;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      const auto [from, to] = line_.around(changes, i);
      const double lead = ramp_->segment(from, to) - squares_->segment(from, changes[i]) -
                          squares_->segment(changes[i], to);
      if (to - from == 2 || lead >= 0) kept.push_back(changes[i]);
      if (to - from == 2 || lead >= 2 * criterion_.jump() * variance) strong.push_back(changes[i]);
    }
    // The weaker steps stay unless lines between the strong ones do as well without them.
    const double loss = (ramp_->total(strong) - squares_->total(changes)) / variance;
    const double saving = complexity(changes).charge - criterion_.steps(strong.size(), 2).charge;
    return loss < saving && !strong.empty() ? strong : kept;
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

  const Vector& set_link(const Changes& changes, const Series& y) {
    line_.for_each_segment(changes, [&](int from, int to) {
      const auto [first, last] = cost_->levels(from, to, y, 0);
      const auto time = line_.time.segment(line_.first[from], line_.size(from, to)).array();
      auto link = link_.segment(line_.first[from], time.size());
      if (first == last)
        link.setConstant(samples_.counts() ? std::log(first + off_) : first);
      else
        link = first + (time - time[0]) * ((last - first) / (time[time.size() - 1] - time[0]));
    });
    return link_;
  }

  static constexpr std::size_t few = 6;

  const Timeline& line_;
  const shape::Samples& samples_;
  ScreenOptions options_;
  std::unique_ptr<Cost> cost_, own_squares_;
  Cost* squares_;  // On the stable values.
  Search search_, proposer_;
  shape::Regression regression_;
  shape::Criterion criterion_;
  // Made when first needed, which on a long quiet series is never.
  std::optional<shape::SmoothCurves> smooth_;
  std::optional<LinearCost> ramp_;

  double kappa_ = 0;  // The cost's.
  shape::NormalScores scores_;
  Vector stable_, link_, shares_;
  double off_;  // A rate that stands for zero.
};

}  // namespace genecurve::changepoint
