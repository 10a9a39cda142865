// A continuous broken line through one gene, at given breaks. Time runs from 0 to 1.
#pragma once

#include "genecurve/segmented/profile.hpp"
#include "genecurve/shape/regression.hpp"

namespace genecurve::segmented {

using Breaks = std::vector<double>;

struct Candidate {
  Breaks breaks;
  double deviance = HUGE_VAL;

  bool operator<(const Candidate& other) const { return deviance < other.deviance; }
};

class BrokenLine {
 public:
  BrokenLine(const shape::Samples& samples, Index most_breaks)
      : regression(samples, 2 * most_breaks + 2),
        line_(samples.unit_time(), 1),
        profile_(line_),
        time_(line_.time.array()) {}

  // The exact deviance. For counts it also renews the working model that the rest use.
  double fit(const Breaks& breaks) { return regression.fit(set_columns(breaks)); }

  // The working sum of squares.
  double project(const Breaks& breaks) { return regression.project(set_columns(breaks)); }

  // What break j gains at each place between its neighbours; `regression.rss` is what is left
  // without it. With `loose`, the other breaks may move too, to first order.
  const Profile& scan(const Breaks& breaks, std::size_t j, bool loose = false) {
    Index size = set_columns(breaks, j);
    for (std::size_t other = 0; loose && other < breaks.size(); ++other)
      if (other != j) set_shift_column(size++, breaks, other);
    regression.project(size);
    return scan_fit(breaks, j, size);
  }

  // The best place for one more break, or no breaks if there is no room. The working sum of
  // squares stands in for the deviance.
  Candidate best_addition(const Breaks& breaks) {
    Breaks trial(breaks.size() + 1);
    std::copy(breaks.begin(), breaks.end(), trial.begin() + 1);
    Index size = 0;
    std::size_t chosen = 0;
    double place = 0, least = HUGE_VAL;
    for (std::size_t j = 0; j <= breaks.size(); ++j) {
      if (j > 0) trial[j - 1] = breaks[j - 1];
      // Unless slopes are fixed, the fit without the new break is the same wherever that goes.
      if (j == 0 || !slopes.empty()) regression.project(size = set_columns(trial, j));
      const Peak peak = scan_fit(trial, j, size).best();
      if (!(regression.rss - peak.gain < least)) continue;
      least = regression.rss - peak.gain;
      place = peak.place;
      chosen = j;
    }
    if (least == HUGE_VAL) return {};
    trial.pop_back();
    trial.insert(trial.begin() + chosen, place);
    return {std::move(trial), least};
  }

  // The working fit with a further column per break, whose coefficient is how far the lines on
  // either side are apart there. Returns the number of columns.
  Index project_with_gaps(const Breaks& breaks) {
    Index size = set_columns(breaks);
    for (std::size_t j = 0; j < breaks.size(); ++j) set_shift_column(size++, breaks, j);
    regression.project(size), regression.working.coefficients(size, regression.coefficients);
    return size;
  }

  // Of the last fit or `project_with_gaps`.
  double slope(std::size_t segment) const {
    return is_free(segment) ? regression.coefficients[column(segment)] : slopes[segment];
  }

  bool is_free(std::size_t segment) const {
    return segment >= slopes.size() || std::isnan(slopes[segment]);
  }

  Index column(std::size_t segment) const {
    Index result = regression.n_base;
    while (segment-- > 0) result += is_free(segment);
    return result;
  }

  // Whether every segment spans two times, its ends included.
  bool allows(const Breaks& breaks) const {
    for (std::size_t j = 0; j <= breaks.size(); ++j) {
      const auto [first, last] = profile_.room(edge(breaks, j), edge(breaks, j + 1));
      if (last + 1 < first) return false;
    }
    return true;
  }

  const std::vector<double>& times() const { return profile_.times(); }
  const Eigen::ArrayXd& time() const { return time_; }

  shape::Regression regression;
  std::vector<double> slopes;  // By segment; NaN or absent for those that are estimated.

 private:
  static double edge(const Breaks& breaks, std::size_t i) {
    return i == 0 ? 0 : i > breaks.size() ? 1 : breaks[i - 1];
  }

  // The last fit must be the one without break j, on `size` columns.
  const Profile& scan_fit(const Breaks& breaks, std::size_t j, Index size) {
    Window window{edge(breaks, j), edge(breaks, j + 2), is_free(j) && !is_free(j + 1), {}};
    if (!is_free(j) && !is_free(j + 1)) window.slope = slopes[j + 1] - slopes[j];
    profile_.scan(regression.working, size, window);
    return profile_;
  }

  // A column per free slope. The segments on either side of break `without` count as one, which
  // takes a fixed slope if either has one.
  Index set_columns(const Breaks& breaks, std::size_t without = SIZE_MAX) {
    Index size = regression.n_base;
    regression.known.setZero();
    for (std::size_t j = 0; j <= breaks.size(); ++j) {
      const double left = edge(breaks, j);
      std::size_t own = j;
      if (j == without && is_free(j++)) own = j;
      const auto rise = time_.max(left).min(edge(breaks, j + 1)) - left;
      if (is_free(own))
        regression.set_column(size++, rise);
      else
        regression.known.head(time_.size()).array() += slopes[own] * rise;
    }
    return size;
  }

  // A break that sits on a time gives it to the right only if the right is short of times.
  void set_shift_column(Index column, const Breaks& breaks, std::size_t j) {
    const auto [first, last] = profile_.room(breaks[j], edge(breaks, j + 2));
    const double from = first > last ? std::nextafter(breaks[j], 0.0) : breaks[j];
    regression.set_column(column, (time_ > from).cast<double>());
  }

  changepoint::Timeline line_;
  Profile profile_;
  Eigen::ArrayXd time_;
};

}  // namespace genecurve::segmented
