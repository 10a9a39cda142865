// Fits a block of genes on one thread, into a table of numbers with a row per gene.
#pragma once

#include "genecurve/family/by_name.hpp"
#include "genecurve/fit/ladder_fitter.hpp"
#include "genecurve/fit/table.hpp"

namespace genecurve {

struct Block {
  const Storage& storage;
  Indices genes;  // Distinct and increasing.
  // A row per gene. The first holds kappa's prior mean and precision; the others, if not empty,
  // have a column per cell.
  RowMajor kappa_priors, weights, offsets;
  // A pilot gives only what priors are learnt from: kappa and, with donors, their evidence.
  bool pilot = false;
  const DonorStructure* structure = nullptr;  // With donors, unless this is a pilot.
  // If not empty, each cell's stretch or -1, and then a gene's totals in them are reported.
  Eigen::Map<const Indices> stretches = {nullptr, 0};
  Index n_stretches = 0;
};

struct Results {
  Arrays arrays;
  std::vector<Evidence> evidence;  // Of the genes that are ok.
};

namespace detail {

inline void record_curves(const Model& model, const DonorStructure* structure, const GeneFit& fit,
                          Table& table) {
  const Design& design = model.design();
  const Index inner = model.reported.size();
  table.put("loglik", fit.estimate.loglik);
  table.put("parameters", fit.parameters);
  table.put("scale", fit.scale);
  table.put("effective_cells", fit.effective_cells);
  table.put("log_lambda", static_cast<Index>(model.smooths.size()), fit.log_lambda);
  table.put("coefficients", design.n_columns(), fit.estimate.beta);
  table.put("edf", design.n_columns(), fit.edf);
  table.put("smoothed_mean", inner, fit.smoothed.mean);
  table.put_triangle("smoothed_covariance", inner, fit.smoothed.covariance);
  table.put("unsmoothed_mean", inner, fit.unsmoothed.mean);
  table.put_triangle("unsmoothed_covariance", inner, fit.unsmoothed.covariance);
  if (structure) {
    table.put("variance_scales", structure->n_components, fit.variance_scales);
    table.put("variance_dfs", structure->n_components, fit.variance_dfs);
    table.put("variance_shares", structure->n_components, fit.variance_shares);
    return;
  }
  if (model.hypotheses) {
    table.put("ratios", static_cast<Index>(model.hypotheses->size()), fit.ratios);
    table.put("robust_scales", static_cast<Index>(model.hypotheses->size()), fit.robust_scales);
    return;
  }
  const Range all{0, static_cast<Index>(design.curves.size())};
  const Index bends = inner - all.size();
  table.put("flatness", all.size(), fit.flatness.statistics);
  const Vector of_sets = null_weights(fit.flatness, design, model.curve_sets);
  // The sets' weights together are those of the whole, unless cells or covariates link the sets.
  const bool linked = fit.flatness.null_covariance.squaredNorm() > 1.005 * of_sets.squaredNorm();
  table.put("overall_weights", bends, linked ? null_weights(fit.flatness, design, {all}) : of_sets);
  table.put("set_weights", bends, of_sets);
}

inline Vector stretch_totals(const Gene& gene, const Block& block) {
  Vector totals = Vector::Zero(block.n_stretches + 1);
  double* of_stretch = totals.data() + 1;
  const int* stretches = block.stretches.data();
  for (Index i = 0; i < gene.size; ++i) of_stretch[stretches[gene.cells[i]]] += gene.values[i];
  return totals.tail(block.n_stretches);
}

template <class Family>
Results fit_block(const Model& model, const Block& block) {
  LadderFitter<Family> fitter(model);
  Table table(block.genes.size());
  std::vector<Evidence> evidence;
  const bool kappa_alone = block.pilot && model.sample_columns.size() == 0;
  for_each_gene(
      block.storage, model.designs.n_cells(), block.genes, [&](Index i, const Gene& gene) {
        const Adjustments adjustments{block.weights.size() ? block.weights.row(i).data() : nullptr,
                                      block.offsets.size() ? block.offsets.row(i).data() : nullptr};
        const KappaPrior prior{block.kappa_priors(i, 0), block.kappa_priors(i, 1)};
        GeneFit fit = fitter.fit(gene, adjustments, prior, kappa_alone);
        if (block.structure && fit.status == Status::ok)
          fitter.last().combine_donors(*block.structure, fit);
        table.begin_gene(fit);
        table.put("rung", fitter.rung);
        if (block.n_stretches > 0)
          table.put("stretch_totals", block.n_stretches, stretch_totals(gene, block));
        if (!block.pilot)
          record_curves(model, block.structure, fit, table);
        else if (fit.status == Status::ok && !kappa_alone)
          evidence.push_back(std::move(fit.evidence));
      });
  return {std::move(table.arrays), std::move(evidence)};
}

}  // namespace detail

inline Results fit_block(const Model& model, FamilyName name, const Block& block) {
  return with_family(
      name, [&](auto family) { return detail::fit_block<decltype(family)>(model, block); });
}

}  // namespace genecurve
