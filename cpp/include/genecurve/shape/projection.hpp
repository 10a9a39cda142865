// Weighted least squares by modified Gram-Schmidt, a column at a time, so that fits which share
// their first columns share that work.
#pragma once

#include <cmath>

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
        r_(most, most) {}

  // Makes column j of the basis from the columns before it. A redundant one becomes zero.
  void set_column(Index j, const double* values) {
    double* own = &basis(0, j);
    const double after = remove(j, values, own, &r_(0, j));
    const double before = after + r_.col(j).head(j).squaredNorm();
    r_(j, j) = after > 1e-20 * before ? std::sqrt(after) : HUGE_VAL;
    const double scale = 1 / r_(j, j);
    for (Index i = 0, n = root.size(); i < n; i += simd::lanes)
      simd::store(own + i, simd::load(own + i) * scale);
  }

  // The weighted sum of squares that the first `size` columns leave.
  double fit(const double* response, Index size) {
    return remove(size, response, residual.data(), scores.data());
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
  // Sets `target` to value(i), and returns its product with `other`, which may be itself.
  template <class Value>
  double sweep(double* target, const double* other, Value value) const {
    const auto term = [&](Index i) {
      const simd::Pack own = value(i);
      simd::store(target + i, own);
      return own * simd::load(other + i);
    };
    // Independent sums hide the latency of each addition.
    simd::Pack even{}, odd{};
    Index i = 0;
    for (const Index n = root.size(); i + simd::lanes < n; i += 2 * simd::lanes)
      even += term(i), odd += term(i + simd::lanes);
    return simd::sum(even + odd + (i < root.size() ? term(i) : simd::Pack{}));
  }

  // Leaves in `target` the weighted values less their `parts` on the first `size` columns, and
  // returns its sum of squares. The sweep that takes out one part also finds the next.
  double remove(Index size, const double* values, double* target, double* parts) const {
    const auto next = [&](Index j) { return j < size ? &basis(0, j) : target; };
    double product = sweep(target, next(0), [=, roots = root.data()](Index i) {
      return simd::load(values + i) * simd::load(roots + i);
    });
    for (Index j = 0; j < size; ++j)
      product =
          sweep(target, next(j + 1), [=, part = parts[j] = product, column = next(j)](Index i) {
            return simd::load(target + i) - part * simd::load(column + i);
          });
    return product;
  }

  Matrix r_;
};

}  // namespace genecurve::shape
