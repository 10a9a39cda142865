// The trimmed mean of log ratios between samples (Robinson and Oshlack 2010).
#pragma once

#include <cmath>
#include <utility>

#include "genecurve/glm/order.hpp"
#include "genecurve/glm/samples.hpp"
#include "genecurve/simd/math.hpp"

namespace genecurve::glm {

// The bounds, themselves excluded, of what a trim of each end leaves. Ties stay or go together, by
// their mean rank.
inline std::pair<double, double> middle(const Vector& values, Index count, double trim) {
  const auto cut = static_cast<Index>(count * trim);
  const Ranking ranking(values.data(), count);
  const Ranked low = ranking.at(cut), high = ranking.at(count - 1 - cut);
  const bool keeps_low = 2 * low.n_below + low.n_equal > 2 * cut;
  const bool keeps_high = 2 * high.n_below + high.n_equal < 2 * (count - cut);
  return {keeps_low ? std::nextafter(low.value, -1) : low.value,
          keeps_high ? std::nextafter(high.value, HUGE_VAL) : high.value};
}

// Each sample's against the `typical` one, or 0 if they share too few genes.
inline Vector trimmed_log_ratios(const ByGeneView& counts, const Vector& totals, Index typical) {
  constexpr double trim_ratios = 0.3, trim_abundance = 0.05;
  const Index n_genes = counts.cols();
  Vector reference(n_genes), log_reference(n_genes), result = Vector::Zero(counts.rows());
  for (Index gene = 0; gene < n_genes; ++gene)
    log_reference[gene] = std::log2(reference[gene] = counts(typical, gene) / totals[typical]);
  Vector ratios = Vector::Ones(n_genes + simd::lanes), rarities = ratios, owns = ratios,
         others = ratios;
  for (Index sample = 0; sample < counts.rows(); ++sample) {
    Index count = 0;
    for (Index gene = 0; gene < n_genes; ++gene) {
      const double own = counts(sample, gene), share = own / totals[sample];
      if (!(own > 0 && reference[gene] > 0)) continue;
      // Small counts tie often. In the paper's own form, rounding parts them as it does in edgeR.
      ratios[count] = share / reference[gene];
      rarities[count] = std::abs(std::log2(share) + log_reference[gene]);
      owns[count] = own, others[count++] = counts(typical, gene);
    }
    if (count == 0) continue;
    const auto [lowest, highest] = middle(ratios, count, trim_ratios);
    const auto [commonest, rarest] = middle(rarities, count, trim_abundance);
    const double of_totals = 1 / totals[sample] + 1 / totals[typical];
    Pack total{}, weighted{};
    for (Index i = 0; i < count; i += simd::lanes) {
      const Pack ratio = simd::load(&ratios[i]), rarity = simd::load(&rarities[i]);
      const Pack variance = 1.0 / simd::load(&owns[i]) + 1.0 / simd::load(&others[i]) - of_totals;
      const auto kept = (simd::positions() < static_cast<double>(count - i)) & (variance > 0) &
                        (ratio > lowest) & (ratio < highest) & (rarity > commonest) &
                        (rarity < rarest);
      const Pack weight = kept ? 1.0 / variance : Pack{};
      total += weight, weighted += weight * simd::log(ratio);
    }
    if (simd::sum(total) > 0) result[sample] = simd::sum(weighted) / simd::sum(total);
  }
  return result;
}

}  // namespace genecurve::glm
