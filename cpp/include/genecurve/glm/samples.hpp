// A design of few samples, shared by all genes, and the packs in which genes go through it. Each
// lane of a pack is a gene, and no lane's result depends on its neighbours.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "genecurve/simd/pack.hpp"

namespace genecurve::glm {

using simd::Pack;
using Packs = std::vector<Pack>;
// Every array has a column per gene.
using ByGene = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using ByGeneView = Eigen::Ref<const ByGene>;

// Lanes past the last gene repeat it.
inline Pack read(const ByGeneView& array, Index row, Index first) {
  const double* source = array.data() + row * array.outerStride() + first;
  const Index count = array.cols() - first;
  if (count >= simd::lanes) return simd::load(source);
  Pack pack{};
  for (Index lane = 0; lane < simd::lanes; ++lane) pack[lane] = source[std::min(lane, count - 1)];
  return pack;
}

inline void write(ByGene& array, Index row, Index first, Pack pack) {
  const Index count = array.cols() - first;
  if (count >= simd::lanes) return simd::store(&array(row, first), pack);
  for (Index lane = 0; lane < count; ++lane) array(row, first + lane) = pack[lane];
}

// Samples with the same row of the model matrix. They share one linear predictor.
struct Stratum {
  struct Entry {
    Index column;
    double value;
  };
  std::vector<Entry> entries;  // The row's non-zeros, by increasing column.
  std::vector<Index> samples;
  Index position = 0;  // Among the strata.

  Pack dot(const Packs& coefficients) const {
    Pack total{};
    for (const Entry& entry : entries) total += entry.value * coefficients[entry.column];
    return total;
  }
};

// Columns are renumbered from the sparsest, so that a factor's levels stay a diagonal block and
// cost about linearly.
struct Samples {
  std::vector<Stratum> strata;
  std::vector<Index> columns;  // The caller's number for each of ours.
  Vector offset, size;         // Per sample.
  Index first_dense = 0;       // From here on, columns are mostly non-zero.
  Matrix dense;                // Those columns as rows, by strata, and then `tile` rows of zeros.
  static constexpr Index tile = 4;

  // `rows` are the distinct rows of the model matrix.
  Samples(const Matrix& rows, const Indices& row_of_sample, const Vector& offsets)
      : strata(rows.rows()), columns(rows.cols()), offset(offsets), size(offsets.array().exp()) {
    std::vector<Index> filled(columns.size());
    for (Index j = 0; j < rows.cols(); ++j)
      for (Index i = 0; i < rows.rows(); ++i) filled[j] += rows(i, j) != 0;
    std::iota(columns.begin(), columns.end(), 0);
    std::stable_sort(columns.begin(), columns.end(),
                     [&](Index a, Index b) { return filled[a] < filled[b]; });
    for (Index j = 0; j < rows.cols(); ++j)
      for (Index i = 0; i < rows.rows(); ++i)
        if (const double value = rows(i, columns[j]); value != 0)
          strata[i].entries.push_back({j, value});
    for (Index i = 0; i < count(); ++i) strata[row_of_sample[i]].samples.push_back(i);
    for (const Index count : filled) first_dense += 2 * count <= rows.rows();
    dense = Matrix::Zero(width() - first_dense + tile, rows.rows());
    for (Index i = 0; i < rows.rows(); ++i) {
      strata[i].position = i;
      for (Index j = first_dense; j < width(); ++j) dense(j - first_dense, i) = rows(i, columns[j]);
    }
  }

  Index count() const { return offset.size(); }
  Index width() const { return static_cast<Index>(columns.size()); }

  void read_coefficients(const ByGeneView& array, Index first, Packs& coefficients) const {
    for (Index j = 0; j < width(); ++j) coefficients[j] = read(array, columns[j], first);
  }

  void write_coefficients(ByGene& array, Index first, const Packs& coefficients) const {
    for (Index j = 0; j < width(); ++j) write(array, columns[j], first, coefficients[j]);
  }
};

}  // namespace genecurve::glm
