// Single passes over a rectangle of the matrix.
#pragma once

#include <cmath>
#include <cstring>

#include "genecurve/matrix/storage.hpp"

namespace genecurve {

struct Survey {
  Vector cell_totals, gene_totals;
  Indices gene_detections;
  double smallest = 0, largest = 0;
  bool whole = true;
};

// A NaN or an infinity shows in the totals of its cell and its gene.
inline Survey survey(const Storage& storage, Range cells, Range genes) {
  Vector cell_totals = Vector::Zero(cells.size()), gene_totals = Vector::Zero(genes.size());
  Indices detections = Indices::Zero(genes.size());
  double smallest = 0, largest = 0, fraction = 0;
  storage.for_each(cells, genes, [&](Index cell, Index gene, double value) {
    cell_totals[cell] += value;
    gene_totals[gene] += value;
    ++detections[gene];
    smallest = std::min(smallest, value);
    largest = std::max(largest, value);
    fraction = std::max(fraction, value - std::floor(value));
  });
  return {cell_totals, gene_totals, detections, smallest, largest, fraction == 0};
}

// Adds to `sums`, which is genes by groups. A cell with a negative group is left out.
inline void add_cells(const Storage& storage, Range cells, Range genes,
                      const Eigen::Ref<const Indices>& group_of_cell, Eigen::Ref<Matrix> sums) {
  const int* groups = group_of_cell.data() + cells.begin;
  storage.for_each(cells, genes, [&](Index cell, Index gene, double value) {
    if (groups[cell] >= 0) sums(gene, groups[cell]) += value;
  });
}

inline Matrix sum_cells(const Storage& storage, Range cells, Range genes,
                        const Eigen::Ref<const Indices>& group_of_cell, Index n_groups) {
  Matrix sums = Matrix::Zero(genes.size(), n_groups);
  add_cells(storage, cells, genes, group_of_cell, sums);
  return sums;
}

// Each cell's weighted total.
inline Vector sum_genes(const Storage& storage, Range cells, Range genes,
                        const Eigen::Ref<const Vector>& weight_of_gene) {
  Vector sums = Vector::Zero(cells.size());
  storage.for_each(cells, genes, [&](Index cell, Index gene, double value) {
    sums[cell] += value * weight_of_gene[genes.begin + gene];
  });
  return sums;
}

// Adding the rectangles' checksums gives one that does not depend on how the matrix is stored.
inline std::uint64_t checksum(const Storage& storage, Range cells, Range genes) {
  const auto mix = [](std::uint64_t x) {
    x = (x ^ x >> 32) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 29) * 0x9e3779b97f4a7c15;
    return x ^ x >> 32;
  };
  std::uint64_t total = 0;
  storage.for_each(cells, genes, [&](Index cell, Index gene, double value) {
    std::uint64_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    total += mix(bits + mix((cells.begin + cell) << 32 | (genes.begin + gene)));
  });
  return total;
}

// Copies a rectangle gene by gene. `next` starts as where each gene's entries begin.
template <class Value, class Place>
void copy_by_gene(const Storage& storage, Range cells, Range genes, std::vector<std::int64_t> next,
                  Value* values, Place* places) {
  std::int64_t* cursor = next.data();
  storage.for_each(cells, genes, [=](Index cell, Index gene, double value) {
    const std::int64_t at = cursor[gene]++;
    values[at] = static_cast<Value>(value);
    places[at] = static_cast<Place>(cell);
  });
}

}  // namespace genecurve
