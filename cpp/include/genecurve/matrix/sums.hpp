// Single passes over a rectangle of the matrix.
#pragma once

#include <cmath>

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

// Genes by groups. A cell with a negative group is left out.
inline Matrix sum_cells(const Storage& storage, Range cells, Range genes,
                        const Eigen::Ref<const Indices>& group_of_cell, Index n_groups) {
  Matrix sums = Matrix::Zero(genes.size(), n_groups);
  storage.for_each(cells, genes, [&](Index cell, Index gene, double value) {
    const int group = group_of_cell[cells.begin + cell];
    if (group >= 0) sums(gene, group) += value;
  });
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

}  // namespace genecurve
