// The best number and places of steps, with the noise unknown.
#pragma once

#include <optional>
#include <utility>

#include "genecurve/changepoint/costs/by_name.hpp"
#include "genecurve/changepoint/search.hpp"
#include "genecurve/shape/criterion.hpp"
#include "genecurve/shape/robust.hpp"
#include "genecurve/shape/searched.hpp"

namespace genecurve::changepoint {

struct Staircase {
  Changes changes;
  double deviance = 0, criterion = HUGE_VAL;
  Estimate noise;
  double inflation = 1;
};

using shape::Gains;

struct Steps {
  Staircase none, best;
  Changes single;
  Changes sharp;  // Those of the best that neither noise nor a ramp explains.
  Gains gains;
};

class Staircases {
 public:
  // With `lines`, segments are lines rather than levels. With `binseg`, candidates come from binary
  // segmentation rather than PELT.
  Staircases(const Timeline& line, const shape::Samples& samples, shape::Regression& regression,
             bool lines, bool binseg)
      : line_(line),
        samples_(samples),
        lines_(lines),
        binseg_(binseg),
        cost_(make_cost(cost_name(), line, 1, samples.offset)),
        own_squares_(samples.counts() ? make_cost(CostName::l2, line) : nullptr),
        squares_(samples.counts() ? own_squares_.get() : cost_.get()),
        search_(*cost_),
        proposer_(*squares_),
        regression_(regression),
        criterion_(regression_, samples.size()),
        stable_(samples.size()),
        link_(samples.size()),
        shares_(samples.counts() ? Vector((samples.offset.mean() - samples.offset.array()).exp())
                                 : Vector()),
        off_(std::exp(-25 - samples.offset.maxCoeff())) {}

  void load(const Series& y) { cost_->load(y); }

  // The regression must have loaded the same series.
  Steps fit(const Series& y) {
    load(y);
    use_kappa(regression_.kappa);
    Steps steps;
    steps.none = assess({}, y), null_tail_ = regression_.tail();
    steps.best = choose(y, steps);
    return steps;
  }

  // By observation, at offset 0. It is overwritten by the next call.
  const Vector& link(const Changes& changes, const Series& y) {
    line_.for_each_segment(changes, [&](int from, int to) {
      const auto [first, last] = cost_->levels(from, to, y, 0);
      const auto time = line_.time.segment(line_.first[from], line_.size(from, to)).array();
      auto own = link_.segment(line_.first[from], time.size());
      if (first == last)
        own.setConstant(samples_.counts() ? std::log(first + off_) : first);
      else
        own = first + (time - time[0]) * ((last - first) / (time[time.size() - 1] - time[0]));
    });
    return link_;
  }

  std::pair<int, int> interval(const Changes& changes, std::size_t i) {
    return proposer_.interval(changes, i, criterion_.inflation * noise(changes));
  }

  void inflate(double inflation) { criterion_.inflation = inflation; }

  // Counts are searched as values of about equal noise (Anscombe 1948), which is far quicker than
  // their likelihood. That still places the changes and judges them.
  void stabilise(const Series& y, double kappa) {
    if (!samples_.counts()) return void(stable_ = y.col(0));
    const double theta = std::exp(std::min(kappa, 14.0));
    stable_ = (y.col(0).cwiseProduct(shares_).array() + 0.375) / theta;
    stable_ = std::sqrt(theta) * (stable_.array().sqrt() + (1 + stable_.array()).sqrt()).log();
    squares_->load(stable_);
  }

  const Vector& stable() const { return stable_; }

  // Like `link`, for the stable values.
  const Vector& stable_link(const Changes& changes) {
    if (!samples_.counts()) return link(changes, stable_);
    line_.for_each_segment(changes, [&](int from, int to) {
      const Index first = line_.first[from], size = line_.size(from, to);
      link_.segment(first, size).setConstant(stable_.segment(first, size).mean());
    });
    return link_;
  }

  // The log of the number of staircases that are, in effect, as good as this one.
  double log_places(const Changes& changes) {
    const double unit = noise(changes);
    double sum = 0;
    for (std::size_t i = 0; i < changes.size(); ++i)
      sum += std::log(proposer_.places(changes, i, unit));
    return sum;
  }

 private:
  CostName cost_name() const {
    if (samples_.family == FamilyName::negative_binomial) return CostName::nb;
    if (samples_.family == FamilyName::poisson) return CostName::poisson;
    return lines_ ? CostName::linear : CostName::l2;
  }

  shape::Complexity complexity(const Changes& changes) const {
    return criterion_.steps(changes.size(), 1 + lines_);
  }

  // Of each change.
  double charge() const { return complexity({1}).charge - complexity({}).charge; }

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
    if (!samples_.counts()) return;
    const double theta = std::exp(kappa_ = kappa);
    cost_->set_thetas(&theta);
  }

  Staircase assess(Changes changes, const Series& y) {
    double deviance = 0;
    if (samples_.counts()) {
      // With unequal offsets the best levels depend on theta, so the two take turns.
      for (int round = 0; round < 4; ++round) {
        deviance = regression_.fit_noise(link(changes, y) + samples_.offset);
        if (std::abs(regression_.kappa - kappa_) < 0.1) break;
        use_kappa(regression_.kappa);
      }
    } else {
      deviance = regression_.deviance_of(regression_.rss = cost_->total(changes));
    }
    const shape::Complexity own = complexity(changes);
    return {std::move(changes), deviance, criterion_(deviance, own),
            regression_.estimate(1 + own.parameters), regression_.inflation(null_tail_)};
  }

  // The penalty needs the noise and the noise needs the changes, so they take turns, from a robust
  // start. The weakest changes of the best result are then taken out one by one.
  Staircase choose(const Series& y, Steps& steps) {
    const Split split = search_.best_split(0, line_.end);
    if (split.place == 0) {
      stabilise(y, steps.none.noise.kappa);
      return {};
    }
    steps.single = {split.place};
    Staircase best = assess({split.place}, y), last, several;
    steps.gains.single = std::max(steps.none.deviance - best.deviance, 0.0) / best.inflation;

    stabilise(y, best.noise.kappa);
    double variance = std::min(robust_noise(), noise(best.changes));
    Changes before;
    for (int round = 0; round < 6; ++round) {
      const double penalty = charge() * variance;
      Changes changes = binseg_ ? proposer_.binseg(penalty) : proposer_.pelt(penalty);
      if (changes.size() < 2 || changes == before) break;
      before = changes, variance = noise(changes);
      if (samples_.counts()) search_.settle(changes);
      last = assess(std::move(changes), y);
      if (last.criterion < several.criterion || several.changes.empty()) several = last;
    }

    for (last = several; last.changes.size() > 2;) {
      Changes fewer = last.changes;
      fewer.erase(fewer.begin() + weakest(*cost_, fewer).first);
      if (fewer.size() < few && !binseg_) search_.settle(fewer);
      last = assess(std::move(fewer), y);
      if (last.criterion < several.criterion)
        several = last;
      else if (last.changes.size() >= few)
        break;
    }
    const Staircase& fittest = several.criterion < best.criterion ? several : best;
    steps.gains.n_steps = fittest.changes.size();
    steps.gains.several = (steps.none.deviance - fittest.deviance) / fittest.inflation;
    if (!samples_.counts()) temper(y, best.changes, fittest.changes, steps.gains);
    // Drift has had its price, and makes no step look like a ramp.
    const double inflation = std::exchange(criterion_.inflation, 1);
    steps.sharp = sharp(fittest.changes);
    criterion_.inflation = inflation;
    if (!steps.sharp.empty()) return fittest;
    steps.sharp = best.changes;
    return best;
  }

  // Lowers the gains to those of the tempered values.
  void temper(const Series& y, const Changes& single, const Changes& several, Gains& gains) {
    if (gains.several < shape::least_tempered_gain) return;
    link_ = y.col(0) - link({}, y);
    if (!shape::temper(link_, 2.5 * std::sqrt(noise(several)))) return;
    load(link_);
    const auto gain = [&](const Changes& changes) {
      const double none = regression_.deviance_of(cost_->total({}));
      return std::max(none - regression_.deviance_of(cost_->total(changes)), 0.0);
    };
    gains.single = std::min(gains.single, gain(single));
    gains.several = std::min(gains.several, gain(several));
    load(y);
  }

  // The change that gains least, and that gain. Given a `noise`, gains are in units of it, or of
  // the noise in the change's own two segments if that is greater.
  std::pair<std::size_t, double> weakest(const Cost& cost, const Changes& changes,
                                         double noise = 0) const {
    std::pair<std::size_t, double> least{0, HUGE_VAL};
    for (std::size_t i = 0; i < changes.size(); ++i) {
      const auto [from, to] = line_.around(changes, i);
      const double split = cost.segment(from, changes[i]) + cost.segment(changes[i], to);
      const double own = split / std::max<Index>(line_.size(from, to) - 3, 1);
      const double gain = (cost.segment(from, to) - split) / (noise ? std::max(noise, own) : 1);
      if (gain < least.second) least = {i, gain};
    }
    return least;
  }

  // Where one part of a series is noisier than the rest, a staircase follows its noise. And one
  // that has a true step may still be climbing a ramp with its others.
  Changes sharp(Changes changes) {
    if (changes.size() < 2) return changes;
    for (const double pooled = noise(changes); !changes.empty();) {
      const auto [i, gain] = weakest(*squares_, changes, pooled);
      if (gain >= 0.8 * charge()) break;
      changes.erase(changes.begin() + i);
    }
    if (lines_) return changes;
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

  static constexpr std::size_t few = 6;

  const Timeline& line_;
  const shape::Samples& samples_;
  bool lines_, binseg_;
  std::unique_ptr<Cost> cost_, own_squares_;
  Cost* squares_;  // On the stable values.
  Search search_, proposer_;
  shape::Regression& regression_;
  shape::Criterion criterion_;
  std::optional<LinearCost> ramp_;  // Made when first needed, which on a quiet series is never.
  Vector stable_, link_, shares_;
  double off_;            // A rate that stands for zero.
  double null_tail_ = 1;  // Of the constant fit.
  double kappa_ = 0;      // The cost's.
};

}  // namespace genecurve::changepoint
