// Squared error around a straight line in time. The lines need not join.
#pragma once

#include "genecurve/changepoint/cost.hpp"
#include "genecurve/changepoint/costs/double_double.hpp"

namespace genecurve::changepoint {

class LinearCost final : public Cost {
 public:
  explicit LinearCost(const Timeline& line)
      : Cost(line), time_(line.time.array() - centre(line.time)), sums_(line.end + 1) {}

  void load(const Series& series) override {
    // Taking off the overall line changes no cost, and keeps the sums small.
    centre_ = centre(series.col(0));
    const double spread = time_.squaredNorm();
    slope_ = spread > 0 ? time_.dot((series.col(0).array() - centre_).matrix()) / spread : 0;
    trend_ = slope_ * slope_ * spread;
    Sums sums = sums_[0];
    for (int place = 0; place < line.end; sums_[++place] = sums)
      for (int i = line.first[place]; i < line.first[place + 1]; ++i) {
        const double t = time_[i], y = series(i, 0) - centre_ - slope_ * t;
        sums.t += DoubleDouble{t}, sums.y += DoubleDouble{y};
        sums.tt += exact_product(t, t);
        sums.ty += exact_product(t, y);
        sums.yy += exact_product(y, y);
      }
  }

  double segment(int from, int to) const override { return fit(from, to).squares; }

  double magnitude() const override { return segment(0, line.end) + 1e-10 * trend_; }

  Levels levels(int from, int to, const Series&, Index) const override {
    const Line own = fit(from, to);
    const auto at = [&](double t) {
      return centre_ + slope_ * t + own.mean + own.slope * (t - own.time);
    };
    return {at(time_[line.first[from]]), at(time_[line.first[to] - 1])};
  }

 private:
  // The spread of a few close times is a tiny difference between sums over a long series.
  struct Sums {
    DoubleDouble t, tt, y, ty, yy;
  };
  struct Line {
    double time, mean, slope, squares;
  };

  Line fit(int from, int to) const {
    const Sums &a = sums_[from], &b = sums_[to];
    const DoubleDouble n{static_cast<double>(line.size(from, to))}, t = b.t - a.t, y = b.y - a.y;
    const double share = 1 / n.high, time = t.value() * share, mean = y.value() * share;
    const double tt = (n * (b.tt - a.tt) - t * t).value() * share;
    const double ty = (n * (b.ty - a.ty) - t * y).value() * share;
    const double yy = (n * (b.yy - a.yy) - y * y).value() * share;
    if (to - from == 1 || !(tt > 0)) return {time, mean, -slope_, std::max(yy, 0.0)};
    return {time, mean, ty / tt, line.size(from, to) > 2 ? std::max(yy - ty * ty / tt, 0.0) : 0};
  }

  Vector time_;
  std::vector<Sums> sums_;
  double centre_ = 0, slope_ = 0, trend_ = 0;
};

}  // namespace genecurve::changepoint
