// The continuous covariates' part of the products with the model matrix.
//
// Sums stay in their lanes until a curve is finished, and three covariates share each loop, which
// is as many as the registers hold.
#pragma once

#include <type_traits>

#include "genecurve/fit/design.hpp"

namespace genecurve {

// Some rows' covariates, from one of them on.
struct Covariates {
  static constexpr int width = 3;

  Covariates(const Matrix& z, Range rows, Index first = 0)
      : data(z.data() + first * z.rows() + rows.begin), stride(z.rows()), size(rows.size()) {}

  simd::Pack operator()(Index row, Index column) const {
    return simd::load(data + column * stride + row);
  }

  // Calls visit(tile, its first column, its width as a type) over the first n columns.
  template <class Visit>
  static void for_each(const Matrix& z, Range rows, Index n, Visit visit) {
    for (Index first = 0; first < n; first += width) {
      const Covariates tile(z, rows, first);
      if (n - first == 1)
        visit(tile, first, std::integral_constant<int, 1>{});
      else if (n - first == 2)
        visit(tile, first, std::integral_constant<int, 2>{});
      else
        visit(tile, first, std::integral_constant<int, width>{});
    }
  }

  const double* data;
  Index stride, size;
};

// Adds to a pack in memory.
inline void keep(double* target, simd::Pack sum) { simd::store(target, simd::load(target) + sum); }

class ContinuousProducts {
  using Pack = simd::Pack;

 public:
  // For the design's first `n` continuous covariates.
  ContinuousProducts(const Design& design, Index n)
      : n_(n),
        position_(design.position.data()),
        moments_(4 * n_ * simd::lanes, design.most_pieces),
        projections_(2 * simd::lanes, n_),
        pairs_(simd::lanes, n_ * n_) {}

  void begin_curve() { moments_.setZero(), projections_.setZero(), pairs_.setZero(); }

  // Adds a slice's share of Z'r to the first or the second projection.
  void project(const Matrix& z, const Slice& slice, const double* r, int which) {
    Covariates::for_each(z, slice.rows, n_, [&](Covariates tile, Index first, auto width) {
      Pack sums[width] = {};
      for (Index i = 0; i < tile.size; i += simd::lanes)
        for (int j = 0; j < width; ++j) sums[j] += simd::load(r + i) * tile(i, j);
      for (int j = 0; j < width; ++j) keep(&projections_(which * simd::lanes, first + j), sums[j]);
    });
  }

  // The same for the first, and its share of the Gram matrix. If not null, `by_lane` gets each
  // stratum's sums of w z.
  void add(const Matrix& z, const Slice& slice, const double* r, const double* w, double* by_lane) {
    Covariates::for_each(z, slice.rows, n_, [&](Covariates tile, Index first, auto width) {
      add_own<width>(tile, first, r, w);
      add_moments<width>(tile, first, slice, w, by_lane);
      for (Index other = 0; other < first; other += Covariates::width)
        add_pairs<width>(tile, first, Covariates(z, slice.rows, other), other, w);
    });
  }

  // Over the curve: the sums of r z, of w z u^power on a piece, and of w z_a z_b for a <= b.
  double projection(Index j, int which) const {
    return total(projections_(which * simd::lanes, j));
  }
  double moment(Index j, int power, Index piece) const {
    return total(moments_((4 * j + power) * simd::lanes, piece));
  }
  double pair(Index a, Index b) const { return total(pairs_(0, b * n_ + a)); }

 private:
  static double total(const double& first) { return simd::sum(simd::load(&first)); }

  template <int Width>
  void add_own(Covariates z, Index first, const double* r, const double* w) {
    Pack sums[Width] = {}, pairs[Width][Width] = {};
    for (Index i = 0; i < z.size; i += simd::lanes)
      for (int b = 0; b < Width; ++b) {
        sums[b] += simd::load(r + i) * z(i, b);
        for (int a = 0; a <= b; ++a) pairs[b][a] += simd::load(w + i) * z(i, b) * z(i, a);
      }
    for (int b = 0; b < Width; ++b) {
      keep(&projections_(0, first + b), sums[b]);
      for (int a = 0; a <= b; ++a) keep(&pairs_(0, (first + b) * n_ + first + a), pairs[b][a]);
    }
  }

  template <int Width>
  void add_pairs(Covariates z, Index first, Covariates earlier, Index other, const double* w) {
    Pack pairs[Width][Covariates::width] = {};
    for (Index i = 0; i < z.size; i += simd::lanes)
      for (int b = 0; b < Width; ++b)
        for (int a = 0; a < Covariates::width; ++a)
          pairs[b][a] += simd::load(w + i) * z(i, b) * earlier(i, a);
    for (int b = 0; b < Width; ++b)
      for (int a = 0; a < Covariates::width; ++a)
        keep(&pairs_(0, (first + b) * n_ + other + a), pairs[b][a]);
  }

  template <int Width>
  void add_moments(Covariates z, Index first, const Slice& slice, const double* w,
                   double* by_lane) {
    const double* position = position_ + slice.rows.begin;
    Pack sums[Width][4] = {};
    for (Index i = 0; i < z.size; i += simd::lanes) {
      const Pack u = simd::load(position + i);
      Pack term = simd::load(w + i);
      for (int power = 0; power < 4; ++power, term *= u)
        for (int j = 0; j < Width; ++j) sums[j][power] += term * z(i, j);
    }
    for (int j = 0; j < Width; ++j) {
      if (by_lane) simd::store(by_lane + (first + j) * simd::lanes, slice.pooled(sums[j][0]));
      for (int power = 0; power < 4; ++power)
        keep(&moments_((4 * (first + j) + power) * simd::lanes, slice.piece), sums[j][power]);
    }
  }

  Index n_;
  const double* position_;
  Matrix moments_, projections_, pairs_;
};

}  // namespace genecurve
