// The diagonal of X V X'. On a slice it is a polynomial of degree six in u, plus terms in the
// continuous covariates. Entries of V between two curves are not read.
#pragma once

#include "genecurve/fit/continuous.hpp"
#include "genecurve/simd/small_matrix.hpp"

namespace genecurve {

class QuadraticForms {
  using Pack = simd::Pack;

 public:
  explicit QuadraticForms(const Design& design)
      : design_(design),
        n_(design.n_continuous()),
        local_(simd::padded(design.widest + n_), design.widest + n_),
        polynomials_(7, design.most_pieces),
        by_lane_(Matrix::Zero((4 + n_) * simd::lanes,
                              design.has_levels() ? design.layout.most_slices() : 1)),
        with_level_(design.widest + n_),
        cubics_(design.most_pieces) {}

  void begin(const Strand& strand, const Matrix& v) {
    const Curve& curve = design_.curves[strand.curve];
    const Index width = curve.size();
    local_.setZero();
    local_.topLeftCorner(width, width) =
        v.block(curve.first_column, curve.first_column, width, width);
    for (Index b = width; b < width + n_; ++b)
      for (Index a = 0; a <= b; ++a)
        local_(a, b) = v(design_.fold.row(design_.column(curve, a)), design_.column(curve, b));
    between_ = local_.block(width, width, n_, n_);
    for (Index piece = 0; piece < curve.n_pieces(); ++piece) {
      simd::quadratic_form(local_, curve.padded[piece], width, &polynomials_(0, piece));
      if (n_ > 0)
        cubics_[piece] = curve.transposed[piece].lazyProduct(local_.block(0, width, width, n_));
    }
    if (!design_.has_levels()) return;
    by_lane_.setZero();
    for (const Group& group : strand.groups) add_levels(curve, group, v);
  }

  // Sets the forms of some slices of the strand last begun.
  void fill(const Strand& strand, Range slices, const Matrix& continuous, double* forms) const {
    const double* position = design_.position.data();
    for (Index at = slices.begin; at < slices.end; ++at) {
      const Slice& slice = design_.layout.slices[at];
      const double* c = &polynomials_(0, slice.piece);
      const double* own = &by_lane_(0, design_.has_levels() ? at - strand.slices.begin : 0);
      const auto shifted = [&](int power) {
        return c[power] + slice.spread(own + power * simd::lanes);
      };
      const Pack c0 = shifted(0), c1 = shifted(1), c2 = shifted(2), c3 = shifted(3);
      const double c4 = c[4], c5 = c[5], c6 = c[6];
      for (Index i = slice.rows.begin, end = slice.rows.end; i < end; i += simd::lanes) {
        const Pack u = simd::load(position + i), high = c3 + u * (c4 + u * (c5 + u * c6));
        simd::store(forms + i, c0 + u * (c1 + u * (c2 + u * high)));
      }
      for (Index j = 0; j < n_; ++j)
        add_covariate(slice, continuous, j, slice.spread(own + (4 + j) * simd::lanes), forms);
    }
  }

 private:
  // A group's levels add their variance, and twice their covariance with the curve.
  void add_levels(const Curve& curve, const Group& group, const Matrix& v) {
    const auto& levels = design_.levels[group.stratum];
    const Index width = curve.size();
    with_level_.setZero();
    double variance = 0;
    for (const Level& level : levels) {
      const double* column = &v(0, level.column);
      const double* of_continuous = column + v.rows() - n_;
      for (Index a = 0; a < width; ++a)
        with_level_[a] += level.value * column[curve.first_column + a];
      for (Index j = 0; j < n_; ++j) with_level_[width + j] += level.value * of_continuous[j];
      for (const Level& other : levels)
        variance += level.value * other.value * design_.fold.at(v, other.column, level.column);
    }
    for (const auto& [slice, lane, piece] : group.segments) {
      const Eigen::Vector4d cubic = 2 * curve.cubic(piece, with_level_.data());
      double* own = &by_lane_(lane, slice);
      for (int power = 0; power < 4; ++power) own[power * simd::lanes] = cubic[power];
      own[0] += variance;
      for (Index j = 0; j < n_; ++j) own[(4 + j) * simd::lanes] = with_level_[width + j];
    }
  }

  // Adds covariate j's variance, and twice its covariance with the curve, the levels and the
  // covariates before it.
  void add_covariate(const Slice& slice, const Matrix& continuous, Index j, Pack with_levels,
                     double* forms) const {
    const Covariates z(continuous, slice.rows);
    const double *c = &cubics_[slice.piece](0, j), *between = &between_(0, j);
    const double* position = &design_.position[slice.rows.begin];
    const Pack c0 = c[0] + with_levels;
    const double c1 = c[1], c2 = c[2], c3 = c[3], half_variance = between[j] / 2;
    forms += slice.rows.begin;
    for (Index i = 0; i < z.size; i += simd::lanes) {
      const Pack u = simd::load(position + i), own = z(i, j);
      Pack inner = c0 + half_variance * own + u * (c1 + u * (c2 + u * c3));
      for (Index other = 0; other < j; ++other) inner += between[other] * z(i, other);
      simd::store(forms + i, simd::load(forms + i) + (own + own) * inner);
    }
  }

  const Design& design_;
  Index n_;       // Of continuous covariates.
  Matrix local_;  // V on the curve's features.
  // For the strand in hand: a column per piece, and what the levels add, with a column per slice.
  Matrix polynomials_, by_lane_;
  Vector with_level_;
  // The continuous covariates' covariances with each piece, and with each other.
  std::vector<Eigen::Matrix4Xd> cubics_;
  Matrix between_;
};

}  // namespace genecurve
