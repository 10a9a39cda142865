// Arrays with a row per gene, worked on a few genes at a time. Each gene has a lane of its own, so
// its digits never depend on the others.
#pragma once

#include <algorithm>
#include <vector>

#include "genecurve/fit/table.hpp"
#include "genecurve/interrupt.hpp"
#include "genecurve/simd/product.hpp"
#include "genecurve/simd/symmetric_eigen.hpp"
#include "genecurve/simd/wide.hpp"

namespace genecurve::judge {

using simd::Pack, simd::Wide;
using Rows = Eigen::Ref<const RowMajor>;
using Genes = std::vector<Index>;  // Rows of the arrays.
using Packs = std::vector<Pack>;
using Wides = std::vector<Wide>;

// The genes in the lanes of a Pack or a Wide. The lanes to spare repeat the last gene.
template <class Lanes>
struct Tile {
  static constexpr Index size = sizeof(Lanes) / sizeof(double);

  Index count;
  Index genes[size];

  // Of value(gene).
  template <class Value>
  Lanes of(Value value) const {
    if constexpr (std::is_same_v<Lanes, Pack>) {
      return pack_from(0, value);
    } else {
      return {pack_from(0, value), pack_from(simd::lanes, value),
              pack_from(2 * simd::lanes, value)};
    }
  }

  template <class Whole>
  Lanes column(const Whole& whole, Index j) const {
    return of([&](Index gene) { return whole(gene, j); });
  }

  template <class Whole>
  void get(const Whole& whole, Lanes* columns) const {
    for (Index j = 0; j < whole.cols(); ++j) columns[j] = column(whole, j);
  }

  template <class Whole>
  void put(const Lanes& values, Whole& whole, Index j) const {
    double entries[size];
    std::memcpy(entries, &values, sizeof entries);
    for (Index lane = 0; lane < count; ++lane) whole(genes[lane], j) = entries[lane];
  }

  template <class Whole>
  void put(const Lanes* columns, Whole& whole) const {
    for (Index lane = 0; lane < count; ++lane)
      for (Index j = 0; j < whole.cols(); ++j)
        std::memcpy(&whole(genes[lane], j),
                    reinterpret_cast<const char*>(columns + j) + lane * sizeof(double),
                    sizeof(double));
  }

  // The same lanes, in arrays where gene i has the row rows[i].
  Tile in(const Genes& rows) const {
    Tile other = *this;
    for (Index& gene : other.genes) gene = rows[gene];
    return other;
  }

 private:
  template <class Value>
  Pack pack_from(Index first, Value value) const {
    Pack pack{};
    for (Index lane = 0; lane < simd::lanes; ++lane) pack[lane] = value(genes[first + lane]);
    return pack;
  }
};

// Over the genes from 0 up to `n_genes`.
template <class Lanes, class Visit>
void for_each_tile(Index n_genes, Visit visit) {
  for (Index first = 0; first < n_genes; first += Tile<Lanes>::size) {
    Tile<Lanes> tile{std::min(Tile<Lanes>::size, n_genes - first), {}};
    for (Index lane = 0; lane < tile.size; ++lane)
      tile.genes[lane] = first + std::min(lane, tile.count - 1);
    visit(tile);
  }
}

// Of each lane with the same vector.
inline Pack dot(const Pack* a, const double* b, Index count) {
  Pack sums[4] = {};
  Index k = 0;
  for (; k + 4 <= count; k += 4)
    for (int j = 0; j < 4; ++j) sums[j] += a[k + j] * b[k + j];
  for (; k < count; ++k) sums[0] += a[k] * b[k];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

inline Pack dot(const Packs& a, const Packs& b) { return simd::dot(a.data(), b.data(), a.size()); }

// One over the length that has this square, or zero if there is none.
inline Pack inverse_length(Pack squares) {
  return squares > 0 ? 1.0 / simd::sqrt(squares) : Pack{};
}

// By Gram and Schmidt, twice over. Each column then spans what it did with those before it.
inline void make_orthonormal(Matrix& columns) {
  for (Index j = 0; j < columns.cols(); ++j) {
    for (Index k = 0; k < 2 * j; ++k) {
      allow_interrupt(columns.rows());
      columns.col(j) -= columns.col(k % j).dot(columns.col(j)) * columns.col(k % j);
    }
    columns.col(j).normalize();
  }
}

// rows * matrix. A library's product would round each row according to its position.
inline RowMajor each_times(const Rows& rows, const Rows& matrix) {
  Matrix padded = Matrix::Zero(simd::padded(matrix.cols()), matrix.rows());
  padded.topRows(matrix.cols()) = matrix.transpose();
  Matrix product = Matrix::Zero(padded.rows(), rows.rows());
  simd::add_product(product, padded, rows.transpose());
  return product.topRows(matrix.cols()).transpose();
}

}  // namespace genecurve::judge
