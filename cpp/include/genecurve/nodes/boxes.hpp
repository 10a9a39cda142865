// Sorts a design's rows into boxes, within which a gene's mean is smooth and changes little.
#pragma once

#include <unordered_map>

#include "genecurve/fit/design.hpp"

namespace genecurve {

struct Resolution {
  int time_parts;  // Of each piece of a curve.
  // A box's width in the offset, and in a covariate's standard deviations.
  double offset_width, covariate_width;
  bool centred = false;  // Whether the median offset is inside a box, rather than between two.
};

class Boxes {
 public:
  Boxes(const DesignInput& input, Resolution resolution)
      : n_axes(count_axes(input)), of_row(input.cell.size()), input_(input) {
    const Index n = input.cell.size();
    const double centre = median_offset(), shift = resolution.centred ? 0 : 0.5;
    std::unordered_map<Key, int, Hash> known;
    for (Index row = 0; row < n; ++row) {
      const int cell = input.cell[row], parts = resolution.time_parts;
      const auto [piece, u] = input.curves[input.curve[row]].locate(input.time[row]);
      const int part = std::clamp(static_cast<int>((u + 1) / 2 * parts), 0, parts - 1);
      Key key{input.curve[row], input.stratum[cell], input.kind.size() ? input.kind[cell] : 0,
              piece * parts + part,
              bin((input.offset[cell] - centre) / resolution.offset_width + shift)};
      for (int axis = 2; axis < n_axes; ++axis) {
        // A probability acts most strongly next to 0 and 1, so its boxes meet at a half.
        const double x = coordinate(row, axis), scaled = is_probability(axis) ? 12 * x - 3 : x;
        key[3 + axis] = bin(scaled / resolution.covariate_width);
      }
      const auto [place, is_new] = known.try_emplace(key, static_cast<int>(sizes.size()));
      if (is_new) sizes.push_back(0), examples.push_back(row);
      ++sizes[of_row[row] = place->second];
    }
  }

  // The first continuous columns are axes. The rest follow from time and a cell's branch.
  static Index n_free_columns(const DesignInput& input) {
    return input.continuous.cols() - input.mixture.basis.cols();
  }

  static int count_axes(const DesignInput& input) {
    const Index probabilities = input.mixture.varies ? input.mixture.probabilities.cols() - 1 : 0;
    // A grid over two probabilities would have nodes where they sum above 1.
    return probabilities > 1 ? most_axes + 1
                             : static_cast<int>(2 + n_free_columns(input) + probabilities);
  }

  bool is_probability(int axis) const { return input_.mixture.varies && axis == n_axes - 1; }

  double coordinate(Index row, int axis) const {
    if (axis == time_axis) return input_.time[row];
    const int cell = input_.cell[row];
    if (axis == 0) return input_.offset[cell];
    return is_probability(axis) ? input_.mixture.probabilities(cell, 0)
                                : input_.continuous(cell, axis - 2);
  }

  // Whether nodes would be fewer than the box's cells. An outlier ends up in a box that is not.
  bool has_nodes(int box) const { return sizes[box] > slots_of(n_axes); }

  // At most this many rows will stand for the cells.
  Index n_rows() const {
    Index total = 0;
    for (const int size : sizes) total += std::min(size, slots_of(n_axes));
    return total;
  }

  int n_axes;
  Indices of_row;
  std::vector<int> sizes;
  std::vector<Index> examples;  // A row of each box.

 private:
  using Key = std::array<int, 3 + most_axes>;

  struct Hash {
    std::size_t operator()(const Key& key) const {
      std::size_t hash = 0;
      for (const int part : key) hash = hash * 1000003 + static_cast<std::size_t>(part);
      return hash;
    }
  };

  static int bin(double x) { return static_cast<int>(std::floor(std::clamp(x, -1e9, 1e9) + 0.5)); }

  double median_offset() const {
    Vector offsets = input_.offset(input_.cell);
    double* middle = offsets.data() + offsets.size() / 2;
    std::nth_element(offsets.data(), middle, offsets.data() + offsets.size());
    return *middle;
  }

  const DesignInput& input_;
};

}  // namespace genecurve
