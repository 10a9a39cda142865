// The inverse of H + diag(penalty), for an H in which curves meet only through the covariates.
// Eliminating one curve at a time makes the cost linear in the number of curves.
#pragma once

#include <utility>

#include "genecurve/fit/design.hpp"
#include "genecurve/simd/small_matrix.hpp"

namespace genecurve {

class ArrowInverse {
 public:
  explicit ArrowInverse(const Design& design)
      : inner_(design.curves.size() > 1 ? design.n_curve_columns : 0),
        border_(design.n_columns() - inner_),
        entries_(Matrix::Zero(inner_ + border_, inner_ + border_)),
        blocks_(inner_, design.widest),
        coupling_(inner_, border_),
        work_(simd::padded(std::max(design.widest, border_)), std::max(design.widest, border_)) {
    for (const Curve& curve : design.curves)
      if (inner_ > 0) curves_.push_back({curve.first_column, curve.first_column + curve.size()});
  }

  // Returns false if the matrix is not positive definite.
  bool compute(const Matrix& h, const Vector& penalty) {
    partial_ = false;
    if (inner_ == 0) {
      const bool ok = invert(h, penalty);
      entries_ = work_.topRows(border_);
      return ok;
    }
    for (const Range& curve : curves_) {
      const Index first = curve.begin, n = curve.size();
      if (!invert(h.block(first, first, n, n), penalty.segment(first, n))) return false;
      const auto block = work_.topLeftCorner(n, n);
      entries_.block(first, first, n, n) = block;
      blocks_.block(first, 0, n, n) = block;
      coupling_.middleRows(first, n).noalias() = block * h.block(first, inner_, n, border_);
    }
    if (border_ == 0) return true;

    auto corner = entries_.bottomRightCorner(border_, border_);
    corner = h.bottomRightCorner(border_, border_);
    // The product is symmetric, so strips of its lower triangle do.
    for (Index j = 0; j < border_; j += strip) {
      const Index width = std::min(strip, border_ - j), below = border_ - j - width;
      corner.block(j, j, border_ - j, width).noalias() -=
          h.bottomLeftCorner(border_ - j, inner_) * coupling_.middleCols(j, width);
      corner.block(j, j + width, width, below) =
          corner.block(j + width, j, below, width).transpose();
    }
    if (!invert(corner, penalty.tail(border_))) return false;
    corner = work_.topLeftCorner(border_, border_);
    partial_ = true;
    return true;
  }

  void solve(const Vector& right, Vector& result) const {
    if (inner_ == 0) {
      result = entries_.lazyProduct(right);
      return;
    }
    for (const Range& curve : curves_) {
      const Index first = curve.begin, n = curve.size();
      result.segment(first, n) = blocks_.block(first, 0, n, n).lazyProduct(right.segment(first, n));
    }
    if (border_ == 0) return;
    const Vector reduced = right.tail(border_) - coupling_.transpose() * right.head(inner_);
    result.tail(border_).noalias() = entries_.bottomRightCorner(border_, border_) * reduced;
    result.head(inner_).noalias() -= coupling_ * result.tail(border_);
  }

  // The inverse, but for the entries between two curves, which are left at zero.
  const Matrix& entries() const {
    if (!std::exchange(partial_, false)) return entries_;
    auto side = entries_.topRightCorner(inner_, border_);
    side.noalias() = -coupling_ * entries_.bottomRightCorner(border_, border_);
    entries_.bottomLeftCorner(border_, inner_) = side.transpose();
    for (const Range& curve : curves_) {
      const Index first = curve.begin, n = curve.size();
      entries_.block(first, first, n, n).noalias() -=
          side.middleRows(first, n) * coupling_.middleRows(first, n).transpose();
    }
    return entries_;
  }

  Matrix full() const {
    Matrix result = entries();
    if (border_ == 0) return result;
    result.topLeftCorner(inner_, inner_).noalias() =
        -entries_.topRightCorner(inner_, border_) * coupling_.transpose();
    for (const Range& curve : curves_) {
      const Index first = curve.begin, n = curve.size();
      result.block(first, first, n, n) = entries_.block(first, first, n, n);
    }
    return result;
  }

 private:
  static constexpr Index strip = 24;

  // Leaves the inverse of a diagonal block in work_'s corner.
  template <class Block>
  bool invert(const Block& block, const Eigen::Ref<const Vector>& penalty) {
    const Index n = block.rows();
    work_.topLeftCorner(simd::padded(n), n).setZero();
    work_.topLeftCorner(n, n) = block;
    work_.diagonal().head(n) += penalty;
    return simd::invert(work_, n);
  }

  std::vector<Range> curves_;  // Empty for a lone curve, which is inverted with the covariates.
  Index inner_, border_;
  // A Newton step needs only the corner, so the rest is filled in when it is asked for.
  mutable Matrix entries_;
  mutable bool partial_ = false;
  Matrix blocks_, coupling_, work_;
};

}  // namespace genecurve
