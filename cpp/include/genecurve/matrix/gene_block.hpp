// Genes out of any storage. Every format gives the same entries, and so the same fit.
#pragma once

#include "genecurve/matrix/storage.hpp"

namespace genecurve {

// A view of one gene's non-zero values, in the order of the cells.
struct Gene {
  const int* cells;
  const double* values;
  Index size;
};

namespace detail {

// Nearby genes share a sweep over the cells; across a wider gap, seeking beats reading.
template <class Visit>
void for_each_in_sparse_rows(const Storage& storage, Index n_cells,
                             const Eigen::Ref<const Indices>& genes, Visit visit) {
  struct Entries {
    std::vector<int> cells;
    std::vector<double> values;
  };
  constexpr int widest_gap = 16;
  for (Index first = 0, end = 1; first < genes.size(); first = end++) {
    while (end < genes.size() && genes[end] - genes[end - 1] <= widest_gap) ++end;
    const Range span{genes[first], genes[end - 1] + 1};
    std::vector<Entries> run(end - first);
    std::vector<Entries*> targets(span.size(), nullptr);
    for (Index i = first; i < end; ++i) targets[genes[i] - span.begin] = &run[i - first];
    storage.for_each({0, n_cells}, span, [&](Index cell, Index gene, double value) {
      if (Entries* target = targets[gene])
        target->cells.push_back(static_cast<int>(cell)), target->values.push_back(value);
    });
    for (Index i = first; i < end; ++i) {
      const auto& [cells, values] = run[i - first];
      visit(i, Gene{cells.data(), values.data(), static_cast<Index>(cells.size())});
    }
  }
}

// A few genes share each cache line, so they take turns on a stripe of the cells. Each cell may be
// on a page of its own, and the processor remembers the addresses of few pages.
template <class Visit>
void for_each_in_dense_rows(const Dense& storage, Index n_cells,
                            const Eigen::Ref<const Indices>& genes, Visit visit) {
  constexpr Index few = 16, stripe = 32;
  Eigen::MatrixXi cells(n_cells, std::min(few, genes.size()));
  Matrix values(n_cells, cells.cols());
  for (Index first = 0; first < genes.size(); first += few) {
    const Index n = std::min(few, genes.size() - first);
    Index sizes[few] = {};
    for (Index begin = 0; begin < n_cells; begin += stripe)
      for (Index j = 0; j < n; ++j)
        sizes[j] +=
            storage.read_across(genes[first + j], {begin, std::min(begin + stripe, n_cells)},
                                &cells(sizes[j], j), &values(sizes[j], j));
    for (Index j = 0; j < n; ++j)
      visit(first + j, Gene{cells.col(j).data(), values.col(j).data(), sizes[j]});
  }
}

}  // namespace detail

// Calls visit(position, gene) for distinct, increasing genes.
template <class Visit>
void for_each_gene(const Storage& storage, Index n_cells, const Eigen::Ref<const Indices>& genes,
                   Visit visit) {
  if (storage.lines_are_cells()) {
    if (storage.dense())
      return detail::for_each_in_dense_rows(*storage.dense(), n_cells, genes, visit);
    return detail::for_each_in_sparse_rows(storage, n_cells, genes, visit);
  }
  Indices cells(n_cells);
  Vector values(n_cells);
  for (Index i = 0; i < genes.size(); ++i) {
    const Index size = storage.read(genes[i], {0, n_cells}, cells.data(), values.data());
    visit(i, Gene{cells.data(), values.data(), size});
  }
}

// Cells by genes.
inline Matrix read_dense(const Storage& storage, Index n_cells,
                         const Eigen::Ref<const Indices>& genes) {
  Matrix dense = Matrix::Zero(n_cells, genes.size());
  for_each_gene(storage, n_cells, genes, [&](Index column, const Gene& gene) {
    for (Index i = 0; i < gene.size; ++i) dense(gene.cells[i], column) = gene.values[i];
  });
  return dense;
}

}  // namespace genecurve
