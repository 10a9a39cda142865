// Fits broken lines to a block of genes on one thread.
#pragma once

#include "genecurve/fit/table.hpp"
#include "genecurve/segmented/fitter.hpp"
#include "genecurve/shape/series.hpp"

namespace genecurve::segmented {

// `priors` has a row per gene: the mean and precision of log theta.
inline Arrays fit_block(const shape::Samples& samples, const Options& options,
                        const shape::Block& block, const RowMajor& priors,
                        const Vector& inflations) {
  Fitter fitter(samples, options);
  Table table(block.values.cols());
  const Index most = options.most_breaks, size = 2 * most + 2;
  block.for_each(1, [&](Index gene, const Eigen::Ref<const Matrix>& y) {
    const Fit& fit = fitter.fit(y.col(0), {priors(gene, 0), priors(gene, 1)}, inflations[gene]);
    table.begin_gene(fit);
    table.put("gain", fit.tests.gain), table.put("length", fit.tests.length);
    table.put("place", fit.tests.place);
    table.put("score", fit.tests.score), table.put("davies", davies_points, fit.tests.davies);
    table.put("n_breaks", fit.n_breaks), table.put("rss", fit.rss);
    table.put("parameters", size, fit.parameters);
    table.put_triangle("covariance", size, fit.covariance);
    table.put("lower", most, fit.lower), table.put("upper", most, fit.upper);
    if (options.probes.size() > 0)
      table.put("profiles", most * (1 + options.probes.size()), fit.profiles.reshaped());
  });
  return std::move(table.arrays);
}

}  // namespace genecurve::segmented
