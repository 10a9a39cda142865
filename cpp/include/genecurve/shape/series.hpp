// Reads genes out of a block of the matrix, in time order.
#pragma once

#include "genecurve/types.hpp"

namespace genecurve::shape {

// Observations by genes, stored either way, and the observations' positions in time order.
struct Block {
  Eigen::Ref<const Matrix, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>> values;
  Eigen::Ref<const Indices> order;

  // Calls visit(first gene, series) on every `width` genes.
  template <class Visit>
  void for_each(Index width, Visit visit) const {
    // Neighbouring genes may share cache lines, so several are copied at once.
    Matrix tile(order.size(), std::min(values.cols(), width > 1 ? width : 16));
    for (Index first = 0; first < values.cols(); first += tile.cols()) {
      const Index count = std::min(tile.cols(), values.cols() - first);
      for (Index i = 0; i < order.size(); ++i)
        for (Index j = 0; j < count; ++j) tile(i, j) = values(order[i], first + j);
      for (Index j = 0; j < count; j += width) visit(first + j, tile.middleCols(j, width));
    }
  }
};

}  // namespace genecurve::shape
