// Eigenvalues and eigenvectors of small symmetric matrices, a matrix in each lane: Householder's
// reduction, and then QR steps with Wilkinson's shift. Errors are rounding in the largest entry.
#pragma once

#include <algorithm>
#include <vector>

#include "genecurve/simd/math.hpp"

namespace genecurve::simd {

inline Pack dot(const Pack* a, const Pack* b, Index count) {
  // Independent sums hide the latency of each addition.
  Pack sums[4] = {};
  Index k = 0;
  for (; k + 4 <= count; k += 4)
    for (int j = 0; j < 4; ++j) sums[j] += a[k + j] * b[k + j];
  for (; k < count; ++k) sums[0] += a[k] * b[k];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

class SymmetricEigen {
 public:
  explicit SymmetricEigen(Index size)
      : size_(size),
        matrix_(size * size),
        vectors_(size * size),
        values_(size),
        beside_(size),
        factors_(size),
        work_(size) {}

  void set(Index i, Index j, Pack entry) { row(i)[j] = row(j)[i] = entry; }

  // Of a matrix with no negative eigenvalues beyond rounding. They come in no particular order.
  void solve() {
    Pack trace{};
    for (Index i = 0; i < size_; ++i) trace += row(i)[i];
    negligible_ = 1e-34 * trace * trace + 1e-300;
    reduce();
    gather_reflections();
    for (Index last = size_ - 1; last > 0; --last)
      for (int step = 0; step < 30 && any(beside_[last - 1] * beside_[last - 1] > negligible_);
           ++step)
        shifted_step(last);
  }

  Pack value(Index i) const { return values_[i]; }
  const Pack* vector(Index i) const { return &vectors_[i * size_]; }

 private:
  Pack* row(Index i) { return &matrix_[i * size_]; }

  // To three diagonals. Each row is left holding its reflection.
  void reduce() {
    for (Index k = 0; k + 1 < size_; ++k) {
      const Index count = size_ - k - 1;
      Pack* v = row(k) + k + 1;
      const Pack squares = dot(v, v, count), length = sqrt(squares);
      values_[k] = row(k)[k];
      beside_[k] = v[0] < 0 ? length : -length;
      v[0] -= beside_[k];
      factors_[k] = squares > 1e-4 * negligible_ ? -1.0 / (beside_[k] * v[0]) : Pack{};
      Pack* w = work_.data();
      for (Index i = 0; i < count; ++i) w[i] = factors_[k] * dot(row(k + 1 + i) + k + 1, v, count);
      const Pack along = 0.5 * factors_[k] * dot(w, v, count);
      for (Index i = 0; i < count; ++i) w[i] -= along * v[i];
      for (Index i = 0; i < count; ++i) {
        Pack* own = row(k + 1 + i) + k + 1;
        const Pack own_v = v[i], own_w = w[i];
        for (Index j = 0; j < count; ++j) own[j] -= own_v * w[j] + own_w * v[j];
      }
    }
    values_[size_ - 1] = row(size_ - 1)[size_ - 1];
  }

  void gather_reflections() {
    std::fill(vectors_.begin(), vectors_.end(), Pack{});
    for (Index i = 0; i < size_; ++i) vectors_[i * size_ + i] = broadcast(1);
    for (Index k = size_ - 2; k >= 0; --k) {
      const Index count = size_ - k - 1;
      const Pack* v = row(k) + k + 1;
      for (Index i = 0; i < count; ++i)
        work_[i] = factors_[k] * dot(vector(k + 1 + i) + k + 1, v, count);
      for (Index i = 0; i < count; ++i) {
        Pack* own = &vectors_[(k + 1 + i) * size_ + k + 1];
        const Pack along = work_[i];
        for (Index j = 0; j < count; ++j) own[j] -= along * v[j];
      }
    }
  }

  // The shift is explicit, so that a lane whose matrix has split needs no path of its own.
  void shifted_step(Index last) {
    const Pack half = 0.5 * (values_[last - 1] - values_[last]);
    const Pack squared = beside_[last - 1] * beside_[last - 1];
    const Pack radius = sqrt(half * half + squared + 1e-300);
    const Pack shift = values_[last] - squared / (half + (half < 0 ? -radius : radius));
    Pack pivot = values_[0] - shift, last_cosine = broadcast(1), last_sine{};
    for (Index i = 0; i < last; ++i) {
      const Pack below = beside_[i], next = values_[i + 1] - shift, right = last_cosine * below;
      const Pack squares = pivot * pivot + below * below, length = sqrt(squares);
      const auto turns = squares > 1e-4 * negligible_;
      const Pack inverse = length * (1.0 / squares);
      const Pack cosine = turns ? pivot * inverse : broadcast(1);
      const Pack sine = turns ? below * inverse : Pack{};
      values_[i] = last_cosine * cosine * length + sine * (cosine * right + sine * next) + shift;
      if (i > 0) beside_[i - 1] = last_sine * length;
      pivot = cosine * next - sine * right;
      last_cosine = cosine;
      last_sine = sine;
      rotate(i, cosine, sine);
    }
    values_[last] = last_cosine * pivot + shift;
    beside_[last - 1] = last_sine * pivot;
  }

  void rotate(Index i, Pack cosine, Pack sine) {
    Pack *first = &vectors_[i * size_], *second = first + size_;
    for (Index j = 0, size = size_; j < size; ++j) {
      const Pack a = first[j], b = second[j];
      first[j] = cosine * a + sine * b;
      second[j] = cosine * b - sine * a;
    }
  }

  Index size_;
  std::vector<Pack> matrix_, vectors_;  // Row by row.
  std::vector<Pack> values_, beside_;   // The diagonal, and the entries next to it.
  std::vector<Pack> factors_, work_;
  Pack negligible_{};  // As a square.
};

}  // namespace genecurve::simd
