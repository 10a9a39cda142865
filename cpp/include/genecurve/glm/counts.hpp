// Negative binomial GLMs for a block of genes on one thread. Counts are samples by genes.
#pragma once

#include "genecurve/glm/count_model.hpp"

namespace genecurve::glm {

struct CountOptions {
  double prior_count = 0;  // Added to a sample of average size.
  double floor = 0;        // See CountModel::maximise.
  bool deviance = true;    // It costs about as much as the fit.
};

struct CountFits {
  ByGene coefficients, converged, deviance, residual_df;
};

// `dispersions` has one row.
inline CountFits fit_counts(const Samples& samples, const ByGeneView& counts,
                            const ByGeneView& dispersions, const CountOptions& options) {
  const ByGene row = ByGene::Zero(1, counts.cols());
  CountFits fits{ByGene(samples.width(), counts.cols()), row, row, row};
  CountModel model(samples);
  for (Index first = 0; first < counts.cols(); first += simd::lanes) {
    const Pack dispersion = read(dispersions, 0, first);
    model.load(counts, first, options.prior_count);
    model.start(dispersion);
    write(fits.converged, 0, first, model.maximise(dispersion, options.floor));
    samples.write_coefficients(fits.coefficients, first, model.coefficients());
    if (!options.deviance) continue;
    write(fits.deviance, 0, first, model.deviance(dispersion));
    write(fits.residual_df, 0, first, model.residual_df());
  }
  return fits;
}

// The adjusted log-likelihood at each dispersion of an increasing grid. The coefficients are
// refitted at each, unless some are given.
inline ByGene profile_dispersion(const Samples& samples, const ByGeneView& counts,
                                 const Vector& grid, const ByGeneView& coefficients, double floor) {
  const bool refit = coefficients.rows() == 0;
  ByGene profile(grid.size(), counts.cols());
  CountModel model(samples);
  for (Index first = 0; first < counts.cols(); first += simd::lanes) {
    model.load(counts, first);
    if (refit)
      model.start(simd::broadcast(grid[0]));
    else
      model.set_coefficients(coefficients, first);
    for (Index point = 0; point < grid.size(); ++point) {
      if (refit) model.maximise(simd::broadcast(grid[point]), floor);
      write(profile, point, first, model.adjusted_loglik(grid[point], floor));
    }
  }
  return profile;
}

}  // namespace genecurve::glm
