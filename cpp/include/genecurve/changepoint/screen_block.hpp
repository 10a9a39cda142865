// Screens a block of genes on one thread.
#pragma once

#include "genecurve/changepoint/screen.hpp"
#include "genecurve/fit/table.hpp"
#include "genecurve/shape/series.hpp"

namespace genecurve::changepoint {

// The screen looks at means. These turn what another cost can see into a mean.
struct Views {
  bool spread = false;    // The size of the residuals is screened too.
  bool together = false;  // The columns describe one module, so their changes are pooled.
  bool rivals = false;    // Every shape's fit is returned, and the steps even if they lose.
};

// Adds those of the screen's latest changes that are not already there, give or take their error.
inline void pool(Changes& pooled, const Changes& changes, Screen& screen, const Timeline& line) {
  const bool first = pooled.empty();
  for (std::size_t i = 0; i < changes.size(); ++i) {
    const auto [low, high] =
        first ? std::pair{changes[i], changes[i]} : screen.interval(changes, i);
    const auto next = std::upper_bound(pooled.begin(), pooled.end(), line.latest[low]);
    if (next == pooled.end() || *next >= line.earliest[high]) pooled.insert(next, changes[i]);
  }
}

inline void put_gains(Table& table, std::array<const char*, 3> names, const Gains& gains) {
  table.put(names[0], gains.single);
  table.put(names[1], gains.several);
  table.put(names[2], gains.n_steps);
}

// Arrays with a row per gene, and each gene's changes. `priors` has a row per gene: the mean and
// precision of log theta. The rivals' links are given at the observations in `probes`.
inline std::pair<Arrays, Ragged> screen_block(const Timeline& line, const shape::Samples& samples,
                                              ScreenOptions options, Views views,
                                              const shape::Block& block, const RowMajor& priors,
                                              const Indices& probes) {
  options.thorough |= views.spread || views.rivals, options.with_bends = views.rivals;
  Screen screen(line, samples, options);
  Table table(block.values.cols());
  const Vector missing = Vector::Constant(probes.size(), std::nan(""));
  Ragged found;
  Changes pooled;
  block.for_each(1, [&](Index gene, const Series& y) {
    const KappaPrior prior{priors(gene, 0), priors(gene, 1)};
    const Verdict level = screen.judge(y, prior);
    if (views.rivals || level.claims_changes()) pool(pooled, level.steps.sharp, screen, line);
    table.begin_gene(level);
    if (views.rivals) {
      const auto put = [&](const char* name, const char* curve, const Contender& own) {
        table.put(name, own.criterion);
        table.put(curve, probes.size(),
                  own.criterion < HUGE_VAL ? Vector(own.link(probes)) : missing);
      };
      put("flat", "flat_link", level.flat), put("linear", "linear_link", level.linear);
      put("smooth", "smooth_link", level.smooth), table.put("step", level.step.criterion);
    }
    table.put("overruled", level.step.criterion < level.flat.criterion && !level.claims_changes());
    put_gains(table, {"single_gain", "gain", "n_steps"}, level.steps.gains);
    if (views.spread) {
      // The root of a normal's size is close to normal. An exact fit leaves nothing but rounding.
      Verdict size;
      if (level.status == Status::ok) {
        const Contender& fit = shape::often_tied(y.col(0)) ? level.flat : level.best();
        const Vector residual = y.col(0) - fit.link;
        if (residual.norm() > 1e-6 * (y.array() - y.mean()).matrix().norm())
          size = screen.judge(residual.cwiseAbs().cwiseSqrt(), prior);
      }
      if (size.claims_changes()) pool(pooled, size.steps.sharp, screen, line);
      put_gains(table, {"spread_single_gain", "spread_gain", "spread_n_steps"}, size.steps.gains);
    }
    if (views.together && gene + 1 < block.values.cols()) return;
    found.add(pooled), pooled.clear();
  });
  return {std::move(table.arrays), std::move(found)};
}

}  // namespace genecurve::changepoint
