// Screens a block of genes on one thread.
#pragma once

#include "genecurve/changepoint/jumps.hpp"
#include "genecurve/changepoint/screen.hpp"
#include "genecurve/fit/table.hpp"
#include "genecurve/shape/series.hpp"

namespace genecurve::changepoint {

struct ScreenedBlock {
  // A row per gene. "working" holds its values on a scale of about equal noise, and "single" and
  // "staircase" the best step and the best steps on that scale.
  Arrays arrays;
  // Row after row: the gene and place of each sharp change, and the ends of its interval.
  std::vector<double> changes;
};

// `priors` has a row per gene: the mean and precision of log theta.
inline ScreenedBlock screen_block(const Timeline& line, const shape::Samples& samples,
                                  ScreenOptions options, const shape::Block& block,
                                  const RowMajor& priors, const Vector& inflations) {
  Screen screen(line, samples, options);
  Staircases& stairs = screen.staircases();
  Table table(block.values.cols());
  const Index n = samples.size();
  std::vector<double> changes;
  block.for_each(1, [&](Index gene, const Series& y) {
    const Screened found = screen.run(y, {priors(gene, 0), priors(gene, 1)}, inflations[gene]);
    const Steps& steps = found.steps;
    table.begin_gene(found);
    table.put("single_gain", steps.gains.single);
    table.put("gain", steps.gains.several);
    table.put("n_gaining", steps.gains.n_steps);
    table.put("n_steps", steps.best.changes.size());
    table.put("line", 2, found.line);
    if (options.thorough) {
      const bool ties = shape::often_tied(y.col(0));
      table.put("link", n, (ties ? found.flat : found.best()).link);
    }
    const bool ok = found.status == Status::ok;
    table.put("working", n, stairs.stable());
    table.put("single", n, ok ? stairs.stable_link(steps.single) : stairs.stable());
    table.put("staircase", n, ok ? stairs.stable_link(steps.best.changes) : stairs.stable());
    table.put("single_log_places", ok ? stairs.log_places(steps.single) : 0);
    table.put("log_places", ok ? stairs.log_places(steps.best.changes) : 0);
    table.put("has_clean_step", has_clean_step(steps.best.changes));
    table.put("largest_jump", largest_jump(line, steps.best.changes, stairs.stable()));
    for (std::size_t i = 0; i < steps.sharp.size(); ++i) {
      const auto [low, high] = stairs.interval(steps.sharp, i);
      changes.insert(changes.end(), {1.0 * gene, 1.0 * steps.sharp[i], 1.0 * low, 1.0 * high});
    }
  });
  return {std::move(table.arrays), std::move(changes)};
}

}  // namespace genecurve::changepoint
