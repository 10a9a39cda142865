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
    const double before = whiten(values, own), after = remove(j, own, &r_(0, j), before);
    r_(j, j) = after > 1e-20 * before ? std::sqrt(after) : HUGE_VAL;
    const double scale = 1 / r_(j, j);
    for (Index i = 0; i < root.size(); i += simd::lanes)
      simd::store(own + i, simd::load(own + i) * scale);
  }

  // The weighted sum of squares that the first `size` columns leave.
  double fit(const double* response, Index size) {
    return remove(size, residual.data(), scores.data(), whiten(response, residual.data()));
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
  double whiten(const double* values, double* target) const {
    simd::Pack squares{};
    for (Index i = 0; i < root.size(); i += simd::lanes) {
      const simd::Pack value = simd::load(values + i) * simd::load(&root[i]);
      simd::store(target + i, value), squares += value * value;
    }
    return simd::sum(squares);
  }

  double remove(Index size, double* target, double* parts, double squares) const {
    const Index n = root.size();
    for (Index j = 0; j < size; ++j) {
      const double* column = &basis(0, j);
      simd::Pack dot{}, rest{};
      for (Index i = 0; i < n; i += simd::lanes)
        dot += simd::load(column + i) * simd::load(target + i);
      const double part = parts[j] = simd::sum(dot);
      for (Index i = 0; i < n; i += simd::lanes) {
        const simd::Pack value = simd::load(target + i) - part * simd::load(column + i);
        simd::store(target + i, value), rest += value * value;
      }
      if (j + 1 == size) squares = simd::sum(rest);
    }
    return squares;
  }

  Matrix r_;
};

}  // namespace genecurve::shape
