// Read-only views of an expression matrix as its owner stores it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "genecurve/types.hpp"

namespace genecurve {

struct Range {
  Index begin = 0, end = 0;
  Index size() const { return end - begin; }
};

class Dense;

// A matrix is a sequence of lines, which are either cells or genes.
class Storage {
 public:
  explicit Storage(bool lines_are_cells) : lines_are_cells_(lines_are_cells) {}
  virtual ~Storage() = default;

  bool lines_are_cells() const { return lines_are_cells_; }
  virtual const Dense* dense() const { return nullptr; }

  // Calls visit(line, count, places, values) with each line's non-zero entries in a rectangle.
  // Lines and places count from the rectangle's corner.
  template <class Visit>
  void for_each_line(Range cells, Range genes, Visit visit) const {
    const Range lines = lines_are_cells_ ? cells : genes, span = lines_are_cells_ ? genes : cells;
    Indices places(span.size());
    Vector values(span.size());
    for (Index line = 0; line < lines.size(); ++line) {
      const Index count = read(lines.begin + line, span, places.data(), values.data());
      visit(line, count, places.data(), values.data());
    }
  }

  // Calls visit(cell, gene, value) on the same entries, in storage order.
  template <class Visit>
  void for_each(Range cells, Range genes, Visit visit) const {
    for_each_line(cells, genes, [&](Index line, Index n, const int* places, const double* values) {
      if (lines_are_cells_)
        for (Index i = 0; i < n; ++i) visit(line, Index{places[i]}, values[i]);
      else
        for (Index i = 0; i < n; ++i) visit(Index{places[i]}, line, values[i]);
    });
  }

  // Writes a line's non-zero entries within `span`, and returns their number.
  virtual Index read(Index line, Range span, int* places, double* values) const = 0;

 private:
  bool lines_are_cells_;
};

// A storage that holds its zeros too. Sums are quicker with them than it would be to pick them out.
class Dense : public Storage {
 public:
  using Storage::Storage;

  const Dense* dense() const final { return this; }

  // Calls visit(line, values) with all of each line's entries in a rectangle.
  template <class Visit>
  void for_each_whole_line(Range cells, Range genes, Visit visit) const {
    const Range lines = lines_are_cells() ? cells : genes, span = lines_are_cells() ? genes : cells;
    Vector values(span.size());
    for (Index line = 0; line < lines.size(); ++line) {
      read_whole(lines.begin + line, span, values.data());
      visit(line, std::as_const(values));
    }
  }

  // Writes the non-zero entries that some lines have at one place, and returns their number.
  virtual Index read_across(Index place, Range lines, int* found, double* values) const = 0;

 private:
  virtual void read_whole(Index line, Range span, double* values) const = 0;
};

template <class Value>
class DenseStorage final : public Dense {
 public:
  // Strides count elements.
  DenseStorage(bool lines_are_cells, const Value* data, Index line_stride, Index entry_stride)
      : Dense(lines_are_cells), data_(data), line_(line_stride), entry_(entry_stride) {}

 private:
  Index read(Index line, Range span, int* places, double* values) const override {
    const Value* entries = data_ + line * line_ + span.begin * entry_;
    return pick(entries, entry_, {0, span.size()}, places, values);
  }

  Index read_across(Index place, Range lines, int* found, double* values) const override {
    return pick(data_ + place * entry_, line_, lines, found, values);
  }

  void read_whole(Index line, Range span, double* __restrict values) const override {
    const Value* entries = data_ + line * line_ + span.begin * entry_;
    if (entry_ == 1)
      for (Index i = 0; i < span.size(); ++i) values[i] = static_cast<double>(entries[i]);
    else
      for (Index i = 0; i < span.size(); ++i) values[i] = static_cast<double>(entries[i * entry_]);
  }

  static Index pick(const Value* entries, Index stride, Range span, int* __restrict places,
                    double* __restrict values) {
    Index count = 0;
    for (Index i = span.begin; i < span.end; ++i) {
      const Value value = entries[i * stride];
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
  // The build checks no overlaps at run time, so only `__restrict` lets the copy be vectorised.
  Index read(Index line, Range span, int* __restrict places,
             double* __restrict values) const override {
    const Place *first = indices_ + starts_[line], *last = indices_ + starts_[line + 1];
    const auto before = [](Place place, Index bound) { return place < bound; };
    if (span.begin > 0) first = std::lower_bound(first, last, span.begin, before);
    if (first != last && last[-1] >= span.end)
      last = std::lower_bound(first, last, span.end, before);
    const Value* data = data_ + (first - indices_);
    const Index stored = last - first;
    // Stored zeros are rare, and a copy that need not look out for them is vectorised.
    int zeros = 0;
    for (Index i = 0; i < stored; ++i) {
      places[i] = static_cast<int>(first[i] - span.begin);
      values[i] = static_cast<double>(data[i]);
      zeros |= data[i] == 0;
    }
    if (!zeros) return stored;
    Index count = 0;
    for (Index i = 0; i < stored; ++i) {
      places[count] = places[i], values[count] = values[i];
      count += values[i] != 0;
    }
    return count;
  }

  const Value* data_;
  const Place* indices_;
  const std::int64_t* starts_;
};

// A rectangle of a larger matrix, stored on its own.
struct Tile {
  const Storage* storage;
  Range cells, genes;
};

// Tiles in their places. Their lines all run one way, and those that share a line come in order.
class Mosaic final : public Storage {
 public:
  explicit Mosaic(std::vector<Tile> tiles)
      : Storage(tiles.front().storage->lines_are_cells()), tiles_(std::move(tiles)) {}

 private:
  Index read(Index line, Range span, int* places, double* values) const override {
    Index count = 0;
    for (const auto& [storage, cells, genes] : tiles_) {
      const Range lines = lines_are_cells() ? cells : genes,
                  own = lines_are_cells() ? genes : cells;
      const Index begin = std::max(own.begin, span.begin), end = std::min(own.end, span.end);
      if (line < lines.begin || line >= lines.end || begin >= end) continue;
      const Index n = storage->read(line - lines.begin, {begin - own.begin, end - own.begin},
                                    places + count, values + count);
      if (const int shift = static_cast<int>(begin - span.begin))
        for (Index i = count; i < count + n; ++i) places[i] += shift;
      count += n;
    }
    return count;
  }

  std::vector<Tile> tiles_;
};

}  // namespace genecurve
