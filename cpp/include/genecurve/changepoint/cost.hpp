// What the searches ask of a cost. Splitting a segment must never raise it.
#pragma once

#include "genecurve/changepoint/tree_frontier.hpp"

namespace genecurve::changepoint {

// Observations in time order, by the genes that change together.
using Series = Eigen::Ref<const Matrix>;

// A segment's fitted value at its first and last times.
struct Levels {
  double first, last;
};

class Cost {
 public:
  explicit Cost(const Timeline& timeline) : line(timeline) {}
  Cost(const Cost&) = delete;
  virtual ~Cost() = default;

  // The series must outlive the calls that follow.
  virtual void load(const Series& series) = 0;
  virtual double segment(int from, int to) const = 0;

  virtual Levels levels(int from, int to, const Series& series, Index gene) const {
    const double mean = series.col(gene).segment(line.first[from], line.size(from, to)).mean();
    return {mean, mean};
  }

  // The cost that is worth one unit of -2 log-likelihood, given the cost per residual.
  virtual double unit(double per_residual) const { return per_residual; }

  // The noise in the BIC penalty, given half the variance of first differences.
  virtual double noise(double variance) const { return unit(variance); }

  // The size of the sums that costs are differences of, which sets their rounding error.
  virtual double magnitude() const { return std::abs(segment(0, line.end)); }

  // One for each gene. Only the negative binomial has any use for them.
  virtual void set_thetas(const double*) {}

  // costs[place] = segment(from, place) + segment(place, to), wherever both are long enough.
  // `costs` has a register's worth of room to spare.
  virtual void splits(int from, int to, double* costs) const {
    for (int place = line.earliest[from]; place <= line.latest[to]; ++place)
      costs[place] = segment(from, place) + segment(place, to);
  }

  virtual void run(const Pass& pass) {
    TreeFrontier<Cost> frontier(*this);
    sweep(frontier, line, pass);
  }

  double total(const Changes& changes) const {
    double sum = 0;
    line.for_each_segment(changes, [&](int from, int to) { sum += segment(from, to); });
    return sum;
  }

  const Timeline& line;
};

// Taking this off first keeps the digits of values that are far from zero, and makes a constant
// series exactly zero.
inline double centre(const Eigen::Ref<const Vector>& values) {
  return values[0] + (values.array() - values[0]).mean();
}

}  // namespace genecurve::changepoint
