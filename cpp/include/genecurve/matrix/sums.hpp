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

namespace detail {

inline void count_non_zeros(const double* values, Index n, int* __restrict counts) {
  for (Index i = 0; i < n; ++i) counts[i] += values[i] != 0;
}

}  // namespace detail

// A NaN or an infinity shows in the totals of its cell and its gene.
inline Survey survey(const Storage& storage, Range cells, Range genes) {
  Vector cell_totals = Vector::Zero(cells.size()), gene_totals = Vector::Zero(genes.size());
  Indices detections = Indices::Zero(genes.size());
  const bool by_cell = storage.lines_are_cells();
  double* of_line = (by_cell ? cell_totals : gene_totals).data();
  double* of_place = (by_cell ? gene_totals : cell_totals).data();
  int* detected = detections.data();
  double smallest = 0, largest = 0, fraction = 0;
  const auto take = [&](Index line, const auto& values) {
    of_line[line] = values.sum();
    smallest = std::min(smallest, values.minCoeff());
    largest = std::max(largest, values.maxCoeff());
    if (fraction == 0) fraction = (values - values.floor()).maxCoeff();
  };
  if (const Dense* dense = storage.dense(); dense && cells.size() && genes.size()) {
    dense->for_each_whole_line(cells, genes, [&](Index line, const Vector& values) {
      take(line, values.array());
      Vector::Map(of_place, values.size()) += values;
      if (by_cell)
        detail::count_non_zeros(values.data(), values.size(), detected);
      else
        detected[line] = static_cast<int>((values.array() != 0).count());
    });
  } else {
    storage.for_each_line(cells, genes,
                          [&](Index line, Index n, const int* places, const double* values) {
                            if (n == 0) return;
                            take(line, Eigen::ArrayXd::Map(values, n));
                            if (by_cell) {
                              for (Index i = 0; i < n; ++i)
                                of_place[places[i]] += values[i], ++detected[places[i]];
                            } else {
                              for (Index i = 0; i < n; ++i) of_place[places[i]] += values[i];
                              detected[line] = static_cast<int>(n);
                            }
                          });
  }
  return {std::move(cell_totals), std::move(gene_totals), std::move(detections), smallest, largest,
          fraction == 0};
}

// Adds to `sums`, which is genes by groups. A cell with a negative group is left out.
inline void add_cells(const Storage& storage, Range cells, Range genes,
                      const Eigen::Ref<const Indices>& group_of_cell, Eigen::Ref<Matrix> sums) {
  const int* groups = group_of_cell.data() + cells.begin;
  if (storage.dense() && storage.lines_are_cells())
    return storage.dense()->for_each_whole_line(cells, genes,
                                                [&](Index cell, const Vector& values) {
                                                  if (groups[cell] >= 0)
                                                    sums.col(groups[cell]) += values;
                                                });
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
  const double* weights = weight_of_gene.data() + genes.begin;
  if (storage.dense() && storage.lines_are_cells()) {
    storage.dense()->for_each_whole_line(cells, genes, [&](Index cell, const Vector& values) {
      sums[cell] = values.dot(Vector::Map(weights, genes.size()));
    });
    return sums;
  }
  storage.for_each_line(
      cells, genes, [&](Index line, Index n, const int* places, const double* values) {
        if (!storage.lines_are_cells()) {
          const double weight = weights[line];
          for (Index i = 0; weight != 0 && i < n; ++i) sums[places[i]] += values[i] * weight;
          return;
        }
        // Two running sums halve the chain of dependent additions.
        double even = n % 2 ? values[n - 1] * weights[places[n - 1]] : 0, odd = 0;
        for (Index i = 1; i < n; i += 2)
          even += values[i - 1] * weights[places[i - 1]], odd += values[i] * weights[places[i]];
        sums[line] = even + odd;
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

}  // namespace genecurve
