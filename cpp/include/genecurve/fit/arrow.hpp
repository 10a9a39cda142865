// The inverse of H + diag(penalty), for an H with a large block-diagonal part: curves meet only
// through the covariates, and a factor's levels only through the other columns. Eliminating the
// larger of the two makes the cost linear in its size.
#pragma once

#include <utility>

#include "genecurve/fit/curve_inverse.hpp"
#include "genecurve/simd/product.hpp"
#include "genecurve/simd/small_matrix.hpp"

namespace genecurve {

class ArrowInverse {
 public:
  explicit ArrowInverse(const Design& design)
      : fold_(design.fold), of_curves_(design), entries_(fold_.zero()) {
    if (design.has_many_levels()) {
      inner_ = design.widest_factor;
    } else if (design.curves.size() > 1) {
      inner_ = {0, design.n_curve_columns};
      for (const Curve& curve : design.curves) curves_.push_back(&curve);
    }
    const Index n = inner_.size(), border = design.n_columns() - n;
    of_levels_.resize(curves_.empty() ? n : 0);
    edge_ = coupling_ = side_ = Matrix::Zero(simd::padded(border), n);
    corner_.resize(simd::padded(border), border);
    reduced_.resize(border), solved_.resize(border);
  }

  // Returns false if the matrix is not positive definite.
  bool compute(const Matrix& h, const Vector& penalty) {
    complete_ = has_side_ = false;
    corner_.bottomRows(corner_.rows() - border()).setZero();
    for (Index j = 0; j < border(); ++j) {
      take_border(h.col(column(j)), corner_.col(j).head(border()));
      corner_(j, j) += penalty[column(j)];
    }
    if (inner_.size() > 0) {
      for (Index i = 0; i < inner_.size(); ++i)
        take_border(h.col(inner_.begin + i), edge_.col(i).head(border()));
      if (!(curves_.empty() ? eliminate_levels(h, penalty) : eliminate_curves(h, penalty)))
        return false;
      simd::add_product(corner_, coupling_, edge_.topRows(border()).transpose(), true);
    }
    return simd::invert(corner_, border());
  }

  void solve(const Vector& right, Vector& result) const {
    if (inner_.size() == 0) {
      result = corner().lazyProduct(right);
      return;
    }
    if (curves_.empty())
      inner(result) = of_levels_.cwiseProduct(inner(right));
    else
      of_curves_.solve(right, result);
    if (border() == 0) return;
    take_border(right, reduced_);
    reduced_.noalias() += coupling_.topRows(border()) * inner(right);
    solved_.noalias() = corner() * reduced_;
    put_border(solved_, result);
    inner(result).noalias() += coupling_.topRows(border()).transpose() * solved_;
  }

  // The inverse, but for the entries between two curves or two levels, which may be left at zero.
  const Matrix& entries() const {
    if (std::exchange(complete_, true)) return entries_;
    for (Index j = 0; j < border(); ++j) put_border(corner().col(j), entries_.col(column(j)));
    if (inner_.size() == 0) return entries_;
    find_side();
    for (Index i = 0; border() > 0 && i < inner_.size(); ++i)
      put_border(side_.col(i).head(border()), entries_.col(inner_.begin + i));
    for (Index j = 0; fold_.is_empty() && j < border(); ++j)
      inner(entries_.col(column(j))) = side_.row(j).transpose();
    for (Index i = 0, j = inner_.begin; curves_.empty() && i < inner_.size(); ++i, ++j)
      entries_(fold_.row(j), j) = of_levels_[i] + through_border(i, i);
    for (const Curve* curve : curves_) {
      const Index first = curve->first_column, n = curve->size();
      auto own = entries_.block(first, first, n, n);
      own = of_curves_.block(*curve);
      for (Index j = 0; border() > 0 && j < n; ++j)
        for (Index i = 0; i <= j; ++i)
          own(j, i) = own(i, j) += through_border(first + i, first + j);
    }
    return entries_;
  }

  // The diagonal of the inverse.
  const Vector& variances() const {
    variances_.resize(fold_.n_columns);
    put_border(corner().diagonal(), variances_);
    if (curves_.empty()) inner(variances_) = of_levels_;
    for (const Curve* curve : curves_)
      variances_.segment(curve->first_column, curve->size()) = of_curves_.block(*curve).diagonal();
    find_side();
    for (Index i = 0; border() > 0 && i < inner_.size(); ++i)
      variances_[inner_.begin + i] += through_border(i, i);
    return variances_;
  }

  // All that the design's fold can store.
  Matrix full() const {
    Matrix result = entries();
    if (border() == 0 || inner_.size() == 0 || !fold_.is_empty()) return result;
    result.block(inner_.begin, inner_.begin, inner_.size(), inner_.size()).noalias() =
        side_.transpose() * coupling_;
    result.diagonal() = entries_.diagonal();
    for (const Curve* curve : curves_) {
      const Index first = curve->first_column, n = curve->size();
      result.block(first, first, n, n) = entries_.block(first, first, n, n);
    }
    return result;
  }

 private:
  // The border is the columns on either side of the inner ones.
  Index border() const { return corner_.cols(); }
  Index column(Index j) const { return j < inner_.begin ? j : j + inner_.size(); }
  Eigen::Block<const Matrix> corner() const { return {corner_, 0, 0, border(), border()}; }

  template <class All>
  auto inner(All&& all) const -> decltype(all.segment(0, 0)) {
    return all.segment(inner_.begin, inner_.size());
  }

  template <class All, class Part>
  void take_border(const All& all, Part&& part) const {
    part.head(inner_.begin) = all.head(inner_.begin);
    part.tail(border() - inner_.begin) = all.tail(border() - inner_.begin);
  }

  template <class Part, class All>
  void put_border(const Part& part, All&& all) const {
    all.head(inner_.begin) = part.head(inner_.begin);
    all.tail(border() - inner_.begin) = part.tail(border() - inner_.begin);
  }

  void find_side() const {
    if (std::exchange(has_side_, true)) return;
    side_.setZero();
    simd::add_product(side_, corner_, coupling_.topRows(border()));
  }

  // What the border's uncertainty adds to the covariance of two inner columns.
  double through_border(Index a, Index b) const {
    return simd::dot(&side_(0, a), &coupling_(0, b), side_.rows());
  }

  bool eliminate_levels(const Matrix& h, const Vector& penalty) {
    for (Index i = 0, j = inner_.begin; i < inner_.size(); ++i, ++j)
      of_levels_[i] = 1 / (h(fold_.row(j), j) + penalty[j]);
    coupling_ = edge_ * (-of_levels_).asDiagonal();
    return (of_levels_.array() > 0).all();
  }

  bool eliminate_curves(const Matrix& h, const Vector& penalty) {
    if (!of_curves_.compute(h, penalty)) return false;
    if (border() == 0) return true;
    coupling_.setZero();
    for (const Curve* curve : curves_)
      simd::add_product(coupling_.middleCols(curve->first_column, curve->size()),
                        edge_.middleCols(curve->first_column, curve->size()),
                        of_curves_.block(*curve));
    coupling_ = -coupling_;
    return true;
  }

  Fold fold_;
  Range inner_;                       // The columns that are eliminated.
  std::vector<const Curve*> curves_;  // Empty unless those are the curves'.
  // With the inner part A and the border's entries B with it: A^-1, B, and -B A^-1.
  CurveInverse of_curves_;
  Vector of_levels_;
  Matrix edge_, coupling_;
  Matrix corner_;  // The border's part of the inverse.
  // A Newton step needs only the corner, so the rest is filled in when it is asked for.
  mutable Matrix entries_, side_;
  mutable Vector reduced_, solved_, variances_;
  mutable bool complete_ = false, has_side_ = false;
};

}  // namespace genecurve
