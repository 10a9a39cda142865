// Takes drift out of rows that have an entry per observation. The drift is AR(1) within each
// subject, on top of independent noise. Differencing by its correlation leaves noise whose
// covariance is tridiagonal, so the work is linear.
#pragma once

#include "genecurve/shape/tiles.hpp"

namespace genecurve::shape {

// A whitened value is a sum of three terms, whose factors are these columns of the "taps".
enum Tap { own_value, previous_value, previous_result };

// The observations go by subject and then by time. `gaps` has the number of times since each one's
// predecessor, or -1 for a subject's first, and `roots` the roots of the weights. `share` is the
// drift's share of the variance. Also returns half the log determinant of the correlations.
inline std::pair<RowMajor, double> drift_taps(const Eigen::Ref<const Indices>& gaps,
                                              const Eigen::Ref<const Vector>& roots, double rho,
                                              double share) {
  RowMajor taps(gaps.size(), 3);
  Vector pivots(gaps.size());
  const double white = 1 - share;
  double last_root = 0, last_scale = 0, last_pivot = 1;
  for (Index i = 0; i < gaps.size(); ++i) {
    const double carried = gaps[i] < 0 || rho == 0 ? 0
                           : gaps[i] == 1          ? rho
                                                   : std::pow(rho, gaps[i]);
    // One step of Cholesky's factorisation.
    const double variance = share * (1 - carried * carried) + white * (1 + carried * carried);
    const double covariance = -white * carried;
    pivots[i] = variance - covariance * covariance / last_pivot;
    const double scale = 1 / std::sqrt(pivots[i]);
    taps(i, own_value) = scale * roots[i];
    taps(i, previous_value) = -scale * carried * last_root;
    taps(i, previous_result) = -scale * covariance * last_scale;
    last_root = roots[i], last_scale = scale, last_pivot = pivots[i];
  }
  return {std::move(taps), simd::sum_of_logs(pivots) / 2};
}

struct Whitener {
  Eigen::Ref<const Indices> order;  // The observations, by subject and then by time.
  Rows taps;
  // Orthonormal rows that are projected out: the whitened constant and covariates, or none at all.
  Rows basis;

  RowMajor whiten(const Rows& rows) const {
    RowMajor whitened(rows.rows(), rows.cols());
    for (Index row = 0; row < rows.rows(); ++row)
      whiten_row(rows.row(row).data(), &whitened(row, 0));
    return whitened;
  }

  // The product of each whitened row with its own curve, once that is whitened and has length 1.
  Vector along(const Rows& whitened, const Rows& curves) const {
    Vector products(curves.rows()), curve(order.size());
    for (Index row = 0; row < curves.rows(); ++row) {
      whiten_row(curves.row(row).data(), curve.data());
      const double length = std::sqrt(dot(curve.data(), curve.data()));
      products[row] = length == 0 ? 0 : dot(whitened.row(row).data(), curve.data()) / length;
    }
    return products;
  }

  // The transpose, for whitened rows.
  RowMajor back(const Rows& whitened) const {
    RowMajor rows(whitened.rows(), whitened.cols());
    for (Index row = 0; row < rows.rows(); ++row) {
      double later = 0, to_result = 0, to_value = 0;
      for (Index i = order.size() - 1; i >= 0; --i) {
        const double own = whitened(row, i) + to_result * later;
        rows(row, order[i]) = taps(i, own_value) * own + to_value * later;
        later = own, to_result = taps(i, previous_result), to_value = taps(i, previous_value);
      }
    }
    return rows;
  }

 private:
  void whiten_row(const double* values, double* target) const {
    const Index n = order.size();
    // A large level would cost digits.
    const double level = basis.rows() > 0 ? values[0] : 0;
    double previous = 0, result = 0;
    for (Index i = 0; i < n; ++i) {
      const double value = values[order[i]] - level;
      const double differenced = taps(i, own_value) * value + taps(i, previous_value) * previous;
      target[i] = result = differenced + taps(i, previous_result) * result;
      previous = value;
    }
    for (Index j = 0; j < basis.rows(); ++j) {
      const double *direction = basis.row(j).data(), part = dot(direction, target);
      for (Index i = 0; i < n; ++i) target[i] -= part * direction[i];
    }
  }

  // Eigen's would round according to where a row lies in memory.
  double dot(const double* a, const double* b) const {
    const Index n = order.size(), pair = 2 * simd::lanes;
    simd::Pack even{}, odd{};
    Index i = 0;
    for (; i + pair <= n; i += pair) {
      even += simd::load(a + i) * simd::load(b + i);
      odd += simd::load(a + i + simd::lanes) * simd::load(b + i + simd::lanes);
    }
    double total = simd::sum(even + odd);
    for (; i < n; ++i) total += a[i] * b[i];
    return total;
  }
};

}  // namespace genecurve::shape
