// Takes drift out of curves that have an entry per observation. Differencing by the drift's
// correlation leaves noise whose covariance is tridiagonal, so the work is linear.
#pragma once

#include "genecurve/judge/observations.hpp"
#include "genecurve/judge/tiles.hpp"

namespace genecurve::judge {

// A whitened value is a sum of three terms, with these factors.
template <class Number>
struct Taps {
  Number own_value, previous_value, previous_result;

  template <class Value>
  Value operator()(Value value, Value previous, Value result) const {
    return own_value * value + previous_value * previous + previous_result * result;
  }
};

// Cholesky's factorisation of that covariance, an observation at a time, for a drift in each lane.
class TapMaker {
 public:
  TapMaker(const Observations& observations, Pack rho, Pack share)
      : observations_(observations), rho_(rho), share_(share) {}

  Taps<Pack> next() {
    const int gap = observations_.gaps[count_];
    const double root = observations_.roots[count_++];
    // Along evenly spaced times the factors soon stop changing, and so need no more roots.
    if (gap != gap_ || !is_steady_) factor(gap);
    const Taps<Pack> taps{scale_ * root, carried_ * last_root_, feedback_};
    last_root_ = root;
    log_pivots_.add(pivot_);
    return taps;
  }

  // Of the correlations so far.
  Pack log_determinant() const { return log_pivots_.value(); }

 private:
  void factor(int gap) {
    Pack rho = gap < 0 ? Pack{} : rho_;
    for (Index lane = 0; gap >= 0 && gap != 1 && lane < simd::lanes; ++lane)
      if (rho[lane] > 0) rho[lane] = std::pow(rho[lane], gap);
    const Pack white = 1.0 - share_, covariance = -white * rho;
    const Pack variance = share_ * (1.0 - rho * rho) + white * (1.0 + rho * rho);
    const Pack pivot = variance - covariance * covariance / pivot_;
    const Pack scale = 1.0 / simd::sqrt(pivot);
    is_steady_ = !simd::any(pivot != pivot_);
    carried_ = -scale * rho;
    feedback_ = -scale * covariance * scale_;
    gap_ = gap;
    pivot_ = pivot;
    scale_ = scale;
  }

  const Observations& observations_;
  Pack rho_, share_;
  Pack pivot_ = simd::broadcast(1), scale_ = simd::broadcast(1), carried_{}, feedback_{};
  simd::LogSum log_pivots_;
  double last_root_ = 0;
  Index count_ = 0;
  int gap_ = -2;
  bool is_steady_ = false;
};

// For one drift, and a curve in each lane. It takes out the level and the covariates too.
class Whitener {
 public:
  Whitener(const Observations& observations, Drift drift)
      : observations(observations), basis_(size(), 1 + observations.samples.covariates.cols()) {
    TapMaker maker(observations, simd::broadcast(drift.rho), simd::broadcast(drift.share));
    taps_.reserve(size());
    for (Index i = 0; i < size(); ++i) {
      const Taps<Pack> own = maker.next();
      taps_.push_back({own.own_value[0], own.previous_value[0], own.previous_result[0]});
    }
    decorrelate([](int) { return 1.0; }, &basis_(0, 0));
    for (Index j = 1; j < basis_.cols(); ++j)
      decorrelate([&](int i) { return observations.samples.covariates(i, j - 1); }, &basis_(0, j));
    make_orthonormal(basis_);
    line_ = whitened(observations.unit_time).normalized();
  }

  Index size() const { return observations.size(); }

  // Of the curves that have value(i) at each position in time order.
  template <class Value>
  void whiten(Value value, Packs& result) const {
    result.resize(size());
    // A large level would cost digits.
    decorrelate([&, level = value(0)](int i) { return value(i) - level; }, result.data());
    for (Index j = 0; j < basis_.cols(); ++j) take_out(&basis_(0, j), result);
  }

  void whiten(const Tile<Pack>& tile, const Rows& rows, Packs& result) const {
    whiten([&](int i) { return tile.column(rows, i); }, result);
  }

  // A step at each lane's place, which is the rank of the first time after it.
  void whiten_step(Pack places, Packs& result) const {
    const double* ranks = observations.ranks.data();
    whiten([=](int i) { return ranks[i] >= places ? simd::broadcast(1) : Pack{}; }, result);
  }

  // The transpose. It turns whitened curves into their products with each observation, whitened.
  void back(const Packs& whitened, Packs& result) const {
    allow_interrupt(size());
    result.resize(size());
    Pack later{};
    Taps<double> next{};
    for (Index i = size() - 1; i >= 0; --i) {
      const Pack own = whitened[i] + next.previous_result * later;
      result[observations.order[i]] = taps_[i].own_value * own + next.previous_value * later;
      later = own;
      next = taps_[i];
    }
  }

  // The product with time, whitened and at length 1.
  Pack along_line(const Packs& whitened) const {
    return dot(whitened.data(), line_.data(), size());
  }

  void remove_line(Packs& whitened) const { take_out(line_.data(), whitened); }

  // That of a slow change, over what it would be with independent noise and no covariates.
  double trend_variance() const {
    const Vector &ranks = observations.ranks, &weights = observations.samples.weight;
    const double middle = weights.dot(ranks) / weights.sum();
    return (weights.array() * (ranks.array() - middle).square()).sum() /
           whitened(ranks).squaredNorm();
  }

  const Observations& observations;

 private:
  template <class Value, class Number>
  void decorrelate(Value value, Number* result) const {
    allow_interrupt(size());
    const int* order = observations.order.data();
    const Taps<double>* taps = taps_.data();
    Number previous{}, last{};
    for (Index i = 0, n = size(); i < n; ++i) {
      const Number own = value(order[i]);
      result[i] = last = taps[i](own, previous, last);
      previous = own;
    }
  }

  void take_out(const double* direction, Packs& curves) const {
    allow_interrupt(size());
    Pack* own = curves.data();
    const Pack part = dot(own, direction, size());
    for (Index i = 0, n = size(); i < n; ++i) own[i] -= part * direction[i];
  }

  Vector whitened(const Vector& values) const {
    Vector result(size());
    decorrelate([&](int i) { return values[i]; }, result.data());
    for (Index j = 0; j < basis_.cols(); ++j) result -= basis_.col(j).dot(result) * basis_.col(j);
    return result;
  }

  std::vector<Taps<double>> taps_;
  Matrix basis_;  // Orthonormal: the whitened constant and covariates.
  Vector line_;
};

// To length 1, unless they are zero.
inline void normalise(Packs& curves) {
  const Pack scale = inverse_length(dot(curves, curves));
  for (Pack& entry : curves) entry *= scale;
}

// The product of values at length 1 with curves that are brought to it.
inline Pack along(const Packs& values, const Packs& curves) {
  return dot(values, curves) * inverse_length(dot(curves, curves));
}

}  // namespace genecurve::judge
