// Fits a block of genes of an additive model on one thread.
#pragma once

#include "genecurve/family/by_name.hpp"
#include "genecurve/fit/table.hpp"
#include "genecurve/gam/gam_fitter.hpp"

namespace genecurve {

// `kappa_priors` has a row per gene: the prior's mean and precision.
inline Arrays fit_block(const Gam& model, FamilyName name, const GamSettings& settings,
                        const std::vector<Gene>& genes, const RowMajor& kappa_priors) {
  return with_family(name, [&](auto family) {
    GamFitter<decltype(family)> fitter(model, settings);
    Table table(genes.size());
    const Index size = model.x.cols(), test_size = model.test_x.cols();
    for (std::size_t i = 0; i < genes.size(); ++i) {
      const GamFit fit = fitter.fit(genes[i], {kappa_priors(i, 0), kappa_priors(i, 1)});
      table.begin_gene(fit);
      table.put("loglik", fit.estimate.loglik);
      table.put("scale", fit.scale);
      table.put("rho", fit.rho);
      table.put("log_lambda", static_cast<Index>(model.smooths.size()), fit.log_lambda);
      table.put("edf", size, fit.edf);
      table.put("smoothed_mean", size, fit.smoothed.mean);
      table.put_triangle("smoothed_covariance", size, fit.smoothed.covariance);
      table.put("unsmoothed_mean", test_size, fit.unsmoothed.mean);
      table.put_triangle("unsmoothed_covariance", test_size, fit.unsmoothed.covariance);
      table.put("test_kappa", fit.test_kappa);
      table.put("residual_squares", fit.residual_squares);
      table.put("informative_share", fit.informative_share);
    }
    return std::move(table.arrays);
  });
}

}  // namespace genecurve
