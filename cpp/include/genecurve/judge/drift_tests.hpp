// Tests for steps and for a bend by generalised least squares, under one drift.
#pragma once

#include "genecurve/judge/ruling.hpp"
#include "genecurve/shape/searched.hpp"

namespace genecurve::judge {

// Pulls in the outer hundredths of each lane (Winsor).
inline void pull_in(Packs& values) {
  std::vector<double> own(values.size());
  const auto quantile = [&](double share) {
    allow_interrupt(values.size());
    const double position = share * (own.size() - 1);
    const auto below = own.begin() + static_cast<Index>(position);
    std::nth_element(own.begin(), below, own.end());
    const double above = *std::min_element(below + 1, own.end());
    return *below + (position - std::floor(position)) * (above - *below);
  };
  Pack lowest{}, highest{};
  for (Index lane = 0; lane < simd::lanes; ++lane) {
    for (std::size_t i = 0; i < own.size(); ++i) own[i] = values[i][lane];
    lowest[lane] = quantile(0.01);
    highest[lane] = quantile(0.99);
  }
  for (Pack& value : values) value = simd::min(simd::max(value, lowest), highest);
}

// With a row per gene: its values, and its best step and best steps on their scale.
struct FoundSteps {
  Rows working, single, staircase, n_steps;
};

class DriftTests {
 public:
  // The values of a cohort are `tempered`, so that outliers count for less.
  DriftTests(const Observations& observations, Drift drift, bool tempered)
      : whitener_(observations, drift), count_(observations.df() + 1.0), tempered_(tempered) {}

  // Log p-values for these genes. With `lines`, segments are lines rather than levels.
  Vector steps(const FoundSteps& searched, const Genes& genes, bool lines) {
    const StepFinder finder(whitener_);
    shape::StepTail tail(count_, step_gaps(whitener_), 1 + lines);
    Vector log_p(genes.size());
    for_each_tile<Pack>(genes.size(), [&](const Tile<Pack>& tile) {
      const Tile<Pack> rows = tile.in(genes);
      load(rows, searched.working, lines);
      const auto gain_of = [&](const Rows& curves) {
        whitener_.whiten(rows, curves, curve_);
        if (lines) whitener_.remove_line(curve_);
        return gain();
      };
      if (!lines) {
        whitener_.back(values_, curve_);
        whitener_.whiten_step(finder.best(curve_).place, curve_);
      }
      const Pack single = lines ? gain_of(searched.single) : gain();
      const Pack several = gain_of(searched.staircase);
      for (Index lane = 0; lane < tile.count; ++lane) {
        const double n_steps = searched.n_steps(rows.genes[lane], 0);
        log_p[tile.genes[lane]] =
            tail({single[lane], several[lane], n_steps > 0 ? static_cast<Index>(n_steps) : 0});
      }
    });
    return log_p;
  }

  // Likewise for a bend at each gene's place, from 0 to 1.
  Vector bends(const Rows& working, const Rows& places, const Genes& genes) {
    const double length = hinge_length(whitener_);
    const shape::BendTail tail(count_, count_ - 3);
    Vector log_p(genes.size());
    for_each_tile<Pack>(genes.size(), [&](const Tile<Pack>& tile) {
      load(tile.in(genes), working, true);
      whiten_hinge(whitener_, tile.in(genes).column(places, 0), curve_);
      const Pack gains = gain();
      for (Index lane = 0; lane < tile.count; ++lane)
        log_p[tile.genes[lane]] = tail(gains[lane], length);
    });
    return log_p;
  }

 private:
  void load(const Tile<Pack>& rows, const Rows& working, bool beyond_line) {
    whitener_.whiten(rows, working, values_);
    if (tempered_) pull_in(values_);
    if (beyond_line) whitener_.remove_line(values_);
    normalise(values_);
  }

  Pack gain() const { return -count_ * simd::log(left_by(along(values_, curve_))); }

  Whitener whitener_;
  double count_;
  bool tempered_;
  Packs values_, curve_;
};

// The evidence for each of these genes' staircases.
inline Vector staircase_evidence(const Whitener& whitener, const Rows& working,
                                 const Candidate& staircase, const Genes& genes) {
  Vector result(genes.size());
  Packs values, curves;
  for_each_tile<Pack>(genes.size(), [&](const Tile<Pack>& tile) {
    whitener.whiten(tile.in(genes), working, values);
    whitener.whiten(tile.in(genes), staircase.curves, curves);
    normalise(values);
    tile.put(along(values, curves), result, 0);
  });
  const Likelihoods likelihoods(whitener.observations.df());
  for_each_tile<Wide>(genes.size(), [&](const Tile<Wide>& tile) {
    const Wide products = tile.column(result, 0);
    tile.put(evidence_of(staircase, tile.in(genes), likelihoods, products), result, 0);
  });
  return result;
}

}  // namespace genecurve::judge
