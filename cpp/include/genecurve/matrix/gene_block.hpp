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
    storage.for_each({0, n_cells}, span, [&](Index cell, Index gene, double value) {
      if (Gene* target = targets[gene]) {
        target->cells.push_back(static_cast<int>(cell));
        target->values.push_back(value);
      }
    });
  }
  return block;
}

}  // namespace genecurve
