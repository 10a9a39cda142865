// A symmetric matrix in each lane. Its size is padded to be even, as is that of every vector that
// it reads or writes, because blocks of two by two keep the multipliers as busy as the loads.
#pragma once

#include <algorithm>

#include "genecurve/gam/lanes.hpp"

namespace genecurve::gam {

constexpr Index even(Index size) { return size + size % 2; }

class Symmetric {
 public:
  explicit Symmetric(Index size) : n_(even(size)), entries_(n_ * n_) {}

  Index size() const { return n_; }
  Pack* operator[](Index row) { return entries_.data() + row * n_; }
  const Pack* operator[](Index row) const { return entries_.data() + row * n_; }

  // Zeros, of up to the first size.
  void clear(Index size) {
    n_ = even(size);
    std::fill_n(entries_.begin(), n_ * n_, Pack{});
  }

  // Becomes these rows and columns of a `whole` one.
  void take(const Symmetric& whole, const std::vector<Index>& columns) {
    clear(columns.size());
    for (std::size_t i = 0; i < columns.size(); ++i)
      for (std::size_t j = 0; j < columns.size(); ++j)
        (*this)[i][j] = whole[columns[i]][columns[j]];
  }

  // Adds a b' + c d' to the lower triangle. Each argument holds its two vectors in turn.
  void add_products(const Pack* left, const Pack* right, Index skipped_rows = -1) {
    const Index n = n_;
    Pack* upper = entries_.data();
    for (Index i = 0; i < n; i += 2, upper += 2 * n) {
      if (i == skipped_rows) continue;
      const Pack a0 = left[i], a1 = left[i + 1], c0 = left[n + i], c1 = left[n + i + 1];
      Pack* lower = upper + n;
      for (Index j = 0; j <= i; j += 2) {
        const Pack b0 = right[j], b1 = right[j + 1], d0 = right[n + j], d1 = right[n + j + 1];
        upper[j] = upper[j] + a0 * b0 + c0 * d0, upper[j + 1] = upper[j + 1] + a0 * b1 + c0 * d1;
        lower[j] = lower[j] + a1 * b0 + c1 * d0, lower[j + 1] = lower[j + 1] + a1 * b1 + c1 * d1;
      }
    }
  }

  // Fills the upper triangle from the lower.
  void mirror() {
    for (Index i = 0; i < n_; ++i)
      for (Index j = 0; j < i; ++j) (*this)[j][i] = (*this)[i][j];
  }

  // It needs both triangles.
  void multiply(const Pack* v, Pack* result) const {
    const Index n = n_;
    const Pack* upper = entries_.data();
    for (Index i = 0; i < n; i += 2, upper += 2 * n) {
      const Pack* lower = upper + n;
      Pack a{}, b{}, c{}, d{};
      for (Index j = 0; j < n; j += 2) {
        a += upper[j] * v[j], b += upper[j + 1] * v[j + 1];
        c += lower[j] * v[j], d += lower[j + 1] * v[j + 1];
      }
      result[i] = a + b, result[i + 1] = c + d;
    }
  }

  // From the lower triangle of -A to all of the inverse of A, by sweeping two pivots at a time
  // (Goodnight 1979). `work` has four times the size.
  void invert_negated(Pack* pivots, Pack* work) {
    Symmetric& a = *this;
    const Index n = n_;
    Pack *first = work, *second = work + n, *of_first = work + 2 * n, *of_second = work + 3 * n;
    for (Index k = 0; k < n; k += 2) {
      for (Index i = 0; i < k; ++i) first[i] = a[k][i], second[i] = a[k + 1][i];
      for (Index i = k; i < n; ++i) first[i] = a[i][k], second[i] = a[i][k + 1];
      const Pack between = first[k + 1], inverse = 1.0 / (pivots[k] = -first[k]);
      const Pack ratio = between * inverse;
      const Pack next_inverse = 1.0 / (pivots[k + 1] = -(second[k + 1] + ratio * between));
      for (Index i = 0; i < n; ++i) {
        second[i] += first[i] * ratio;
        of_first[i] = first[i] * inverse, of_second[i] = second[i] * next_inverse;
      }
      add_products(of_first, first, k);
      for (Index i = 0; i < k; ++i)
        a[k][i] = of_first[i] + ratio * of_second[i], a[k + 1][i] = of_second[i];
      for (Index i = k + 2; i < n; ++i)
        a[i][k] = of_first[i] + ratio * of_second[i], a[i][k + 1] = of_second[i];
      a[k + 1][k + 1] = next_inverse, a[k + 1][k] = ratio * next_inverse;
      a[k][k] = inverse + ratio * ratio * next_inverse;
    }
    mirror();
  }

 private:
  Index n_;
  Packs entries_;
};

// A sum of products a b' that is symmetric, over some of a larger matrix's columns.
class ProductSum {
 public:
  explicit ProductSum(Index most) : sum_(most), left_(2 * even(most)), right_(left_) {}

  void begin(Index size) { sum_.clear(size), waiting_ = 0; }

  // Fill these, and then call `push`.
  Pack* left() { return left_.data() + waiting_ * sum_.size(); }
  Pack* right() { return right_.data() + waiting_ * sum_.size(); }

  void push() {
    if (++waiting_ == 2) sum_.add_products(left_.data(), right_.data()), waiting_ = 0;
  }

  // To its lower triangle.
  void add_to(Symmetric& whole, const std::vector<Index>& columns) {
    if (waiting_) {
      std::fill_n(left(), sum_.size(), Pack{}), std::fill_n(right(), sum_.size(), Pack{});
      push();
    }
    for (std::size_t i = 0; i < columns.size(); ++i) {
      Pack* row = whole[columns[i]];
      for (std::size_t j = 0; j <= i; ++j) row[columns[j]] += sum_[i][j];
    }
  }

 private:
  Symmetric sum_;
  Packs left_, right_;
  int waiting_ = 0;
};

}  // namespace genecurve::gam
