// Arrays with a row per gene, worked on a few genes at a time. Each gene has a lane of its own, so
// its digits never depend on the others.
#pragma once

#include "genecurve/fit/table.hpp"
#include "genecurve/simd/math.hpp"
#include "genecurve/simd/product.hpp"

namespace genecurve::shape {

using Rows = Eigen::Ref<const RowMajor>;

struct Tile {
  Index first, count;

  Index height() const { return simd::padded(count); }

  // These genes' rows, stored by column. The lanes to spare repeat the last gene.
  template <class Whole>
  Matrix of(const Whole& whole) const {
    Matrix part(height(), whole.cols());
    for (Index row = 0; row < part.rows(); ++row)
      part.row(row) = whole.row(first + std::min(row, count - 1));
    return part;
  }

  template <class Whole>
  void put(const Matrix& part, Whole& whole) const {
    whole.middleRows(first, count) = part.topRows(count);
  }
};

// Three registers of genes suit `simd::add_product`.
template <class Visit>
void for_each_tile(Index n_genes, Visit visit) {
  constexpr Index size = 3 * simd::lanes;
  for (Index first = 0; first < n_genes; first += size)
    visit(Tile{first, std::min(size, n_genes - first)});
}

// The register of genes that starts at `row`.
inline simd::Pack pack_at(const Matrix& part, Index row, Index column) {
  return simd::load(part.data() + column * part.rows() + row);
}

inline void set_pack(Matrix& part, Index row, Index column, simd::Pack values) {
  simd::store(part.data() + column * part.rows() + row, values);
}

// Sets the first columns of `target` to a b.
inline void set_product(Matrix& target, const simd::Strided& a, const simd::Strided& b) {
  target.leftCols(b.cols).setZero();
  simd::add_product(target, a, b);
}

// The log of the sum of the exponentials of the first `count` columns, which must be finite.
inline simd::Pack log_sum_exp(const Matrix& logs, Index row, Index count) {
  simd::Pack top = pack_at(logs, row, 0), total{};
  for (Index j = 1; j < count; ++j) top = simd::max(top, pack_at(logs, row, j));
  for (Index j = 0; j < count; ++j) total += simd::exp(pack_at(logs, row, j) - top);
  return top + simd::log(total);
}

// rows * matrix. A library's product would round each row according to its position.
inline RowMajor each_times(const Rows& rows, const Rows& matrix) {
  Matrix padded = Matrix::Zero(simd::padded(matrix.cols()), matrix.rows());
  padded.topRows(matrix.cols()) = matrix.transpose();
  Matrix product = Matrix::Zero(padded.rows(), rows.rows());
  simd::add_product(product, padded, rows.transpose());
  return product.topRows(matrix.cols()).transpose();
}

}  // namespace genecurve::shape
