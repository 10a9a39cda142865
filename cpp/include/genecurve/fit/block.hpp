// Fits a block of genes on one thread, into a table of numbers with a row per gene.
#pragma once

#include <limits>
#include <map>
#include <string>

#include "genecurve/family/gaussian.hpp"
#include "genecurve/family/negative_binomial.hpp"
#include "genecurve/family/poisson.hpp"
#include "genecurve/fit/gene_fitter.hpp"

namespace genecurve {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

enum class FamilyName { negative_binomial, poisson, gaussian };

struct Block {
  std::vector<Gene> genes;
  // A row per gene. The first holds kappa's prior mean and precision; the others, if not empty,
  // have a column per cell.
  RowMajor kappa_priors, weights, offsets;
  // A pilot gives only what priors are learnt from: kappa and, with donors, their evidence.
  bool pilot = false;
  const DonorStructure* structure = nullptr;  // With donors, unless this is a pilot.
};

struct Results {
  // What a gene's status leaves out is NaN. A covariance is its lower triangle, row by row.
  std::map<std::string, RowMajor> arrays;
  std::vector<Evidence> evidence;  // Of the genes that are ok.
};

namespace detail {

inline Vector lower_triangle(const Matrix& matrix) {
  Vector packed(matrix.rows() * (matrix.rows() + 1) / 2);
  Index at = 0;
  for (Index row = 0; row < matrix.rows(); at += ++row)
    packed.segment(at, row + 1) = matrix.col(row).head(row + 1);
  return packed;
}

class Recorder {
 public:
  Recorder(const Model& model, const Block& block) : model_(model), block_(block) {}

  void record(GeneFit fit) {
    ++gene_;
    known_ = true;
    put("status", static_cast<int>(fit.status));
    put("n_detected", fit.n_detected);
    put("mean", fit.mean);
    put("passes", fit.passes);
    known_ = fit.status == Status::ok;
    put("kappa", fit.estimate.kappa);
    put("kappa_information", fit.estimate.kappa_information);
    if (!block_.pilot)
      record_fit(fit);
    else if (known_ && !fit.evidence.donors.empty())
      results.evidence.push_back(std::move(fit.evidence));
  }

  Results results;

 private:
  void record_fit(const GeneFit& fit) {
    const Design& design = model_.design;
    const Index inner = design.n_curve_columns, packed = inner * (inner + 1) / 2;
    put("loglik", fit.estimate.loglik);
    put("parameters", fit.parameters);
    put("scale", fit.scale);
    put("effective_cells", fit.effective_cells);
    put("log_lambda", static_cast<Index>(model_.smooths.size()), fit.log_lambda);
    put("coefficients", design.n_columns(), fit.estimate.beta);
    put("edf", design.n_columns(), fit.edf);
    put("smoothed_mean", inner, fit.smoothed.mean);
    put("smoothed_covariance", packed, lower_triangle(fit.smoothed.covariance));
    put("unsmoothed_mean", inner, fit.unsmoothed.mean);
    put("unsmoothed_covariance", packed, lower_triangle(fit.unsmoothed.covariance));
    if (block_.structure) {
      put("variance_scales", block_.structure->n_components, fit.variance_scales);
      put("variance_dfs", block_.structure->n_components, fit.variance_dfs);
      put("variance_shares", block_.structure->n_components, fit.variance_shares);
      return;
    }
    const Range all{0, static_cast<Index>(design.curves.size())};
    put("flatness", all.size(), fit.flatness.statistics);
    put("overall_weights", inner - all.size(), null_weights(fit.flatness, design, {all}));
    put("set_weights", inner - all.size(), null_weights(fit.flatness, design, model_.curve_sets));
  }

  void put(const char* name, Index width, const Vector& values) {
    RowMajor& table = results.arrays[name];
    if (table.rows() == 0)
      table.setConstant(block_.genes.size(), width, std::numeric_limits<double>::quiet_NaN());
    if (known_) table.row(gene_) = values;
  }

  void put(const char* name, double value) { put(name, 1, Vector::Constant(1, value)); }

  const Model& model_;
  const Block& block_;
  Index gene_ = -1;
  bool known_ = false;
};

template <class Family>
Results fit_block(const Model& model, const Block& block) {
  GeneFitter<Family> fitter(model);
  Recorder recorder(model, block);
  const bool kappa_alone = block.pilot && model.sample_columns.size() == 0;
  for (Index i = 0; i < static_cast<Index>(block.genes.size()); ++i) {
    const Adjustments adjustments{block.weights.size() ? block.weights.row(i).data() : nullptr,
                                  block.offsets.size() ? block.offsets.row(i).data() : nullptr};
    const KappaPrior prior{block.kappa_priors(i, 0), block.kappa_priors(i, 1)};
    GeneFit fit = kappa_alone ? fitter.estimate(block.genes[i], adjustments, prior)
                              : fitter.fit(block.genes[i], adjustments, prior);
    if (block.structure && fit.status == Status::ok) fitter.combine_donors(*block.structure, fit);
    recorder.record(std::move(fit));
  }
  return std::move(recorder.results);
}

}  // namespace detail

inline Results fit_block(const Model& model, FamilyName family, const Block& block) {
  switch (family) {
    case FamilyName::negative_binomial:
      return detail::fit_block<NegativeBinomial>(model, block);
    case FamilyName::poisson:
      return detail::fit_block<Poisson>(model, block);
    default:
      return detail::fit_block<Gaussian>(model, block);
  }
}

}  // namespace genecurve
