// The inverse of X'WX + diag(penalty) for a SampleDesign, by eliminating one subject at a time.
//
// As a covariance: the shared coefficients have that of `corner`, and a subject's are `slopes`
// times them, plus independent errors of its own.
#pragma once

#include <utility>

#include "genecurve/gam/sample_design.hpp"
#include "genecurve/simd/math.hpp"
#include "genecurve/simd/small_matrix.hpp"

namespace genecurve {

class SampleInverse {
 public:
  // Only those within the design's pattern, stored compactly.
  struct Entries {
    Matrix compact;
    Vector variances;
  };

  explicit SampleInverse(const SampleDesign& design)
      : corner(Matrix::Zero(design.top, design.n_shared)),
        slopes(design.compact().rightCols(design.n_columns() - design.n_shared)),
        design_(design),
        own_(simd::padded(design.n_own), design.n_own),
        pivots_(design.n_columns()),
        reduced_(design.top),
        entries_{design.compact(), pivots_} {}

  // Returns false if the matrix is not positive definite.
  bool compute(const SampleGram& gram, const Vector& penalty) {
    const Index p = design_.n_shared, top = design_.top;
    const Matrix& h = gram.entries;
    partial_ = true;
    for (Index j = 0; j < p; ++j)
      for (Index i = 0; i < top; i += simd::lanes)
        simd::store(&corner(i, j), simd::load(&h(i, j)) + on_row(i, j, penalty[j]));
    for (const Subject& subject : design_.subjects)
      if (!eliminate(h, penalty, subject.columns)) return false;
    if (slopes.size() > 0)
      simd::add_product(corner, slopes.topRows(top), h.topRightCorner(p, slopes.cols()).transpose(),
                        true);
    return simd::invert(corner, p, pivots_.data());
  }

  void solve(const Vector& right, Vector& result) const {
    const Index p = design_.n_shared, top = design_.top;
    if (slopes.size() == 0) return simd::multiply(result.data(), p, corner, right.data());
    simd::multiply(reduced_.data(), top, slopes, right.data() + p);
    reduced_.head(p) += right.head(p);
    simd::multiply(result.data(), p, corner, reduced_.data());
    reduced_.head(p) = result.head(p);
    for (const auto& [samples, own] : design_.subjects)
      for (Index j = own.begin; j < own.end; ++j) {
        double value = simd::dot(&slopes(0, j - p), reduced_.data(), top);
        for (Index k = 0; k < own.size(); ++k)
          value += slopes(top + k, j - p) * right[own.begin + k];
        result[j] = value;
      }
  }

  const Entries& entries() const {
    if (!std::exchange(partial_, false)) return entries_;
    const Index p = design_.n_shared, top = design_.top;
    auto& [compact, variances] = entries_;
    for (Index j = 0; j < p; ++j) {
      variances[j] = corner(j, j);
      for (Index i = 0; i < top; i += simd::lanes)
        simd::store(&compact(i, j), simd::load(&corner(i, j)));
    }
    if (slopes.size() == 0) return entries_;
    compact.rightCols(slopes.cols()).setZero();
    simd::add_product(compact.rightCols(slopes.cols()), corner, slopes.topRows(p));
    for (const auto& [samples, own] : design_.subjects)
      for (Index j = own.begin; j < own.end; ++j) {
        for (Index k = 0; k < own.size(); ++k)
          compact(top + k, j) = slopes(top + k, j - p) +
                                simd::dot(&slopes(0, own.begin + k - p), &compact(0, j), top);
        variances[j] = compact(top + j - own.begin, j);
      }
    return entries_;
  }

  const Vector& variances() const { return entries().variances; }

  // Of the matrix that was inverted.
  double log_determinant() const { return simd::sum_of_logs(pivots_); }

  Matrix corner;
  Matrix slopes;  // A compact column per subject's coefficient: its slopes, then its own errors'.

 private:
  // The register at `first` of a column that is zero but for `value` on one row.
  static simd::Pack on_row(Index first, Index row, double value) {
    return simd::positions() == static_cast<double>(row - first) ? simd::broadcast(value)
                                                                 : simd::Pack{};
  }

  bool eliminate(const Matrix& h, const Vector& penalty, Range own) {
    const Index top = design_.top, n = own.size();
    for (Index j = 0; j < n; ++j)
      for (Index i = 0; i < own_.rows(); i += simd::lanes)
        simd::store(&own_(i, j),
                    simd::load(&h(top + i, own.begin + j)) + on_row(i, j, penalty[own.begin + j]));
    if (!simd::invert(own_, n, pivots_.data() + own.begin)) return false;
    for (Index j = 0; j < n; ++j) {
      double* column = &slopes(0, own.begin - design_.n_shared + j);
      for (Index i = 0; i < top; i += simd::lanes) {
        simd::Pack slope{};
        for (Index k = 0; k < n; ++k) slope -= simd::load(&h(i, own.begin + k)) * own_(k, j);
        simd::store(column + i, slope);
      }
      for (Index i = 0; i < own_.rows(); i += simd::lanes)
        simd::store(column + top + i, simd::load(&own_(i, j)));
    }
    return true;
  }

  const SampleDesign& design_;
  Matrix own_;
  Vector pivots_;
  mutable Vector reduced_;
  // A Newton step does not need these, so they are filled in when they are asked for.
  mutable Entries entries_;
  mutable bool partial_ = false;
};

}  // namespace genecurve
