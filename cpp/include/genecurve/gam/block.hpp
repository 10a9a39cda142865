// Fits a block of genes of an additive model on one thread.
#pragma once

#include <optional>

#include "genecurve/gam/gam_fitter.hpp"

namespace genecurve::gam {

// A row per gene. What its status leaves out is NaN.
struct GamFits {
  GamFits(const Gam& model, Index n_genes) {
    const SampleDesign& design = model.design;
    const Index p = design.n_shared;
    for (ByGene* own : {&status, &passes, &kappa, &kappa_information, &loglik, &scale, &rho})
      own->resize(n_genes, 1);
    log_lambda.resize(n_genes, model.smooths.size());
    edf.resize(n_genes, design.n_columns), mean.resize(n_genes, design.n_columns);
    covariance.resize(n_genes, p * (p + 1) / 2);
    slopes.resize(n_genes, (design.n_columns - p) * (p + design.n_own));
  }

  ByGene status, passes, kappa, kappa_information, loglik, scale, rho, log_lambda, edf, mean;
  ByGene covariance;  // Of the shared columns: the lower triangle, row by row.
  // For each subject's column: its slopes, and then its own errors' covariances. See SampleInverse.
  ByGene slopes;
};

// Writes one lane's fit as the row of a gene, in the units of its values.
inline void write_gene(const SampleDesign& design, const GamFit& fit,
                       const SampleInverse& posterior, Index lane, Index gene, GamFits& fits) {
  fits.status(gene, 0) = fit.status[lane], fits.passes(gene, 0) = fit.passes[lane];
  if (fit.status[lane] != static_cast<int>(Status::ok)) {
    for (ByGene* own : {&fits.kappa, &fits.kappa_information, &fits.loglik, &fits.scale, &fits.rho,
                        &fits.log_lambda, &fits.edf, &fits.mean, &fits.covariance, &fits.slopes})
      own->row(gene).setConstant(std::nan(""));
    return;
  }
  const double unit = fit.unit[lane], square = unit * unit;
  const double log_square = unit == 1 ? 0 : std::log(square);
  fits.kappa(gene, 0) = fit.kappa[lane] - log_square;
  fits.kappa_information(gene, 0) = fit.kappa_information[lane];
  fits.loglik(gene, 0) = fit.loglik[lane];
  fits.scale(gene, 0) = fit.scale[lane] * square, fits.rho(gene, 0) = fit.rho[lane];
  for (Index j = 0; j < fits.log_lambda.cols(); ++j)
    fits.log_lambda(gene, j) = fit.log_lambda[j][lane] - log_square;
  for (Index j = 0; j < design.n_columns; ++j) {
    fits.mean(gene, j) = fit.beta[j][lane] * unit;
    fits.edf(gene, j) = 1 - posterior.variances[j][lane] * fit.precision[j][lane];
  }
  fits.mean(gene, 0) += fit.level[lane];
  const Index p = design.n_shared;
  double* target = &fits.covariance(gene, 0);
  for (Index i = 0; i < p; ++i)
    for (Index j = 0; j <= i; ++j) *target++ = posterior.entries.corner[i][j][lane] * square;
  if (design.n_own == 0) return;
  fits.slopes.row(gene).setZero();
  for (const Group& group : design.groups)
    for (const auto& [samples, own, start] : group.subjects) {
      const Pack* source = posterior.slopes.data() + start;
      for (Index j = own.begin; j < own.end; ++j) {
        target = &fits.slopes(gene, (j - p) * (p + design.n_own));
        for (const Index column : group.columns) target[column] = (*source++)[lane];
        for (Index k = 0; k < own.size(); ++k) target[p + k] = (*source++)[lane] * square;
      }
    }
}

// `values` are samples by genes, and `kappa_priors` has two rows: the mean and the precision.
inline GamFits fit_block(const Gam& model, FamilyName name, const GamSettings& settings,
                         const ByGeneView& values, const ByGeneView& kappa_priors) {
  return with_family(name, [&](auto family) {
    using Fitter = GamFitter<decltype(family)>;
    Fitter fitter(model, settings);
    std::optional<Fitter> independent;
    GamFits fits(model, values.cols());
    for (Index first = 0; first < values.cols(); first += simd::lanes) {
      const KappaPrior prior{glm::read(kappa_priors, 0, first), glm::read(kappa_priors, 1, first)};
      // Returns the lanes that did not converge.
      const auto fit_with = [&](Fitter& own, Mask lanes) {
        const GamFit& fit = own.fit(values, first, prior);
        for (Index lane = 0; lane < std::min(simd::lanes, values.cols() - first); ++lane)
          if (lanes[lane]) write_gene(model.design, fit, own.posterior(), lane, first + lane, fits);
        return fit.status == code_of(Status::not_converged);
      };
      const Mask failed = fit_with(fitter, ~Mask{});
      if (family.counts && settings.is_serial() && any(failed)) {
        // A gene that is mostly off leaves the working model no residuals, and so no scale.
        if (!independent) independent.emplace(model, GamSettings{});
        fit_with(*independent, failed);
      }
    }
    return fits;
  });
}

}  // namespace genecurve::gam
