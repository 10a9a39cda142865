// A smooth curve at the knots, given noisy values there. Its level has a flat prior.
#pragma once

#include "genecurve/shape/tiles.hpp"

namespace genecurve::shape {

// Solves (covariance + noise) x = b for a register of genes, as L D L'.
class KrigingSystem {
  using Pack = simd::Pack;

 public:
  explicit KrigingSystem(Index size)
      : size_(size), lower_(size * (size + 1) / 2), reciprocals_(size), work_(size) {}

  // `covariance` holds the lower triangle, row by row.
  void factor(const Matrix& covariance, const Matrix& noise, Index row) {
    for (Index i = 0; i < size_; ++i) {
      Pack* own = lower(i);
      const Pack least = pack_at(noise, row, i);
      Pack pivot = pack_at(covariance, row, start(i) + i) + least;
      for (Index j = 0; j < i; ++j) {
        work_[j] = pack_at(covariance, row, start(i) + j) - dot(lower(j), work_.data(), j);
        own[j] = work_[j] * reciprocals_[j];
        pivot -= own[j] * work_[j];
      }
      // Only rounding, under a very strong curve, can take a pivot below the noise.
      reciprocals_[i] = 1.0 / simd::max(least, pivot);
    }
  }

  void solve(std::vector<Pack>& b) {
    for (Index i = 0; i < size_; ++i) b[i] -= dot(lower(i), b.data(), i);
    for (Index i = 0; i < size_; ++i) b[i] *= reciprocals_[i];
    for (Index i = size_ - 1; i > 0; --i)
      for (Index j = 0; j < i; ++j) b[j] -= lower(i)[j] * b[i];
  }

  // Entry (j, j) of the inverse.
  Pack inverse_at(Index j) {
    Pack total = reciprocals_[j];
    work_[j] = simd::broadcast(1);
    for (Index i = j + 1; i < size_; ++i) {
      work_[i] = -dot(lower(i) + j, &work_[j], i - j);
      total += work_[i] * work_[i] * reciprocals_[i];
    }
    return total;
  }

 private:
  static Index start(Index i) { return i * (i + 1) / 2; }
  Pack* lower(Index i) { return &lower_[start(i)]; }

  static Pack dot(const Pack* a, const Pack* b, Index count) {
    Pack total{};
    for (Index k = 0; k < count; ++k) total += a[k] * b[k];
    return total;
  }

  Index size_;
  std::vector<Pack> lower_, reciprocals_, work_;
};

// A gene's prior covariance is its `weights` times the `kernels`, each a lower triangle in a row.
// Returns the curves and their variances, which like the last two arguments are genes by knots.
inline std::pair<RowMajor, RowMajor> krige(const Rows& weights, const Rows& kernels,
                                           const Rows& responses, const Rows& noises) {
  const Index size = responses.cols();
  RowMajor curves(responses.rows(), size), variances(responses.rows(), size);
  KrigingSystem system(size);
  std::vector<simd::Pack> to_level(size), to_values(size);
  Matrix covariance;
  for_each_tile(responses.rows(), [&](Tile tile) {
    covariance.resize(tile.height(), kernels.cols());
    set_product(covariance, tile.of(weights), kernels);
    Matrix curve = tile.of(responses), noise = tile.of(noises);
    for (Index row = 0; row < tile.height(); row += simd::lanes) {
      system.factor(covariance, noise, row);
      for (Index i = 0; i < size; ++i) {
        to_level[i] = simd::broadcast(1);
        to_values[i] = pack_at(curve, row, i) - pack_at(curve, row, 0);
      }
      system.solve(to_level);
      system.solve(to_values);
      simd::Pack precision{}, total{};
      for (Index i = 0; i < size; ++i) precision += to_level[i], total += to_values[i];
      for (Index i = 0; i < size; ++i) {
        const simd::Pack own = pack_at(noise, row, i), share = to_level[i] / precision;
        const simd::Pack leverage = 1.0 - own * (system.inverse_at(i) - to_level[i] * share);
        set_pack(curve, row, i, pack_at(curve, row, i) - own * (to_values[i] - total * share));
        set_pack(noise, row, i, own * leverage);
      }
    }
    tile.put(curve, curves);
    tile.put(noise, variances);
  });
  return {std::move(curves), std::move(variances)};
}

}  // namespace genecurve::shape
