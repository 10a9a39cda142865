// Read-only views of an expression matrix as its owner stores it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "genecurve/types.hpp"

namespace genecurve {

struct Range {
  Index begin = 0, end = 0;
  Index size() const { return end - begin; }
};

// A matrix is a sequence of lines, which are either cells or genes.
class Storage {
 public:
  explicit Storage(bool lines_are_cells) : lines_are_cells_(lines_are_cells) {}
  virtual ~Storage() = default;

  // Calls visit(cell, gene, value) on the non-zero entries of a rectangle, in storage order.
  // Cells and genes count from the rectangle's corner.
  template <class Visit>
  void for_each(Range cells, Range genes, Visit visit) const {
    const Range lines = lines_are_cells_ ? cells : genes, span = lines_are_cells_ ? genes : cells;
    std::vector<int> places(span.size());
    std::vector<double> values(span.size());
    for (Index line = 0; line < lines.size(); ++line) {
      const Index count = read(lines.begin + line, span, places.data(), values.data());
      if (lines_are_cells_)
        for (Index i = 0; i < count; ++i) visit(line, Index{places[i]}, values[i]);
      else
        for (Index i = 0; i < count; ++i) visit(Index{places[i]}, line, values[i]);
    }
  }

 private:
  // Writes a line's non-zero entries within `span`, and returns their number.
  virtual Index read(Index line, Range span, int* places, double* values) const = 0;

  bool lines_are_cells_;
};

template <class Value>
class DenseStorage final : public Storage {
 public:
  // Strides count elements.
  DenseStorage(bool lines_are_cells, const Value* data, Index line_stride, Index entry_stride)
      : Storage(lines_are_cells), data_(data), line_(line_stride), entry_(entry_stride) {}

 private:
  Index read(Index line, Range span, int* places, double* values) const override {
    const Value* entries = data_ + line * line_ + span.begin * entry_;
    Index count = 0;
    for (Index i = 0; i < span.size(); ++i) {
      const Value value = entries[i * entry_];
      places[count] = static_cast<int>(i);
      values[count] = static_cast<double>(value);
      count += value != 0;
    }
    return count;
  }

  const Value* data_;
  Index line_, entry_;
};

// CSR or CSC, with each line's indices sorted and distinct.
template <class Value, class Place>
class CompressedStorage final : public Storage {
 public:
  CompressedStorage(bool lines_are_cells, const Value* data, const Place* indices,
                    const std::int64_t* starts)
      : Storage(lines_are_cells), data_(data), indices_(indices), starts_(starts) {}

 private:
  Index read(Index line, Range span, int* places, double* values) const override {
    const Place* last = indices_ + starts_[line + 1];
    const Place* place = std::lower_bound(indices_ + starts_[line], last, span.begin);
    Index count = 0;
    for (; place != last && *place < span.end; ++place) {
      const Value value = data_[place - indices_];
      places[count] = static_cast<int>(*place - span.begin);
      values[count] = static_cast<double>(value);
      count += value != 0;
    }
    return count;
  }

  const Value* data_;
  const Place* indices_;
  const std::int64_t* starts_;
};

}  // namespace genecurve
