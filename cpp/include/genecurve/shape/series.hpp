// Reads genes out of a block of the matrix, in time order.
#pragma once

#include <algorithm>

#include "genecurve/types.hpp"

namespace genecurve::shape {

// Observations by genes, stored either way, and the observations' positions in time order.
struct Block {
  Eigen::Ref<const Matrix, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>> values;
  Eigen::Ref<const Indices> order;

  // Calls visit(first gene, series) on every `width` genes.
  template <class Visit>
  void for_each(Index width, Visit visit) const {
    // A lone long series that is already in order is not worth the memory of a copy.
    if (values.cols() == 1 && values.innerStride() == 1 && order.size() == values.rows() &&
        std::is_sorted(order.begin(), order.end()))
      return visit(0, Eigen::Map<const Matrix>(values.data(), values.rows(), 1));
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
