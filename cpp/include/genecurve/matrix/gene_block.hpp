#pragma once

#include "genecurve/matrix/storage.hpp"

namespace genecurve {

// One gene's non-zero values, in the order of the cells.
struct Gene {
  std::vector<int> cells;
  std::vector<double> values;
};

// Copies distinct, increasing genes out of any storage. Every format gives the same copy, and so
// the same fit.
inline std::vector<Gene> read_genes(const Storage& storage, Index n_cells,
                                    const Eigen::Ref<const Indices>& genes) {
  // Nearby genes share a sweep over the cells; across a wider gap, seeking beats reading.
  constexpr int widest_gap = 16;
  std::vector<Gene> block(genes.size());
  for (Index first = 0, end = 1; first < genes.size(); first = end++) {
    while (end < genes.size() && genes[end] - genes[end - 1] <= widest_gap) ++end;
    const Range span{genes[first], genes[end - 1] + 1};
    std::vector<Gene*> targets(span.size(), nullptr);
    for (Index i = first; i < end; ++i) targets[genes[i] - span.begin] = &block[i];
    const auto copy = [&](Range cells) {
      storage.for_each(cells, span, [&](Index cell, Index gene, double value) {
        if (Gene* target = targets[gene]) {
          target->cells.push_back(static_cast<int>(cells.begin + cell));
          target->values.push_back(value);
        }
      });
    };
    // The first eighth of the cells shows how much room each gene needs.
    copy({0, n_cells / 8});
    for (Index i = first; i < end; ++i) {
      const std::size_t room = std::min<std::size_t>(10 * block[i].cells.size() + 32, n_cells);
      block[i].cells.reserve(room), block[i].values.reserve(room);
    }
    copy({n_cells / 8, n_cells});
  }
  return block;
}

// The same genes one at a time, to visit(position, gene). Where the storage runs gene by gene, only
// one is held at once.
template <class Visit>
void for_each_gene(const Storage& storage, Index n_cells, const Eigen::Ref<const Indices>& genes,
                   Visit visit) {
  if (storage.lines_are_cells()) {
    const std::vector<Gene> block = read_genes(storage, n_cells, genes);
    for (Index i = 0; i < genes.size(); ++i) visit(i, block[i]);
    return;
  }
  Indices cells(n_cells);
  Vector values(n_cells);
  Gene gene;
  for (Index i = 0; i < genes.size(); ++i) {
    const Index count = storage.read(genes[i], {0, n_cells}, cells.data(), values.data());
    gene.cells.assign(cells.data(), cells.data() + count);
    gene.values.assign(values.data(), values.data() + count);
    visit(i, gene);
  }
}

// Cells by genes.
inline Matrix read_dense(const Storage& storage, Index n_cells,
                         const Eigen::Ref<const Indices>& genes) {
  Matrix dense = Matrix::Zero(n_cells, genes.size());
  for_each_gene(storage, n_cells, genes, [&](Index column, const Gene& gene) {
    for (std::size_t i = 0; i < gene.cells.size(); ++i)
      dense(gene.cells[i], column) = gene.values[i];
  });
  return dense;
}

}  // namespace genecurve
