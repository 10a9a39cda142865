// Kernels for matrices of about the size of one curve's basis, where Eigen's dynamic loops cost
// several times the arithmetic. Columns are padded to whole registers with zeros.
#pragma once

#include "genecurve/simd/pack.hpp"
#include "genecurve/spline/basis.hpp"

namespace genecurve::simd {

// Gauss-Jordan inversion of the positive definite n by n corner of `a`, whose rows are padded.
// Returns false if a pivot is not positive.
inline bool invert(Matrix& a, Index n) {
  const Pack lane = positions();
  const Index stride = a.rows();
  double* data = a.data();
  for (Index k = 0; k < n; ++k) {
    double* pivot = data + k * stride;
    if (!(pivot[k] > 0)) return false;
    const double reciprocal = 1 / pivot[k];
    // Row k is read by every register, so the register that holds it goes last.
    const Index own = k / lanes * lanes;
    for (Index i = 0; i < n; i += lanes) {
      if (i == own) continue;
      const Pack column = load(pivot + i) * reciprocal;
      for (Index j = 0; j < n; ++j)
        store(data + j * stride + i, load(data + j * stride + i) - data[j * stride + k] * column);
      store(pivot + i, -column);
    }
    const auto on_row = lane == static_cast<double>(k - own);
    const Pack column = (on_row ? broadcast(-1) : load(pivot + own)) * reciprocal;
    const Pack kept = on_row ? Pack{} : broadcast(1);
    for (Index j = 0; j < n; ++j) {
      double* target = data + j * stride;
      store(target + own, load(target + own) * kept - target[k] * column);
    }
    store(pivot + own, -column);
  }
  return true;
}

// The inverse of a positive definite matrix; NaN if it is not one.
inline Matrix inverse(const Matrix& matrix) {
  const Index n = matrix.rows();
  Matrix work = Matrix::Zero(padded(n), n);
  work.topRows(n) = matrix;
  if (!invert(work, n)) work.setConstant(std::nan(""));
  return work.topRows(n);
}

// target[j] += x_j . v for the `count` columns from `x` on, each `size` long and `stride` apart.
inline void add_dots(double* target, const double* x, Index stride, Index count, const double* v,
                     Index size) {
  Index j = 0;
  for (; j + 3 <= count; j += 3, x += 3 * stride) {
    Pack a{}, b{}, c{};
    for (Index i = 0; i < size; i += lanes) {
      const Pack value = load(v + i);
      a += value * load(x + i), b += value * load(x + stride + i),
          c += value * load(x + 2 * stride + i);
    }
    target[j] += sum(a), target[j + 1] += sum(b), target[j + 2] += sum(c);
  }
  for (; j < count; ++j, x += stride) {
    Pack a{};
    for (Index i = 0; i < size; i += lanes) a += load(v + i) * load(x + i);
    target[j] += sum(a);
  }
}

// target += piece * (a, b, c, d).
inline void add_product(double* target, const Piece& piece, double a, double b, double c,
                        double d) {
  const Index n = piece.rows();
  const double* p = piece.data();
  for (Index i = 0; i < n; i += lanes)
    store(target + i, load(target + i) + a * load(p + i) + b * load(p + n + i) +
                          c * load(p + 2 * n + i) + d * load(p + 3 * n + i));
}

// target += piece * M * piece' on the first `width` columns, where M(a, b) = moments[a + b].
inline void add_hankel_form(Matrix& target, const Piece& piece, Index width,
                            const double* moments) {
  const Index n = piece.rows(), stride = target.rows();
  const double* p = piece.data();
  for (Index i = 0; i < n; i += lanes) {
    const Pack p0 = load(p + i), p1 = load(p + n + i), p2 = load(p + 2 * n + i),
               p3 = load(p + 3 * n + i);
    const auto mixed = [&](const double* m) {
      return m[0] * p0 + m[1] * p1 + m[2] * p2 + m[3] * p3;
    };
    const Pack t0 = mixed(moments), t1 = mixed(moments + 1), t2 = mixed(moments + 2),
               t3 = mixed(moments + 3);
    double* column = target.data() + i;
    for (Index j = 0; j < width; ++j, column += stride)
      store(column,
            load(column) + t0 * p[j] + t1 * p[n + j] + t2 * p[2 * n + j] + t3 * p[3 * n + j]);
  }
}

// The 7 coefficients of the polynomial x(u)' V x(u), where x(u) = piece * (1, u, u^2, u^3).
inline void quadratic_form(const Matrix& v, const Piece& piece, Index width, double* coefficients) {
  const Index n = piece.rows(), stride = v.rows();
  const double* p = piece.data();
  Pack c[7] = {};
  for (Index i = 0; i < n; i += lanes) {
    Pack t[4] = {};
    for (Index j = 0; j < width; ++j)
      for (Index a = 0; a < 4; ++a) t[a] += load(v.data() + j * stride + i) * p[a * n + j];
    for (Index a = 0; a < 4; ++a)
      for (Index b = 0; b < 4; ++b) c[a + b] += t[a] * load(p + b * n + i);
  }
  for (Index power = 0; power < 7; ++power) coefficients[power] = sum(c[power]);
}

}  // namespace genecurve::simd
