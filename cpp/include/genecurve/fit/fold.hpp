// Symmetric matrices over a design's columns, in room that is linear in the levels of one factor.
//
// No cell has two levels of a factor, so their block is diagonal. Every column is stored, but those
// levels share one row, which holds the diagonal. In the other columns that row means nothing.
// With no levels folded, a matrix is stored whole.
#pragma once

#include "genecurve/matrix/storage.hpp"

namespace genecurve {

struct Fold {
  Range levels;
  Index n_columns = 0;

  bool is_empty() const { return levels.size() == 0; }
  Index n_rows() const { return n_columns - (is_empty() ? 0 : levels.size() - 1); }
  Matrix zero() const { return Matrix::Zero(n_rows(), n_columns); }

  // Where a column's own entries lie in the others.
  Index row(Index column) const {
    if (is_empty() || column < levels.begin) return column;
    return column < levels.end ? levels.begin : column - levels.size() + 1;
  }

  Indices rows(const Indices& columns) const {
    return columns.unaryExpr([this](int column) { return static_cast<int>(row(column)); });
  }

  double at(const Matrix& m, Index a, Index b) const {
    if (!holds(a)) return m(row(a), b);
    return a == b || !holds(b) ? m(row(b), a) : 0;
  }

  Matrix block(const Matrix& m, const Indices& a, const Indices& b) const {
    return Matrix::NullaryExpr(a.size(), b.size(),
                               [&](Index i, Index j) { return at(m, a[i], b[j]); });
  }

  Vector diagonal(const Matrix& m) const {
    return Vector::NullaryExpr(n_columns, [&](Index j) { return m(row(j), j); });
  }

  // M v.
  Vector times(const Matrix& m, const Vector& v) const {
    if (is_empty()) return m * v;
    const Index after = n_columns - levels.end;
    Vector others(n_rows());
    others << v.head(levels.begin), 0, v.tail(after);
    Vector result = m.transpose() * others;
    const auto of_levels = m.middleCols(levels.begin, levels.size());
    const auto own = v.segment(levels.begin, levels.size());
    others.noalias() = of_levels * own;
    result.head(levels.begin) += others.head(levels.begin);
    result.tail(after) += others.tail(after);
    result.segment(levels.begin, levels.size()) +=
        of_levels.row(levels.begin).transpose().cwiseProduct(own);
    return result;
  }

  // The diagonal of A B.
  Vector diagonal_of_product(const Matrix& a, const Matrix& b) const {
    if (is_empty()) return a.cwiseProduct(b).colwise().sum();
    return times(a.cwiseProduct(b), Vector::Ones(n_columns));
  }

 private:
  bool holds(Index column) const { return levels.begin <= column && column < levels.end; }
};

}  // namespace genecurve
