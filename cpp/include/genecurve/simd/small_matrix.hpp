// Kernels for matrices of about the size of one curve's basis, where Eigen's dynamic loops cost
// several times the arithmetic. Columns are padded to whole registers with zeros.
#pragma once

#include "genecurve/simd/pack.hpp"
#include "genecurve/spline/basis.hpp"

namespace genecurve::simd {

// One step of Gauss-Jordan elimination, on `height` registers of each column from `row` on. If the
// pivot's row is among them, it must be in the first.
template <int height, bool has_pivot>
[[gnu::always_inline]] inline void eliminate(double* data, Index stride, Index n, Index k,
                                             double reciprocal, Index row) {
  const Index end = padded(n);
  Index places[height];
  Pack column[height];
  for (int i = 0; i < height; ++i) {
    places[i] = row + i * lanes - (row + i * lanes < end ? 0 : end);
    column[i] = load(data + k * stride + places[i]) * reciprocal;
  }
  const auto on_row = positions() == static_cast<double>(k - row);
  if (has_pivot) column[0] = on_row ? broadcast(-reciprocal) : column[0];
  double* target = data;
  for (Index j = 0; j < n; ++j, target += stride) {
    const double multiple = target[k];
    for (int i = 0; i < height; ++i) {
      Pack old = load(target + places[i]);
      if (has_pivot && i == 0) old = (Pack)((Bits)old & ~(Bits)on_row);
      store(target + places[i], old - multiple * column[i]);
    }
  }
  for (int i = 0; i < height; ++i) store(data + k * stride + places[i], -column[i]);
}

// The step's last registers, which start with the pivot's and wrap around, are `height` in number.
template <int height>
bool invert(double* data, Index stride, Index n, double* pivots) {
  const Index end = padded(n);
  double pivot = n > 0 ? data[0] : 0;
  for (Index k = 0; k < n; ++k) {
    if (!(pivot > 0)) return false;
    if (pivots) pivots[k] = pivot;
    const double reciprocal = 1 / pivot, *next = data + (k + 1) * stride + k;
    // Found ahead of the step, so that the next division overlaps it.
    if (k + 1 < n) pivot = next[1] - next[0] * (next[1 - stride] * reciprocal);
    // Row k is read by every register, so the registers with it go last.
    const Index own = k / lanes * lanes;
    for (Index row = own + height * lanes; row < own + end; row += 3 * lanes)
      eliminate<3, false>(data, stride, n, k, reciprocal, row);
    eliminate<height, true>(data, stride, n, k, reciprocal, own);
  }
  return true;
}

// Inverts the positive definite n by n corner of `a`, whose rows are padded. Returns false if a
// pivot is not positive.
inline bool invert(Matrix& a, Index n, double* pivots = nullptr) {
  const Index rest = padded(n) / lanes % 3;
  return (rest == 1 ? invert<1> : rest == 2 ? invert<2> : invert<3>)(a.data(), a.rows(), n, pivots);
}

// The inverse of a positive definite matrix; NaN if it is not one.
inline Matrix inverse(const Matrix& matrix) {
  const Index n = matrix.rows();
  Matrix work = Matrix::Zero(padded(n), n);
  work.topRows(n) = matrix;
  if (!invert(work, n)) work.setConstant(std::nan(""));
  return work.topRows(n);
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
