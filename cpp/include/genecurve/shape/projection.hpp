// Weighted least squares by modified Gram-Schmidt. Fits that share their first columns share that
// work.
#pragma once

#include <algorithm>
#include <cmath>

#include "genecurve/interrupt.hpp"
#include "genecurve/shape/in_groups.hpp"
#include "genecurve/simd/pack.hpp"

namespace genecurve::shape {

// Every vector is padded with zeros to whole registers.
class Projection {
 public:
  Projection(Index n, Index most)
      : root(Vector::Zero(simd::padded(n))),
        residual(root),
        scores(most),
        basis(root.size(), most),
        unscaled_(root.size(), most),
        r_(most, most),
        products_(most + 1) {}

  // The weighted sum of squares that the first `size` columns of x leave. The basis is kept for the
  // first `ready`, which are as in the last fit. A redundant column becomes zero there.
  double fit(const Matrix& x, Index ready, Index size, const double* response) {
    // The response is treated as one more column.
    const auto column = [&](Index j) { return j < size ? &unscaled_(0, j) : residual.data(); };
    ready = std::min(ready, size);
    in_groups(ready, size + 1, [&](Index first, auto count) {
      const double *sources[count], *roots = root.data();
      for (int k = 0; k < count; ++k) sources[k] = first + k < size ? &x(0, first + k) : response;
      sweep<count>(column, first, column(0), [&](int k, const double*, Index i) {
        return simd::load(sources[k] + i) * simd::load(roots + i);
      });
    });
    for (Index j = 0; j < size; ++j) {
      if (j >= ready) finish_column(j);
      const double scale = 1 / r_(j, j), *own = column(j);
      in_groups(std::max(j + 1, ready), size + 1, [&](Index first, auto count) {
        double parts[count];
        for (int k = 0; k < count; ++k) {
          double& part = first + k < size ? r_(j, first + k) : scores[j];
          part = products_[first + k] * scale;
          parts[k] = part * scale;
        }
        sweep<count>(column, first, column(j + 1), [&](int k, const double* target, Index i) {
          return simd::load(target + i) - parts[k] * simd::load(own + i);
        });
      });
    }
    return products_[size];
  }

  // Of the last fit. A redundant column's is zero.
  void coefficients(Index size, Vector& result) const {
    for (Index j = size - 1; j >= 0; --j) {
      double rest = scores[j];
      for (Index later = j + 1; later < size; ++later) rest -= r_(j, later) * result[later];
      result[j] = rest / r_(j, j);
    }
  }

  // Of the coefficients, per unit of noise. A redundant column's variance is infinite.
  Matrix covariance(Index size) const {
    Matrix inverse = Matrix::Identity(size, size);
    for (Index column = 0; column < size; ++column)
      for (Index j = column; j >= 0; --j) {
        for (Index k = j + 1; k <= column; ++k) inverse(j, column) -= r_(j, k) * inverse(k, column);
        inverse(j, column) /= r_(j, j);
      }
    Matrix result = inverse.lazyProduct(inverse.transpose());
    for (Index j = 0; j < size; ++j)
      if (r_(j, j) == HUGE_VAL) result(j, j) = HUGE_VAL;
    return result;
  }

  Vector root;      // Of the weights.
  Vector residual;  // Times `root`, as is the basis.
  Vector scores;    // The response on each column of the basis.
  Matrix basis;

 private:
  // Sets some columns to their new values, and finds their products with `next`, which may be the
  // first of them. So the sweep that takes out one part also finds the next.
  template <int count, class Column, class Value>
  void sweep(Column column, Index first, const double* next, Value value) {
    const Index n = root.size();
    allow_interrupt(n);
    double* targets[count];
    for (int k = 0; k < count; ++k) targets[k] = column(first + k);
    const auto add = [&](simd::Pack* sums, Index i) {
      simd::Pack own[count];
      for (int k = 0; k < count; ++k) own[k] = value(k, targets[k], i);
      for (int k = 0; k < count; ++k) simd::store(targets[k] + i, own[k]);
      const simd::Pack other = simd::load(next + i);
      for (int k = 0; k < count; ++k) sums[k] += own[k] * other;
    };
    // Independent sums hide the latency of each addition.
    simd::Pack even[count] = {}, odd[count] = {};
    Index i = 0;
    for (; i + simd::lanes < n; i += 2 * simd::lanes) {
      add(even, i);
      add(odd, i + simd::lanes);
    }
    if (i < n) add(even, i);
    for (int k = 0; k < count; ++k) products_[first + k] = simd::sum(even[k] + odd[k]);
  }

  // Once the columns before it have been taken out.
  void finish_column(Index j) {
    double before = products_[j];
    for (Index k = 0; k < j; ++k) before += r_(k, j) * r_(k, j);
    r_(j, j) = products_[j] > 1e-20 * before ? std::sqrt(products_[j]) : HUGE_VAL;
    const double scale = 1 / r_(j, j);
    for (Index i = 0, n = root.size(); i < n; i += simd::lanes)
      simd::store(&basis(i, j), simd::load(&unscaled_(i, j)) * scale);
  }

  // Sweeps use these columns, so that a kept one rounds as a new one does. Otherwise a gene's last
  // digits would depend on the gene before it.
  Matrix unscaled_;
  Matrix r_;
  Vector products_;  // Of each column with the one that is taken out next.
};

}  // namespace genecurve::shape
