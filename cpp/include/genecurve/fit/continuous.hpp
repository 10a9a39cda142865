// The continuous covariates' part of the products with the model matrix.
//
// Segments are short where there are many strata. So sums stay in their lanes until a curve is
// finished, and three covariates share each loop, which is as many as the registers hold.
#pragma once

#include <type_traits>

#include "genecurve/fit/design.hpp"

namespace genecurve {

class ContinuousProducts {
  using Pack = simd::Pack;

 public:
  ContinuousProducts(const Design& design, Index n_pieces)
      : n_(design.n_continuous()),
        position_(design.position.data()),
        moments_(4 * n_ * simd::lanes, n_pieces),
        with_residual_(simd::lanes, n_),
        with_weight_(Matrix::Zero(simd::lanes, n_)),
        pairs_(simd::lanes, n_ * n_) {}

  void begin_curve() { moments_.setZero(), with_residual_.setZero(), pairs_.setZero(); }

  // Adds a segment, whose rows have these residuals and weights.
  template <bool WithGram>
  void add(const Matrix& z, Range rows, int piece, const double* r, const double* w) {
    const Tile whole{&z(rows.begin, 0), z.rows(), rows.size()};
    for (Index first = 0; first < n_; first += tile_width)
      with_width(std::min(n_ - first, tile_width), [&](auto width) {
        add_own<width, WithGram>(whole.from(first), first, r, w);
        if (!WithGram) return;
        add_moments<width>(whole.from(first), first, piece, position_ + rows.begin, w);
        for (Index other = 0; other < first; other += tile_width)
          add_pairs<width>(whole.from(first), first, whole.from(other), other, w);
      });
  }

  // The sum of w z since the last call.
  double take_weighted(Index j) {
    const Pack sum = simd::load(&with_weight_(0, j));
    simd::store(&with_weight_(0, j), Pack{});
    return simd::sum(sum);
  }

  // Over the curve: the sums of r z, of w z u^power on a piece, and of w z_a z_b for a <= b.
  double projection(Index j) const { return simd::sum(simd::load(&with_residual_(0, j))); }
  double moment(Index j, int power, Index piece) const {
    return simd::sum(simd::load(&moments_((4 * j + power) * simd::lanes, piece)));
  }
  double pair(Index a, Index b) const { return simd::sum(simd::load(&pairs_(0, b * n_ + a))); }

  // Adds 2 z'c(u) + z'Vz to the rows' forms, where column j of `cubics` is c_j.
  void add_forms(const Matrix& z, Range rows, const Eigen::Matrix4Xd& cubics, const Matrix& v,
                 Vector& forms) const {
    if (n_ > tile_width) return add_forms(z, rows, cubics, v, forms, n_);
    with_width(n_, [&](auto width) { add_forms(z, rows, cubics, v, forms, width); });
  }

 private:
  static constexpr Index tile_width = 3;

  // A segment's covariates, from one of them on.
  struct Tile {
    const double* data;
    Index stride, size;

    Tile from(Index column) const { return {data + column * stride, stride, size}; }
    Pack operator()(Index row, Index column) const {
      return simd::load(data + column * stride + row);
    }
  };

  template <class Visit>
  static void with_width(Index width, Visit visit) {
    if (width == 1) return visit(std::integral_constant<int, 1>{});
    if (width == 2) return visit(std::integral_constant<int, 2>{});
    visit(std::integral_constant<int, tile_width>{});
  }

  static void keep(double* target, Pack sum) { simd::store(target, simd::load(target) + sum); }

  template <int Width, bool WithGram>
  void add_own(Tile z, Index first, const double* r, const double* w) {
    Pack sums[Width] = {}, pairs[Width][Width] = {};
    for (Index i = 0; i < z.size; i += simd::lanes)
      for (int b = 0; b < Width; ++b) {
        sums[b] += simd::load(r + i) * z(i, b);
        for (int a = 0; WithGram && a <= b; ++a)
          pairs[b][a] += simd::load(w + i) * z(i, b) * z(i, a);
      }
    for (int b = 0; b < Width; ++b) {
      keep(&with_residual_(0, first + b), sums[b]);
      for (int a = 0; WithGram && a <= b; ++a)
        keep(&pairs_(0, (first + b) * n_ + first + a), pairs[b][a]);
    }
  }

  template <int Width>
  void add_pairs(Tile z, Index first, Tile earlier, Index other, const double* w) {
    Pack pairs[Width][tile_width] = {};
    for (Index i = 0; i < z.size; i += simd::lanes)
      for (int b = 0; b < Width; ++b)
        for (int a = 0; a < tile_width; ++a)
          pairs[b][a] += simd::load(w + i) * z(i, b) * earlier(i, a);
    for (int b = 0; b < Width; ++b)
      for (int a = 0; a < tile_width; ++a)
        keep(&pairs_(0, (first + b) * n_ + other + a), pairs[b][a]);
  }

  template <int Width>
  void add_moments(Tile z, Index first, int piece, const double* position, const double* w) {
    Pack sums[Width][4] = {};
    for (Index i = 0; i < z.size; i += simd::lanes) {
      const Pack u = simd::load(position + i);
      Pack term = simd::load(w + i);
      for (int power = 0; power < 4; ++power, term *= u)
        for (int j = 0; j < Width; ++j) sums[j][power] += term * z(i, j);
    }
    for (int j = 0; j < Width; ++j) {
      keep(&with_weight_(0, first + j), sums[j][0]);
      for (int power = 0; power < 4; ++power)
        keep(&moments_((4 * (first + j) + power) * simd::lanes, piece), sums[j][power]);
    }
  }

  template <class Count>
  void add_forms(const Matrix& all, Range rows, const Eigen::Matrix4Xd& cubics, const Matrix& v,
                 Vector& forms, Count n) const {
    const Tile z{&all(rows.begin, 0), all.rows(), rows.size()};
    const double *c = cubics.data(), *between = v.data();
    double* own = &forms[rows.begin];
    for (Index i = 0; i < z.size; i += simd::lanes) {
      const Pack u = simd::load(position_ + rows.begin + i);
      Pack form = simd::load(own + i);
      for (Index j = 0; j < n; ++j) {
        Pack inner = c[4 * j] + u * (c[4 * j + 1] + u * (c[4 * j + 2] + u * c[4 * j + 3]));
        for (Index l = 0; l < j; ++l) inner += between[j * n + l] * z(i, l);
        form += z(i, j) * (2.0 * inner + between[j * n + j] * z(i, j));
      }
      simd::store(own + i, form);
    }
  }

  Index n_;
  const double* position_;
  Matrix moments_, with_residual_, with_weight_, pairs_;
};

}  // namespace genecurve
