// Tests one gene for a break, chooses how many it has, and describes them.
#pragma once

#include "genecurve/segmented/search.hpp"
#include "genecurve/shape/criterion.hpp"
#include "genecurve/shape/robust.hpp"

namespace genecurve::segmented {

inline constexpr Index davies_points = 10;

struct Options {
  Index most_breaks = 1;
  Index most_chosen = -1;      // Unless negative, the data choose up to this many breaks.
  std::vector<double> slopes;  // By segment, on times from 0 to 1; NaN where estimated.
  Vector critical;             // By number of breaks: F(1, df) at the intervals' level.
  // The test supports a break whose path is shorter than longest[gain / gain_step].
  Vector longest;
  double gain_step = 1;
  Vector probes;  // Where each break's profile is wanted.
};

// Statistics are correlations of a line's residuals with a hinge, or the equivalent for counts.
struct Tests {
  double gain = 0;    // In deviance, by the best single break.
  double place = 0;   // Of that break.
  double length = 0;  // Of the path that the hinge takes.
  double score = 0;   // With the mean of the hinges (Muggeo 2016).
  Vector davies = Vector::Zero(davies_points);
};

// Vectors have room for `most_breaks`, and end in NaN if there are fewer.
struct Fit : Outcome {
  Tests tests;
  Index n_breaks = 0;
  double rss = 0;
  Vector parameters;  // The level at time 0, the slopes, the breaks.
  Matrix covariance;
  Vector lower, upper;
  Matrix profiles;  // A column per break: what it gains, and then what it loses at each probe.
};

class Fitter {
 public:
  Fitter(const shape::Samples& samples, Options options)
      : samples_(samples),
        options_(std::move(options)),
        line_(samples, options_.most_breaks),
        regression_(line_.regression),
        search_(line_, samples.counts()),
        criterion_(regression_, samples.size()) {
    const std::vector<double>& times = line_.times();
    // As in R's segmented: evenly from the second observation to the last but one, and not at an
    // end.
    const double first = line_.time()[1], last = line_.time()[samples.size() - 2];
    places_ = Vector::LinSpaced(davies_points, first, last);
    if (first == 0) places_[0] = places_[1];
    if (last == 1) places_[davies_points - 1] = places_[davies_points - 2];
    // A break in the first or last gap fits as one at its inner end does.
    places_ = places_.cwiseMax(times[1]).cwiseMin(times[times.size() - 2]);
    mean_hinge_ = Eigen::ArrayXd::Zero(samples.size());
    for (const double place : Vector(Vector::LinSpaced(davies_points, 0, 1)))
      mean_hinge_ += (line_.time() - place).max(0.0);
  }

  // For noise that is not independent, `inflation` raises each break's charge and widens intervals.
  const Fit& fit(const Eigen::Ref<const Vector>& y, const KappaPrior& prior, double inflation = 1) {
    criterion_.inflation = inflation;
    static_cast<Outcome&>(fit_) = regression_.load(y, prior);
    if (fit_.status != Status::ok) return fit_;
    line_.slopes.clear();
    Candidate best = test();
    if (!samples_.counts()) test_robustly(y, best);
    line_.slopes = options_.slopes;
    if (options_.most_chosen >= 0) {
      best = choose(std::move(best));
    } else if (options_.most_breaks == 0) {
      best = {};
    } else if (options_.most_breaks > 1 || !line_.slopes.empty()) {
      if (!line_.slopes.empty()) best = {};
      best = with_breaks(std::move(best), options_.most_breaks);
    }
    describe(best.breaks);
    return fit_;
  }

 private:
  // Fills in the tests, and returns the best single break.
  Candidate test() {
    Tests& tests = fit_.tests;
    const double none = search_.judge({}).deviance, count = regression_.noise_count();
    const double null_tail = regression_.tail();
    const double total = std::sqrt(regression_.unit(regression_.rss) * count);
    const Index own = regression_.n_base + 1;
    regression_.set_column(own, mean_hinge_), regression_.project(own + 1);
    tests.score = regression_.working.scores[own] / total;

    const Profile& profile = line_.scan({0}, 0);
    if (samples_.counts() || tests.length == 0) tests.length = profile.length();
    for (Index j = 0; j < davies_points; ++j) tests.davies[j] = profile.score(places_[j]) / total;
    Candidate best = search_.judge({profile.best().place});
    if (samples_.counts()) {
      // The working model is poor far from its fit, so these are exact, and serve as starts too.
      std::vector<Candidate> starts{best};
      for (Index j = 0; j < davies_points; ++j) {
        starts.push_back(search_.judge({places_[j]}));
        const double gain = std::max(none - starts.back().deviance, 0.0);
        tests.davies[j] = std::sqrt(-std::expm1(-gain / count));
      }
      search_.refine(best);
      const double first = best.deviance;
      for (Index j = 1; j <= davies_points; ++j) {
        const bool dips = (j == 1 || starts[j] < starts[j - 1]) &&
                          (j == davies_points || !(starts[j + 1] < starts[j]));
        const bool found = std::abs(starts[j].breaks[0] - best.breaks[0]) < 1.0 / davies_points;
        if (!dips || (found && first <= starts[j].deviance) || starts[j].deviance > first + 3)
          continue;
        search_.refine(starts[j]), best = std::min(best, starts[j]);
      }
    }
    search_.recall(best.breaks);
    tests.place = best.breaks[0];
    tests.gain = std::max(none - best.deviance, 0.0) / regression_.inflation(null_tail);
    return best;
  }

  // If the noise has heavy tails, the gain becomes that of the ranks, and otherwise at most that of
  // the tempered values. A break that leaves only two observations at an end fits them exactly,
  // outliers or not, so then the straight line's residuals show the tails.
  void test_robustly(const Eigen::Ref<const Vector>& y, const Candidate& best) {
    const Index n = y.size();
    const auto& time = line_.time();
    const double place = best.breaks[0];
    if (regression_.is_exact(regression_.rss)) return;
    const double sd = std::sqrt(regression_.rss / (n - regression_.n_base - 2));
    if (place < time[2] || place > time[n - 3]) line_.project({});
    const bool heavy = shape::heavy_tailed(regression_.working.residual, n);
    if (!heavy && fit_.tests.gain < shape::least_tempered_gain) return;
    line_.project({});
    Vector values = regression_.working.residual.head(n);
    if (heavy || place <= time[1] || place >= time[n - 2])
      shape::untilt(values, regression_.working.basis.topLeftCorner(n, regression_.n_base + 1));
    if (heavy)
      values = shape::often_tied(y) ? scores_.of(y) : scores_.of(values);
    else if (!shape::temper(values, 2 * sd))
      return;
    regression_.load(values.cwiseQuotient(regression_.working.root.head(n)), {});
    const double none = line_.fit({}), explained = line_.scan({0}, 0).best().gain;
    const double gain = std::max(none - regression_.deviance_of(regression_.rss - explained), 0.0);
    fit_.tests.gain = heavy ? gain : std::min(gain, fit_.tests.gain);
    regression_.load(y, {});
  }

  Candidate with_breaks(Candidate best, std::size_t count) {
    for (std::size_t size = best.breaks.size(); size < count; ++size) {
      best = search_.extend(best.breaks);
      if (best.breaks.empty()) break;
      search_.refine(best);
    }
    if (count > 1) search_.explore(best, count);
    return best;
  }

  Candidate choose(Candidate best) {
    const auto score = [&](const Candidate& candidate) {
      return criterion_(candidate.deviance, criterion_.bends(candidate.breaks.size()));
    };
    if (options_.most_chosen == 0 || !supported()) return {};
    while (static_cast<Index>(best.breaks.size()) < options_.most_chosen) {
      Candidate more = search_.extend(best.breaks);
      if (more.breaks.empty()) break;
      search_.refine(more);
      // The wider search is for genes where the nearest optimum earns most of its charge.
      const double gain = best.deviance - more.deviance, charge = score(more) - score(best) + gain;
      if (!(gain > 0.7 * charge)) break;
      search_.explore(more, more.breaks.size());
      if (!(score(more) < score(best))) break;
      best = std::move(more);
    }
    return best;
  }

  bool supported() const {
    const double step = fit_.tests.gain / options_.gain_step;
    if (std::isnan(step)) return false;
    return step >= options_.longest.size() ||
           fit_.tests.length < options_.longest[static_cast<Index>(step)];
  }

  void describe(const Breaks& breaks) {
    const Index count = breaks.size(), room = options_.most_breaks;
    search_.judge(breaks);
    fit_.n_breaks = count, fit_.rss = regression_.rss;
    const Index n_parameters = line_.column(count + 1) + count;
    fit_.estimate = regression_.estimate(n_parameters);
    const double noise_count = regression_.noise_count();
    const double unit =
        regression_.unit(fit_.rss) * noise_count / std::max(noise_count - n_parameters, 0.0);

    const double missing = std::nan("");
    fit_.parameters.setConstant(2 * room + 2, missing);
    fit_.lower.setConstant(room, missing), fit_.upper.setConstant(room, missing);
    fit_.profiles.setConstant(1 + options_.probes.size(), room, missing);
    fit_.parameters[0] = regression_.centre + regression_.coefficients[0];
    // Each parameter's column in the fit with gaps, and the factor from its coefficient.
    std::vector<std::tuple<Index, Index, double>> sources{{0, 0, 1}};
    for (Index j = 0; j <= count; ++j) {
      fit_.parameters[1 + j] = line_.slope(j);
      if (line_.is_free(j)) sources.emplace_back(1 + j, line_.column(j), 1);
      if (j == count) break;
      fit_.parameters[room + 2 + j] = breaks[j];
      sources.emplace_back(room + 2 + j, n_parameters - count + j,
                           1 / (line_.slope(j) - line_.slope(j + 1)));
    }
    const Matrix covariance = regression_.working.covariance(line_.project_with_gaps(breaks));
    fit_.covariance.setZero(2 * room + 2, 2 * room + 2);
    for (const auto& [row, row_source, row_factor] : sources)
      for (const auto& [column, column_source, column_factor] : sources)
        fit_.covariance(row, column) =
            unit * covariance(row_source, column_source) * row_factor * column_factor;
    for (Index j = 0; j < count; ++j) {
      const Profile& profile = line_.scan(breaks, j, true);
      // The profile has a kink at every time, which makes the usual cut too short for a weak bend.
      const double noise = unit * criterion_.inflation;
      const double strength = std::max(profile.best().gain / noise, 9.0);
      const double loss_unit = noise * (1 + 1.2 / std::sqrt(strength));
      std::tie(fit_.lower[j], fit_.upper[j]) =
          profile.interval(breaks[j], options_.critical[count] * loss_unit);
      if (options_.probes.size() == 0) continue;
      const double own = profile.gain_at(breaks[j]);
      fit_.profiles(0, j) = own / noise;
      for (Index i = 0; i < options_.probes.size(); ++i)
        fit_.profiles(1 + i, j) = (own - profile.gain_at(options_.probes[i])) / loss_unit;
    }
  }

  const shape::Samples& samples_;
  Options options_;
  BrokenLine line_;
  shape::Regression& regression_;
  Search search_;
  shape::Criterion criterion_;
  shape::NormalScores scores_;
  Vector places_;
  Eigen::ArrayXd mean_hinge_;
  Fit fit_;
};

}  // namespace genecurve::segmented
