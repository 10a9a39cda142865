// The inverse of X'WX + diag(penalty) for a SampleDesign, by eliminating one subject at a time.
//
// As a covariance: the shared coefficients have that of the corner, and a subject's are slopes
// times them, plus independent errors of its own.
#pragma once

#include "genecurve/gam/sample_design.hpp"

namespace genecurve::gam {

class SampleInverse {
 public:
  explicit SampleInverse(const SampleDesign& design)
      : entries(design),
        slopes(design.n_edges),
        variances(design.n_columns),
        design_(design),
        pivots_(even(design.n_shared) + design.n_columns - design.n_shared),
        work_(4 * even(design.n_shared)),
        part_(design.n_shared),
        sum_(design.n_shared) {}

  // Of `weight` times the gram, plus the penalty. Says where that is positive definite.
  [[gnu::noinline]] Mask compute(const SampleGram& gram, Pack weight, const Packs& penalty) {
    const Index p = design_.n_shared;
    Symmetric& corner = entries.corner;
    for (Index i = 0; i < corner.size(); ++i) {
      for (Index j = 0; j <= i; ++j) corner[i][j] = -weight * gram.corner[i][j];
      corner[i][i] -= i < p ? penalty[i] : broadcast(1);
    }
    if (design_.n_own > 0)
      for (const Group& group : design_.groups) eliminate(group, gram, weight, penalty);
    corner.invert_negated(pivots_.data(), work_.data());
    for (Index i = 0; i < p; ++i) variances[i] = corner[i][i];
    if (design_.n_own > 0)
      for (const Group& group : design_.groups) complete(group);
    Mask is_positive = ~Mask{};
    for (const Pack& pivot : pivots_) is_positive &= pivot > 0.0;
    return is_positive;
  }

  [[gnu::noinline]] void solve(const Packs& right, Packs& result) {
    const Index p = design_.n_shared, size = even(p);
    Pack *reduced = work_.data(), *solved = reduced + size, *narrow = solved + size;
    reduced[size - 1] = Pack{};
    for (Index j = 0; j < p; ++j) reduced[j] = right[j];
    if (design_.n_own > 0)
      for (const Group& group : design_.groups) {
        const Index width = group.width();
        std::fill_n(narrow, width, Pack{});
        for (const auto& [samples, own, start] : group.subjects)
          for (Index j = 0; j < own.size(); ++j) {
            const Pack *row = &slopes[start + j * (width + own.size())],
                       value = right[own.begin + j];
            for (Index k = 0; k < width; ++k) narrow[k] += row[k] * value;
          }
        for (Index k = 0; k < width; ++k) reduced[group.columns[k]] += narrow[k];
      }
    entries.corner.multiply(reduced, solved);
    for (Index j = 0; j < p; ++j) result[j] = solved[j];
    if (design_.n_own == 0) return;
    for (const Group& group : design_.groups) {
      const Index width = group.width();
      for (Index k = 0; k < width; ++k) narrow[k] = solved[group.columns[k]];
      for (const auto& [samples, own, start] : group.subjects)
        for (Index j = 0; j < own.size(); ++j) {
          const Pack* row = &slopes[start + j * (width + own.size())];
          result[own.begin + j] =
              dot(row, narrow, width) + dot(row + width, &right[own.begin], own.size());
        }
    }
  }

  // Of the matrix that was inverted.
  Pack log_determinant() const { return sum_of_logs(pivots_); }

  // The trace of the inverse times the weighted gram.
  Pack degrees_of_freedom(const Packs& penalty) const {
    return static_cast<double>(design_.n_columns) - dot(variances, penalty);
  }

  SampleGram entries;  // Only those within the design's pattern.
  Packs slopes;  // Laid out as edges are: a column's slopes, then its own errors' covariances.
  Packs variances;

 private:
  void eliminate(const Group& group, const SampleGram& gram, Pack weight, const Packs& penalty) {
    const Index width = group.width();
    sum_.begin(width);
    for (const auto& [samples, own, start] : group.subjects) {
      const Index n = own.size(), stride = width + n;
      const Pack* given = gram.edges.data() + start;
      Pack* block = slopes.data() + start;
      for (Index j = 0; j < n; ++j) {
        for (Index k = 0; k < width; ++k) block[j * stride + k] = -weight * given[j * stride + k];
        for (Index k = width; k < stride; ++k)
          block[j * stride + k] = weight * given[j * stride + k];
        block[j * stride + width + j] += penalty[own.begin + j];
      }
      sweep(block, width, n, pivots_.data() + own.begin + design_.n_shared % 2);
      for (Index j = 0; j < n; ++j) {
        Pack *left = sum_.left(), *right = sum_.right();
        for (Index k = 0; k < width; ++k)
          left[k] = block[j * stride + k], right[k] = -weight * given[j * stride + k];
        sum_.push();
      }
    }
    sum_.add_to(entries.corner, group.columns);
  }

  // Gauss-Jordan elimination, from [B | D] to [D^-1 B | D^-1].
  static void sweep(Pack* block, Index width, Index n, Pack* pivots) {
    const Index stride = width + n;
    for (Index j = 0; j < n; ++j) {
      Pack* source = block + j * stride;
      const Pack inverse = 1.0 / (pivots[j] = source[width + j]);
      source[width + j] = broadcast(1);
      for (Index k = 0; k < stride; ++k) source[k] *= inverse;
      for (Pack* target = block; target != block + n * stride; target += stride) {
        if (target == source) continue;
        const Pack multiple = target[width + j];
        target[width + j] = Pack{};
        for (Index k = 0; k < stride; ++k) target[k] -= multiple * source[k];
      }
    }
  }

  void complete(const Group& group) {
    const Index width = group.width();
    part_.take(entries.corner, group.columns);
    for (const auto& [samples, own, start] : group.subjects) {
      const Index n = own.size(), stride = width + n;
      const Pack* block = slopes.data() + start;
      for (Index j = 0; j < n; ++j) {
        // The padding of an odd width falls on the row's own part, and meets only zeros.
        Pack* row = &entries.edges[start + j * stride];
        part_.multiply(block + j * stride, row);
        for (Index k = 0; k < n; ++k)
          row[width + k] = block[j * stride + width + k] + dot(row, block + k * stride, width);
        variances[own.begin + j] = row[width + j];
      }
    }
  }

  const SampleDesign& design_;
  Packs pivots_, work_;
  Symmetric part_;
  ProductSum sum_;
};

}  // namespace genecurve::gam
