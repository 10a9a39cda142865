// Changes in a mean: squared error, and the Poisson deviance with offsets.
#pragma once

#include "genecurve/changepoint/cost.hpp"
#include "genecurve/changepoint/dual_frontier.hpp"
#include "genecurve/simd/math.hpp"

namespace genecurve::changepoint {

// A law gives the natural parameter of a mean, the cumulant A, and a segment's least cost without
// its constant.
template <class Law>
class MeanCost : public Cost {
 public:
  explicit MeanCost(const Timeline& line) : Cost(line), frontier_(sums_) {
    for (Vector* each : {&sums_.weight, &sums_.sum, &sums_.constant})
      each->resize(line.end + 1 + simd::lanes), each->tail(simd::lanes).setZero();
  }

  double segment(int from, int to) const final {
    const simd::Pack weight = simd::broadcast(sums_.weight[to] - sums_.weight[from]);
    return std::max(0.0, sums_.constant[to] - sums_.constant[from] +
                             Law::cost(weight, simd::broadcast(sum(from, to)))[0]);
  }

  void splits(int from, int to, double* costs) const final {
    const double *weights = sums_.weight.data(), *sums = sums_.sum.data();
    const double constant = sums_.constant[to] - sums_.constant[from];
    const double first_weight = weights[from], first_sum = sums[from];
    const double last_weight = weights[to], last_sum = sums[to];
    for (int place = line.earliest[from], last = line.latest[to]; place <= last;
         place += simd::lanes) {
      const simd::Pack weight = simd::load(weights + place), sum = simd::load(sums + place);
      simd::store(costs + place, constant + Law::cost(weight - first_weight, sum - first_sum) +
                                     Law::cost(last_weight - weight, last_sum - sum));
    }
  }

  void run(const Pass& pass) final { frontier_.run(line, pass); }

 protected:
  double sum(int from, int to) const { return sums_.sum[to] - sums_.sum[from]; }
  double mean(int from, int to) const {
    return sum(from, to) / (sums_.weight[to] - sums_.weight[from]);
  }

  RunningSums sums_;

 private:
  DualFrontier<Law> frontier_;
};

struct NormalLaw {
  static simd::Pack natural(simd::Pack mean) { return mean; }
  static simd::Pack cumulant(simd::Pack u) { return 0.5 * u * u; }
  static simd::Pack cost(simd::Pack weight, simd::Pack sum) { return -(sum * sum / weight); }
};

class SquaredCost final : public MeanCost<NormalLaw> {
 public:
  explicit SquaredCost(const Timeline& line) : MeanCost(line) {
    line.accumulate(sums_.weight.data(), [](int) { return 1.0; });
  }

  void load(const Series& series) override {
    const double *y = series.data(), middle = centre_ = centre(series.col(0));
    line.accumulate(sums_.sum.data(), [=](int i) { return y[i] - middle; });
    line.accumulate(sums_.constant.data(),
                    [=](int i) { return (y[i] - middle) * (y[i] - middle); });
  }

  Levels levels(int from, int to, const Series&, Index) const override {
    const double level = centre_ + mean(from, to);
    return {level, level};
  }

 private:
  double centre_ = 0;
};

struct PoissonLaw {
  // A floor far below any real rate stands for the log of zero.
  static simd::Pack natural(simd::Pack mean) {
    mean = simd::max(mean, simd::broadcast(1e-40));
    const simd::Pack log = simd::log1p(simd::max(mean, 1.0 / mean) - 1.0);
    return mean < 1.0 ? -log : log;
  }
  static simd::Pack cumulant(simd::Pack u) { return simd::exp(u); }
  static simd::Pack cost(simd::Pack weight, simd::Pack sum) {
    return 2 * sum * (1.0 - natural(sum / weight));
  }
};

class PoissonCost final : public MeanCost<PoissonLaw> {
 public:
  PoissonCost(const Timeline& line, const Vector& offset)
      : MeanCost(line), depth_(offset.mean()), log_size_(offset.array() - depth_) {
    line.accumulate(sums_.weight.data(), [&](int i) { return std::exp(log_size_[i]); });
  }

  void load(const Series& series) override {
    const double* y = series.data();
    line.accumulate(sums_.sum.data(), [&](int i) { return y[i]; });
    line.accumulate(sums_.constant.data(), [&](int i) {
      return y[i] > 0 ? 2 * y[i] * (std::log(y[i]) - log_size_[i] - 1) : 0;
    });
  }

  Levels levels(int from, int to, const Series&, Index) const override {
    const double rate = mean(from, to) * std::exp(-depth_);
    return {rate, rate};
  }

  double unit(double) const override { return 1; }
  double magnitude() const override { return 100 * sum(0, line.end); }

 private:
  double depth_;
  Vector log_size_;
};

}  // namespace genecurve::changepoint
