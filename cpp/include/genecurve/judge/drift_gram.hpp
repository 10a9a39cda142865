// The products of whitened curves, for a drift in each lane. The curves are whitened a stretch at a
// time and are never kept whole, so a long series needs no more memory than a short one.
#pragma once

#include <array>

#include "genecurve/changepoint/cost.hpp"
#include "genecurve/judge/whitener.hpp"

namespace genecurve::judge {

// A gene's values and then its own curves, each with an entry per observation. Any may be missing.
struct OwnCurves {
  static constexpr Index most = 6;

  explicit OwnCurves(std::array<const double*, most> given, Index size) : entries(given) {
    for (Index c = 0; c < most; ++c) centres[c] = entries[c] ? centre(entries[c], size) : 0;
  }

  std::array<const double*, most> entries;
  std::array<double, most> centres;  // A large level would cost digits.

 private:
  // Eigen's mean would round according to where a row lies in memory.
  static double centre(const double* values, Index size) {
    double even = 0, odd = 0;
    for (Index i = 1; i < size; i += 2) {
      even += values[i - 1] - values[0];
      odd += values[i] - values[0];
    }
    return values[0] + (even + odd) / size;
  }
};

// All its products are of what the level and the covariates leave.
class DriftGram {
 public:
  // `shared` has a column for each curve that the genes share. The first `n_nuisance` of them span
  // the level and the covariates.
  DriftGram(const Observations& observations, const Matrix& shared, Index n_nuisance, Pack rho,
            Pack share, const std::vector<OwnCurves>& genes)
      : observations_(observations),
        n_nuisance_(n_nuisance),
        n_shared_(shared.cols()),
        per_curve_(n_shared_ + 3),
        gram_(n_shared_ * n_shared_),
        own_(genes.size() * OwnCurves::most * per_curve_) {
    TapMaker maker(observations, rho, share);
    Packs whitened((n_shared_ + OwnCurves::most) * stretch), last(n_shared_);
    for (first_ = 0; first_ < observations.size(); first_ += stretch) {
      count_ = std::min(stretch, observations.size() - first_);
      if (first_ % (64 * stretch) == 0) allow_interrupt(observations.size());
      for (Index i = 0; i < count_; ++i) taps_[i] = maker.next();
      for (Index j = 0; j < n_shared_; ++j) {
        whiten(&shared(0, j), 0, last[j], &whitened[j * stretch]);
        for (Index k = 0; k <= j; ++k) gram(j, k) += product(whitened, j, k);
      }
      for (std::size_t gene = 0; gene < genes.size(); ++gene) add_gene(gene, genes[gene], whitened);
    }
    log_volume = -0.5 * maker.log_determinant();
    remove_nuisance(genes);
  }

  // These count the shared curves after the nuisance. Curve 0 of a gene is its values.
  Pack of_shared(Index j, Index k) const {
    return gram_[(n_nuisance_ + j) * n_shared_ + n_nuisance_ + k];
  }
  Pack with_shared(Index gene, Index j) const { return own(gene, 0)[n_nuisance_ + j]; }
  Pack with_values(Index gene, Index curve) const { return own(gene, curve)[n_shared_]; }
  Pack squares(Index gene, Index curve) const { return own(gene, curve)[n_shared_ + 1]; }

  // The restricted likelihood of a constant is this, less df / 2 log(sum of squares), and but for a
  // term that is the same for every drift.
  Pack log_volume;

 private:
  static constexpr Index stretch = 48;

  Pack& gram(Index j, Index k) { return gram_[j * n_shared_ + k]; }

  // A curve's products with the shared curves, the values and itself, and its last whitened entry.
  Pack* own(Index gene, Index curve) {
    return &own_[(gene * OwnCurves::most + curve) * per_curve_];
  }
  const Pack* own(Index gene, Index curve) const {
    return &own_[(gene * OwnCurves::most + curve) * per_curve_];
  }

  Pack product(const Packs& whitened, Index a, Index b) const {
    return simd::dot(&whitened[a * stretch], &whitened[b * stretch], count_);
  }

  void whiten(const double* values, double centre, Pack& last, Pack* result) const {
    const int* order = observations_.order.data() + first_;
    Pack previous = simd::broadcast(first_ > 0 ? values[order[-1]] - centre : 0), latest = last;
    for (Index i = 0, count = count_; i < count; ++i) {
      const Pack value = simd::broadcast(values[order[i]] - centre);
      result[i] = latest = taps_[i](value, previous, latest);
      previous = value;
    }
    last = latest;
  }

  void add_gene(Index gene, const OwnCurves& curves, Packs& whitened) {
    for (Index c = 0; c < OwnCurves::most; ++c) {
      if (!curves.entries[c]) continue;
      Pack* sums = own(gene, c);
      const Index row = n_shared_ + c;
      whiten(curves.entries[c], curves.centres[c], sums[n_shared_ + 2], &whitened[row * stretch]);
      for (Index j = 0; j < (c == 0 ? n_shared_ : n_nuisance_); ++j)
        sums[j] += product(whitened, row, j);
      if (c > 0) sums[n_shared_] += product(whitened, row, n_shared_);
      sums[n_shared_ + 1] += product(whitened, row, row);
    }
  }

  // By Cholesky's factorisation. Products with the nuisance become coordinates in its span.
  void remove_nuisance(const std::vector<OwnCurves>& genes) {
    Packs inverse_roots(n_nuisance_);
    const auto to_coordinates = [&](Pack* products, Index count) {
      for (Index k = 0; k < count; ++k)
        products[k] = (products[k] - simd::dot(products, &gram(k, 0), k)) * inverse_roots[k];
    };
    const auto nuisance = [&](const Pack* a, const Pack* b) {
      return simd::dot(a, b, n_nuisance_);
    };
    for (Index j = 0; j < n_shared_; ++j) {
      Pack* row = &gram(j, 0);
      to_coordinates(row, std::min(j, n_nuisance_));
      if (j < n_nuisance_) {
        inverse_roots[j] = 1.0 / simd::sqrt(row[j] - simd::dot(row, row, j));
        log_volume += simd::log(inverse_roots[j]);
      }
      for (Index k = n_nuisance_; k <= j; ++k) row[k] -= nuisance(row, &gram(k, 0));
    }
    for (std::size_t gene = 0; gene < genes.size(); ++gene)
      for (Index c = 0; c < OwnCurves::most; ++c) {
        if (!genes[gene].entries[c]) continue;
        Pack* sums = own(gene, c);
        to_coordinates(sums, n_nuisance_);
        for (Index j = n_nuisance_; c == 0 && j < n_shared_; ++j)
          sums[j] -= nuisance(sums, &gram(j, 0));
        sums[n_shared_] -= nuisance(sums, own(gene, 0));
        const Pack whole = sums[n_shared_ + 1], left = whole - nuisance(sums, sums);
        sums[n_shared_ + 1] = left > 1e-13 * whole ? left : Pack{};
      }
  }

  const Observations& observations_;
  Index n_nuisance_, n_shared_, per_curve_;
  Packs gram_;  // Of the shared curves: the lower triangle of a square.
  Packs own_;
  Index first_ = 0, count_ = 0;  // The stretch in hand.
  Taps<Pack> taps_[stretch];
};

}  // namespace genecurve::judge
