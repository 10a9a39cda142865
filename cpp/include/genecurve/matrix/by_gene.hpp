// Turns a rectangle of the matrix so that it runs gene by gene.
#pragma once

#include <limits>

#include "genecurve/matrix/storage.hpp"

namespace genecurve {

// `next` starts as where each gene's entries begin in `values` and `places`.
template <class Value, class Place>
void copy_by_gene(const Storage& storage, Range cells, Range genes, std::vector<std::int64_t> next,
                  Value* values, Place* places) {
  std::int64_t* cursor = next.data();
  if (!storage.lines_are_cells()) {
    storage.for_each(cells, genes, [=](Index cell, Index gene, double value) {
      values[cursor[gene]] = static_cast<Value>(value);
      places[cursor[gene]++] = static_cast<Place>(cell);
    });
    return;
  }
  // Writing to every gene in turn would miss the cache each time. So a stripe of cells is read,
  // and then written a few genes at a time.
  constexpr Index stripe_entries = 1 << 17, few_genes = 256;
  Indices own(stripe_entries + genes.size() + 1);
  Vector found(own.size());
  std::vector<Index> unwritten;  // Of each cell in the stripe, its first such entry.
  for (Index first = 0; first < cells.size(); first += unwritten.size()) {
    unwritten.clear();
    for (Index cell = first, end = 0; cell < cells.size() && end < stripe_entries; ++cell) {
      unwritten.push_back(end);
      end += storage.read(cells.begin + cell, genes, &own[end], &found[end]);
      own[end++] = std::numeric_limits<int>::max();
    }
    const int* gene = own.data();
    const double* value = found.data();
    const Index n_cells = unwritten.size();
    // In a very sparse stripe, visiting every cell for each few genes would cost more than it
    // saves.
    const Index step = std::max(few_genes, 16 * genes.size() * n_cells / stripe_entries);
    for (Index bound = step; bound < genes.size() + step; bound += step)
      for (Index cell = 0; cell < n_cells; ++cell) {
        Index i = unwritten[cell];
        for (; gene[i] < bound; ++i) {
          const std::int64_t at = cursor[gene[i]]++;
          values[at] = static_cast<Value>(value[i]);
          places[at] = static_cast<Place>(first + cell);
        }
        unwritten[cell] = i;
      }
  }
}

}  // namespace genecurve
