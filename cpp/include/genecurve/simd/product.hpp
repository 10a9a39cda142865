// Products of small matrices. The left factor's columns are padded to whole registers with zeros.
#pragma once

#include <algorithm>

#include "genecurve/simd/pack.hpp"

namespace genecurve::simd {

// A matrix's entries, stored either way.
struct Strided {
  template <class Stored>
  Strided(const Stored& x)
      : data(x.data()),
        rows(x.rows()),
        cols(x.cols()),
        down(x.rowStride()),
        across(x.colStride()) {}

  const double* data;
  Index rows, cols, down, across;
};

// Sums `height` registers by four columns of a product, from (row, column) on. Past the last
// column, it repeats that one.
template <int height>
void add_tile(double* target, Index stride, const Strided& a, const Strided& b, Index row,
              Index column) {
  // Every loop but that over k must be unrolled, or the sums live in memory.
  Pack sums[4 * height];
  Index places[4];
  target += column * stride + row;
#pragma GCC unroll 4
  for (int j = 0; j < 4; ++j) places[j] = std::min<Index>(j, b.cols - 1 - column);
#pragma GCC unroll 12
  for (int at = 0; at < 4 * height; ++at)
    sums[at] = load(target + places[at / height] * stride + at % height * lanes);
  const double *left = a.data + row, *right = b.data + column * b.across;
  for (Index k = 0; k < b.rows; ++k, left += a.across, right += b.down)
#pragma GCC unroll 12
    for (int at = 0; at < 4 * height; ++at)
      sums[at] += load(left + at % height * lanes) * right[places[at / height] * b.across];
#pragma GCC unroll 12
  for (int at = 0; at < 4 * height; ++at)
    store(target + places[at / height] * stride + at % height * lanes, sums[at]);
}

// target += a b. If that is `symmetric`, half of it is computed and mirrored.
template <class Target>
void add_product(Target&& target, const Strided& a, const Strided& b, bool symmetric = false) {
  double* data = target.data();
  const Index stride = target.colStride();
  for (Index column = 0; column < b.cols; column += 4) {
    const Index first = symmetric ? column / lanes * lanes : 0;
    for (Index row = first; row < a.rows;) {
      const Index left = (a.rows - row) / lanes, height = left == 4 ? 2 : std::min<Index>(left, 3);
      (height == 3   ? add_tile<3>
       : height == 2 ? add_tile<2>
                     : add_tile<1>)(data, stride, a, b, row, column);
      row += height * lanes;
    }
    for (Index j = column; j < std::min(column + 4, b.cols); ++j)
      for (Index i = 0; i < first; ++i) data[j * stride + i] = data[i * stride + j];
  }
}

// Sets or `adds` the first `count` entries of a v, where the entries of v are `step` apart.
template <bool adds = false>
void multiply(double* target, Index count, const Strided& a, const double* v, Index step = 1) {
  for (Index row = 0; row < count; row += lanes) {
    // Independent sums hide the latency of each addition.
    Pack even{}, odd{};
    const double* left = a.data + row;
    Index k = 0;
    for (; k + 1 < a.cols; k += 2, left += 2 * a.across)
      even += load(left) * v[k * step], odd += load(left + a.across) * v[(k + 1) * step];
    if (k < a.cols) even += load(left) * v[k * step];
    even += odd;
    if (row + lanes <= count)
      store(target + row, adds ? load(target + row) + even : even);
    else
      for (Index lane = 0; lane < lanes; ++lane)
        if (row + lane < count) target[row + lane] = (adds ? target[row + lane] : 0) + even[lane];
  }
}

// Column j of the result is that of `a` times factors[j].
inline void scale_columns(const Eigen::Ref<const Matrix>& a, const double* factors,
                          Matrix& result) {
  double* target = result.data();
  for (Index j = 0, height = a.rows(); j < a.cols(); ++j) {
    const double* source = a.col(j).data();
    const double factor = factors[j];
    for (Index i = 0; i < height; i += lanes, source += lanes, target += lanes)
      store(target, load(source) * factor);
  }
}

inline double dot(const double* a, const double* b, Index padded_size) {
  Pack total{};
  for (Index i = 0; i < padded_size; i += lanes) total += load(a + i) * load(b + i);
  return sum(total);
}

}  // namespace genecurve::simd
