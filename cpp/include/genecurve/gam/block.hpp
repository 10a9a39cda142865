// Fits a block of genes of an additive model on one thread.
#pragma once

#include "genecurve/family/by_name.hpp"
#include "genecurve/fit/table.hpp"
#include "genecurve/gam/gam_fitter.hpp"

namespace genecurve {

// The mean, the covariance of the shared columns, and the slopes. The last array
// has, for each subject's column, its slopes and then its own errors' covariances; see
// SampleInverse.
inline void put_posterior(Table& table, const SampleDesign& design,
                          const SamplePosterior& posterior) {
  const Index p = design.n_shared, width = p + design.n_own, count = design.n_columns() - p;
  table.put("smoothed_mean", design.n_columns(), posterior.mean);
  table.put_triangle("smoothed_covariance", p, posterior.corner);
  Vector slopes(width * posterior.slopes.cols());
  for (Index j = 0; j < posterior.slopes.cols(); ++j) {
    slopes.segment(j * width, p) = posterior.slopes.col(j).head(p);
    slopes.segment(j * width + p, design.n_own) =
        posterior.slopes.col(j).segment(design.top, design.n_own);
  }
  table.put("smoothed_slopes", width * count, slopes);
}

// `values` has a row per gene, as has `kappa_priors`: the prior's mean and precision.
inline Arrays fit_block(const Gam& model, FamilyName name, const GamSettings& settings,
                        const RowMajor& values, const RowMajor& kappa_priors) {
  return with_family(name, [&](auto family) {
    GamFitter<decltype(family)> fitter(model, settings);
    Table table(values.rows());
    for (Index i = 0; i < values.rows(); ++i) {
      const GamFit& fit = fitter.fit(values.row(i), {kappa_priors(i, 0), kappa_priors(i, 1)});
      table.begin_gene(fit);
      table.put("loglik", fit.estimate.loglik);
      table.put("scale", fit.scale);
      table.put("rho", fit.rho);
      table.put("log_lambda", static_cast<Index>(model.smooths.size()), fit.log_lambda);
      table.put("edf", model.design.n_columns(), fit.edf);
      put_posterior(table, model.design, fit.smoothed);
    }
    return std::move(table.arrays);
  });
}

}  // namespace genecurve
