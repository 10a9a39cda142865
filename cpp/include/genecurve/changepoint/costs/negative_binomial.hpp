// The negative binomial deviance with offsets, at a fixed theta.
//
// With offsets a segment's rate has no closed form. Its likelihood is smooth in the offset, though,
// so it is interpolated to rounding on a few Chebyshev nodes, whose weights are running sums. A
// segment then costs the same however long it is.
#pragma once

#include "genecurve/changepoint/cost.hpp"
#include "genecurve/simd/math.hpp"

namespace genecurve::changepoint {

class NegativeBinomialCost final : public Cost {
  using Pack = simd::Pack;

 public:
  NegativeBinomialCost(const Timeline& line, const Vector& offset)
      : Cost(line), depth_((offset.maxCoeff() + offset.minCoeff()) / 2) {
    log_size_ = offset.array() - depth_;
    const double pi = std::acos(-1.0), half = log_size_.maxCoeff();
    // The integrand's poles are pi off the real line, which gives the rate of convergence.
    const Index nodes =
        simd::padded(half > 0 ? 1 + static_cast<Index>(26 / std::asinh(pi / half)) : 1);
    const Vector angles = Vector::LinSpaced(nodes, 0.5, nodes - 0.5) * (pi / nodes);
    const Vector node_offsets = angles.array().cos() * half;
    Vector barycentric = angles.array().sin();
    for (Index j = 1; j < nodes; j += 2) barycentric[j] *= -1;
    sizes_ = node_offsets.array().exp();
    shares_.resize(nodes, offset.size());
    for (Index i = 0; i < offset.size(); ++i) {
      const Eigen::ArrayXd gaps = log_size_[i] - node_offsets.array();
      Index nearest;
      if (gaps.abs().minCoeff(&nearest) < 1e-15)
        shares_.col(i) = Vector::Unit(nodes, nearest);
      else
        shares_.col(i) = barycentric.array() / gaps / (barycentric.array() / gaps).sum();
    }
    accumulate(weights_, Vector::Ones(offset.size()));
    exposure_ = counts_ = saturated_ = Vector(line.end + 1), terms_.resize(nodes);
    y_ = own_ = Vector::Zero(simd::padded(offset.size()));
    line.accumulate(exposure_.data(), [&](int i) { return std::exp(log_size_[i]); });
  }

  void load(const Series& series) override {
    y_.head(series.rows()) = series.col(0);
    accumulate(sums_, y_);
    line.accumulate(counts_.data(), [&](int i) { return y_[i]; });
  }

  // Must follow `load`.
  void set_thetas(const double* theta) override {
    theta_ = *theta;
    for (Index i = 0; i < y_.size(); i += simd::lanes) {
      const Pack y = simd::load(&y_[i]);
      simd::store(&own_[i], y * simd::log(y + 1e-300) - (y + theta_) * simd::log1p(y / theta_));
    }
    line.accumulate(saturated_.data(), [&](int i) { return own_[i] - y_[i] * log_size_[i]; });
  }

  double segment(int from, int to) const override {
    const double count = counts_[to] - counts_[from];
    if (!(count > 0)) return 0;
    const double odds = solve(from, to);
    Pack logs{};
    for (Index j = 0; j < sizes_.size(); j += simd::lanes)
      logs += simd::load(&terms_[j]) * simd::log1p(odds * simd::load(&sizes_[j]));
    const double loglik = count * std::log(odds * theta_) - simd::sum(logs);
    return std::max(0.0, 2 * (saturated_[to] - saturated_[from] - loglik));
  }

  // A long segment's rate hardly moves from one place to the next, so Taylor's series at a rate
  // that was met before serves, with no logs.
  void splits(int from, int to, double* costs) const override {
    before_.odds = after_.odds = 0;
    for (int place = line.earliest[from]; place <= line.latest[to]; ++place)
      costs[place] = near(before_, from, place) + near(after_, place, to);
  }

  Levels levels(int from, int to, const Series&, Index) const override {
    const double rate =
        counts_[to] > counts_[from] ? solve(from, to) * theta_ * std::exp(-depth_) : 0;
    return {rate, rate};
  }

  double unit(double) const override { return 1; }
  double magnitude() const override { return 1000 * counts_[line.end]; }

 private:
  // Of each node's log1p(odds * size): its value and first four derivatives, in log(odds).
  struct Expansion {
    double odds = 0, log_rate = 0;
    Matrix derivatives;
  };

  double near(Expansion& at, int from, int to) const {
    const double count = counts_[to] - counts_[from];
    if (line.size(from, to) < 50 || !(count > 0)) return segment(from, to);
    // The first term left out is then below 1e-10 of the segment's information.
    constexpr double reach = 0.02;
    for (int attempt = at.odds == 0; attempt < 2; ++attempt) {
      if (attempt > 0) expand(at, solve(from, to));
      Pack sums[5] = {};
      for (Index j = 0; j < sizes_.size(); j += simd::lanes) {
        const auto within = [&](const Matrix& x) {
          return simd::load(&x(j, to)) - simd::load(&x(j, from));
        };
        const Pack term = within(sums_) + theta_ * within(weights_);
        for (int k = 0; k < 5; ++k) sums[k] += term * simd::load(&at.derivatives(j, k));
      }
      // The series' maximum, to fourth order in Newton's step.
      const double curvature = simd::sum(sums[2]), inverse = 1 / curvature;
      const double step = (count - simd::sum(sums[1])) * inverse;
      if (!(std::abs(step) < reach)) continue;
      const double third = simd::sum(sums[3]) * inverse, fourth = simd::sum(sums[4]) * inverse;
      const double bend = step * (step * (third * third / 8 - fourth / 24) - third / 6);
      const double loglik =
          count * at.log_rate - simd::sum(sums[0]) + curvature * step * step * (0.5 + bend);
      return std::max(0.0, 2 * (saturated_[to] - saturated_[from] - loglik));
    }
    return segment(from, to);
  }

  void expand(Expansion& at, double odds) const {
    at.odds = odds, at.log_rate = std::log(odds * theta_);
    at.derivatives.resize(sizes_.size(), 5);
    for (Index j = 0; j < sizes_.size(); j += simd::lanes) {
      const Pack own = odds * simd::load(&sizes_[j]), p = own / (1.0 + own), v = p / (1.0 + own);
      const Pack terms[] = {simd::log1p(own), p, v, v * (1.0 - 2.0 * p), v * (1.0 - 6.0 * v)};
      for (int k = 0; k < 5; ++k) simd::store(&at.derivatives(j, k), terms[k]);
    }
  }

  void accumulate(Matrix& sums, const Vector& values) const {
    sums.resize(shares_.rows(), line.end + 1);
    sums.col(0).setZero();
    for (int place = 0; place < line.end; ++place) {
      sums.col(place + 1) = sums.col(place);
      for (int i = line.first[place]; i < line.first[place + 1]; ++i)
        sums.col(place + 1) += values[i] * shares_.col(i);
    }
  }

  // The best rate over theta. The expected count is concave and rising in it, so Newton's method
  // converges from the Poisson estimate.
  double solve(int from, int to) const {
    const double count = counts_[to] - counts_[from];
    terms_ = sums_.col(to) - sums_.col(from) + theta_ * (weights_.col(to) - weights_.col(from));
    double odds = count / (theta_ * (exposure_[to] - exposure_[from]));
    for (int iteration = 0; iteration < 100; ++iteration) {
      Pack expected{}, slope{};
      for (Index j = 0; j < sizes_.size(); j += simd::lanes) {
        const Pack own = odds * simd::load(&sizes_[j]), rest = 1.0 / (1.0 + own);
        const Pack term = simd::load(&terms_[j]) * own * rest;
        expected += term, slope += term * rest;
      }
      const double step = (count - simd::sum(expected)) / simd::sum(slope);
      odds *= std::max(1 + step, 0.25);
      if (std::abs(step) < 1e-4) break;
    }
    return odds;
  }

  double depth_, theta_ = 1;
  Vector log_size_, sizes_;
  Vector y_, own_;  // Padded: the counts, and their saturated log-likelihoods.
  Vector exposure_, counts_, saturated_;  // Running sums by place.
  Matrix shares_;                         // Nodes by observations.
  Matrix weights_, sums_;                 // Nodes by places.
  mutable Vector terms_;
  mutable Expansion before_, after_;
};

}  // namespace genecurve::changepoint
