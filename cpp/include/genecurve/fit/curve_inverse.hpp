// The inverse of the curves' part of H + diag(penalty), which has a block for each curve.
#pragma once

#include "genecurve/fit/design.hpp"
#include "genecurve/simd/small_matrix.hpp"

namespace genecurve {

class CurveInverse {
 public:
  explicit CurveInverse(const Design& design)
      : curves_(design.curves),
        blocks_(design.n_curve_columns, design.widest),
        work_(simd::padded(design.widest), design.widest) {}

  // Returns false if the matrix is not positive definite.
  bool compute(const Matrix& h, const Vector& penalty) {
    for (const Curve& curve : curves_) {
      const Index first = curve.first_column, n = curve.size();
      auto own = work_.topLeftCorner(n, n);
      work_.setZero();
      own = h.block(first, first, n, n);
      own.diagonal() += penalty.segment(first, n);
      if (!simd::invert(work_, n)) return false;
      blocks_.block(first, 0, n, n) = own;
    }
    return true;
  }

  Eigen::Block<const Matrix> block(const Curve& curve) const {
    return {blocks_, curve.first_column, 0, curve.size(), curve.size()};
  }

  // Reads and sets the curves' entries alone.
  void solve(const Vector& right, Vector& result) const {
    for (const Curve& curve : curves_)
      result.segment(curve.first_column, curve.size()) =
          block(curve).lazyProduct(right.segment(curve.first_column, curve.size()));
  }

 private:
  const std::vector<Curve>& curves_;
  Matrix blocks_, work_;
};

}  // namespace genecurve
