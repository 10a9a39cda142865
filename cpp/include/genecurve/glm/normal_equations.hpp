// X'WX b = X'z for a pack of genes, by an LDL' factorisation that skips the design's zeros.
#pragma once

#include "genecurve/glm/samples.hpp"
#include "genecurve/simd/math.hpp"

namespace genecurve::glm {

class NormalEquations {
 public:
  explicit NormalEquations(const Samples& samples)
      : samples_(samples),
        n_(samples.width()),
        below_(n_),
        lower_(n_ * n_),
        pivots_(n_),
        inverses_(n_),
        right_(n_),
        weights_(samples.strata.size()) {
    std::vector<char> filled(n_ * n_);
    for (const Stratum& stratum : samples.strata)
      for (const auto& entry : stratum.entries)
        filled[stratum.entries[0].column * n_ + entry.column] = true;
    for (Index j = samples.first_dense; j < n_; ++j) filled[samples.first_dense * n_ + j] = true;
    // Eliminating a column hands its pattern on to the first row beneath it.
    for (Index j = 0; j < n_; ++j) {
      for (Index i = j + 1; i < n_; ++i)
        if (filled[j * n_ + i]) below_[j].push_back(i);
      for (const Index i : below_[j]) filled[below_[j][0] * n_ + i] = true;
    }
  }

  void clear() {
    for (Index j = 0; j < n_; ++j) {
      right_[j] = at(j, j) = Pack{};
      for (const Index i : below_[j]) at(i, j) = Pack{};
    }
  }

  // Once for every stratum. Products among the dense columns wait for `factorise`.
  void add(const Stratum& stratum, Pack weight, Pack right = Pack{}) {
    weights_[stratum.position] = weight;
    const auto* end = stratum.entries.data() + stratum.entries.size();
    for (const auto* a = stratum.entries.data(); a != end; ++a) {
      right_[a->column] += a->value * right;
      if (a->column >= samples_.first_dense) continue;
      const Pack weighted = a->value * weight;
      Pack* column = &at(0, a->column);
      for (const auto* b = a; b != end; ++b) column[b->column] += b->value * weighted;
    }
  }

  // Returns the rank. A direction that the weights leave undetermined is held still.
  Pack factorise() {
    add_dense_products();
    Pack rank{};
    for (Index j = 0; j < n_; ++j) pivots_[j] = 1e-11 * at(j, j) + 1e-300;
    for (Index j = 0; j < n_; ++j) {
      const auto determined = at(j, j) > pivots_[j];
      pivots_[j] = simd::max(at(j, j), pivots_[j]);
      inverses_[j] = determined ? 1.0 / pivots_[j] : Pack{};
      rank += determined ? simd::broadcast(1) : Pack{};
      Pack* source = &at(0, j);
      const Index* end = below_[j].data() + below_[j].size();
      for (const Index* k = below_[j].data(); k != end; ++k) {
        const Pack multiplier = source[*k] * inverses_[j];
        Pack* target = &at(0, *k);
        for (const Index* i = k; i != end; ++i) target[*i] -= multiplier * source[*i];
        source[*k] = multiplier;
      }
    }
    return rank;
  }

  // Returns b'X'z, which for a Newton step is twice the gain that it promises.
  Pack solve(Packs& solution) {
    const Pack gain = inverse_form(right_);
    for (Index j = n_ - 1; j >= 0; --j) {
      Pack value = right_[j] * inverses_[j];
      for (const Index i : below_[j]) value -= at(i, j) * solution[i];
      solution[j] = value;
    }
    return gain;
  }

  // v' (X'WX)^-1 v. It overwrites v with L^-1 v.
  Pack inverse_form(Packs& v) {
    Pack total{};
    for (Index j = 0; j < n_; ++j) {
      const Pack own = v[j];
      total += own * own * inverses_[j];
      for (const Index i : below_[j]) v[i] -= at(i, j) * own;
    }
    return total;
  }

  Pack log_determinant() const {
    simd::LogSum total;
    for (const Pack& pivot : pivots_) total.add(pivot);
    return total.value();
  }

 private:
  Pack& at(Index row, Index column) { return lower_[column * n_ + row]; }

  // In tiles that stay in registers.
  void add_dense_products() {
    const Index first = samples_.first_dense, count = n_ - first;
    for (Index j = 0; j < count; j += 2)
      for (Index i = j; i < count; i += Samples::tile) {
        Pack sums[2][Samples::tile] = {};
        const double* x = samples_.dense.data();
        for (const Pack& weight : weights_) {
          const Pack left = x[j] * weight, right = x[j + 1] * weight;
          for (Index k = 0; k < Samples::tile; ++k)
            sums[0][k] += x[i + k] * left, sums[1][k] += x[i + k] * right;
          x += samples_.dense.rows();
        }
        for (Index c = 0; c < 2; ++c)
          for (Index k = 0; k < Samples::tile; ++k)
            if (i + k < count && i + k >= j + c) at(first + i + k, first + j + c) = sums[c][k];
      }
  }

  const Samples& samples_;
  Index n_;
  std::vector<std::vector<Index>> below_;  // Per column, the rows of L that are not always zero.
  Packs lower_, pivots_, inverses_, right_, weights_;
};

}  // namespace genecurve::glm
