// Everything that is computed from one gene's values, so that later questions need no counts.
#pragma once

#include <optional>

#include "genecurve/fit/donor_evidence.hpp"
#include "genecurve/fit/flatness.hpp"
#include "genecurve/fit/local_spread.hpp"
#include "genecurve/fit/nested_test.hpp"
#include "genecurve/fit/outcome.hpp"
#include "genecurve/nodes/ladder.hpp"
#include "genecurve/nodes/node_error.hpp"

namespace genecurve {

struct Model {
  Ladder designs;
  std::vector<Smooth> smooths;
  // Prior precisions per column, in units of the gene's scale. `ridge` only keeps a gene that is
  // wholly off somewhere finite. `weak` is for the fit that tests use: it must not be tuned to the
  // gene, and must be too light to bias a contrast.
  Vector ridge, weak;
  Vector emphasis;                // See FlatnessTest.
  std::vector<Range> curve_sets;  // The curves whose flatness is tested together.
  // With donors: the covariate columns that hold each sample's level while the cells are fitted.
  Range sample_columns;
  int min_cells = 1;
  Indices reported;  // The columns whose posterior is kept, starting with all of the curves'.
  // If set, the model is a regression: it is fitted once, under `ridge`, and these sets of columns
  // are tested for being zero in place of the test of flatness.
  std::optional<std::vector<Indices>> hypotheses;

  const Design& design() const { return designs.coarsest(); }
};

struct GeneFit : Outcome {
  Vector log_lambda, edf;  // Per smooth; per column.
  double parameters = 0;   // The effective number, counting shared cells once.
  double scale = 1;        // See residual_scale.hpp.
  double effective_cells = 0;
  bool accurate =
      true;  // If not, the nodes were too coarse for the gene, and the fit was given up.
  // Of the curves' coefficients at the reference covariates: under REML, and under `weak`.
  Posterior smoothed, unsmoothed;
  // Per hypothesis: the likelihood ratio, and the sandwich variance over the model's.
  Vector ratios, robust_scales;
  Flatness flatness;                                      // Without donors.
  Evidence evidence;                                      // With donors, as are the next.
  Vector variance_scales, variance_dfs, variance_shares;  // Per component.
};

template <class Family>
class GeneFitter {
 public:
  GeneFitter(const Model& model, const Design& design)
      : model_(model),
        design_(design),
        solver_(design_, model.smooths),
        scores_(design_),
        flatness_(design_, model.emphasis, solver_, scores_),
        check_(design_),
        spread_(design_),
        forms_(design_.n_rows()) {}

  // The REML estimates alone.
  GeneFit estimate(const Gene& gene, Adjustments adjustments, KappaPrior prior) {
    auto& likelihood = solver_.likelihood;
    likelihood.load(gene, adjustments);
    likelihood.passes = 0, likelihood.prior = prior;
    gene_ = &gene;
    GeneFit fit;
    screen(likelihood.response(), Family::counts ? model_.min_cells : 1, fit);
    if (fit.status != Status::ok) return fit;
    if (on_nodes() && !(fit.accurate = check_.load(likelihood.node_sums))) return fit;
    penalty_ = penalty(model_.ridge);
    fit.estimate = solver_.reml(penalty_, prior);
    if (!fit.estimate.converged) fit.status = Status::not_converged;
    fit.log_lambda = solver_.log_lambdas();
    fit.passes = likelihood.passes;
    if (on_nodes() && fit.status == Status::ok) {
      const NodeError error = check_.measure(solver_);
      const double precision = std::abs(fit.estimate.kappa_information) + prior.precision;
      fit.accurate = error.suits_curves() && error.suits_dispersion(precision);
    }
    return fit;
  }

  // All that takes the cells. With donors, `combine_donors` completes it.
  GeneFit fit(const Gene& gene, Adjustments adjustments, KappaPrior prior) {
    GeneFit fit = estimate(gene, adjustments, prior);
    if (fit.status != Status::ok || !fit.accurate) return fit;
    auto& likelihood = solver_.likelihood;
    bool ok = factor(penalty_);
    fit.edf = design_.fold.diagonal_of_product(full_inverse_, scores_.information);
    fit.parameters = design_.fold.diagonal_of_product(full_inverse_, scores_.variance()).sum();
    likelihood.quadratic_forms(full_inverse_, forms_);
    fit.scale = residual_scale(likelihood, forms_);
    if (!has_donors()) fit.smoothed = sandwich(fit.estimate, penalty_);

    ok = ok && (model_.hypotheses ? test_hypotheses(fit) : test_curves(fit));
    fit.scale *= fit.evidence.within_donors;
    for (DonorEvidence& donor : fit.evidence.donors)
      donor.score /= fit.scale, donor.information /= fit.scale;

    if (!ok) fit.status = Status::not_converged;
    fit.passes = likelihood.passes;
    return fit;
  }

  // For the gene just fitted.
  void combine_donors(const DonorStructure& structure, GeneFit& fit) const {
    const double unit = solver_.likelihood.scale.unit;
    const Indices& kept = fit.evidence.columns;
    const Vector units = unit * units_;
    RandomCurves mixed(structure, fit.evidence);
    mixed.estimate_scales();
    fit.variance_scales = mixed.scales * (unit * unit);
    fit.variance_dfs = mixed.df;
    fit.variance_shares = mixed.shares;
    const Posterior smoothed =
        mixed.posterior(penalty_.precision(kept).cwiseProduct(units.cwiseAbs2()));
    fit.edf.setZero();
    fit.edf(kept) = mixed.freedom(smoothed.covariance);
    Matrix loadings = Matrix::Zero(design_.n_columns(), kept.size());
    for (Index j = 0; j < kept.size(); ++j) loadings(kept[j], j) = units[j];
    const Matrix map = at_reference(loadings);
    const auto report = [&](const Posterior& own) -> Posterior {
      return {map * own.mean, Matrix(map * own.covariance) * map.transpose()};
    };
    fit.smoothed = report(smoothed);
    fit.unsmoothed = report(mixed.posterior());
    if (!fit.unsmoothed.covariance.allFinite()) fit.status = Status::not_converged;
  }

 private:
  static constexpr double test_tolerance = 0.1;

  bool on_nodes() const { return !design_.nodes.empty(); }
  bool has_donors() const { return model_.sample_columns.size() > 0; }

  bool test_curves(GeneFit& fit) {
    auto& likelihood = solver_.likelihood;
    const Vector* spread = spread_.measure(likelihood, forms_, fit.scale);
    const Penalty weak = penalty(model_.weak);
    const double floor = count_floor(likelihood.response(), design_.n_curve_columns);
    const Estimate start = solver_.anticipate(fit.estimate, weak);
    if (Family::counts) likelihood.add_counts(floor);
    likelihood.evaluate(start.beta, start.kappa);
    const Estimate free = solver_.maximise(start, weak, test_tolerance);
    if (!free.converged) return false;
    if (on_nodes() && !(fit.accurate = check_.measure(solver_).suits_curves())) return false;
    if (has_donors()) {
      gather_donors(free, weak, spread, fit);
    } else {
      if (!factor(weak, spread)) return false;
      fit.unsmoothed = sandwich(free, weak);
    }
    if (Family::counts) likelihood.add_counts(-floor);
    if (!flatness_.fit_flat(free, weak)) return false;
    note_null_spread(fit);
    return has_donors() || flatness_.compare(weak, fit.flatness);
  }

  bool test_hypotheses(GeneFit& fit) {
    auto& likelihood = solver_.likelihood;
    const std::vector<Indices>& hypotheses = *model_.hypotheses;
    fit.ratios = fit.robust_scales = Vector::Zero(hypotheses.size());
    fit.unsmoothed = fit.smoothed;
    fit.effective_cells = null_spread(likelihood, design_, *gene_).effective_cells;
    if (has_donors()) {
      gather_donors(fit.estimate, penalty_, spread_.measure(likelihood, forms_, fit.scale), fit);
      return true;
    }
    if (hypotheses.empty()) return true;
    const Matrix meat = robust_variance(likelihood, forms_);
    // Both likelihoods must be at the same kappa, and the last step in kappa was not evaluated.
    Estimate full = fit.estimate;
    full.kappa -= fit.estimate.last_kappa_step;
    bool ok = true;
    for (Index h = 0; h < fit.ratios.size(); ++h) {
      const Indices& columns = hypotheses[h];
      const Matrix bread = full_inverse_(columns, Eigen::all);
      const Matrix robust = Matrix(bread * meat) * bread.transpose();
      fit.robust_scales[h] =
          simd::inverse(full_inverse_(columns, columns)).cwiseProduct(robust).sum() /
          columns.size();
      fit.ratios[h] = likelihood_ratio(solver_, full, full_inverse_, penalty_, columns, ok);
      note_null_spread(fit);
    }
    return ok;
  }

  void gather_donors(const Estimate& estimate, const Penalty& prior, const Vector* spread,
                     GeneFit& fit) {
    fit.evidence = gather_evidence(solver_.likelihood, scores_, spread, model_.sample_columns,
                                   solver_.evaluated(estimate).beta, prior);
    units_.setOnes(fit.evidence.columns.size());
    if (Family::counts || !spread) return;
    // Without a log link, donors differ most on the lineages where the gene is on, as cells do.
    // Otherwise the trial's "bone_marrow, 4 donors thinned, logs" is liberal.
    for (const Range& set : model_.curve_sets)
      for (Index j = set.begin; j < set.end; ++j)
        units_.segment(design_.curves[j].first_column, design_.curves[j].size())
            .setConstant(std::sqrt(spread_.mean_factor(set)));
    change_units(fit.evidence, units_);
  }

  void note_null_spread(GeneFit& fit) const {
    const NullSpread spread = null_spread(solver_.likelihood, design_, *gene_);
    fit.scale = std::max(fit.scale, spread.outlier_scale);
    fit.effective_cells = spread.effective_cells;
  }

  Penalty penalty(const Vector& precision) const {
    const Scale& scale = solver_.likelihood.scale;
    Penalty result{precision / (scale.unit * scale.unit), Vector::Zero(precision.size())};
    for (const Curve& curve : design_.curves) result.centre[curve.first_column] = scale.level;
    return result;
  }

  bool factor(const Penalty& penalty, const Vector* spread = nullptr) {
    scores_.compute(solver_.likelihood, spread);
    const bool ok = solver_.inverse.compute(scores_.information, penalty.precision);
    full_inverse_ = solver_.inverse.full();
    return ok && full_inverse_.allFinite();
  }

  // The covariance is (H + S)^-1 (J + S) (H + S)^-1, which is the usual Bayesian one when J = H.
  Posterior sandwich(const Estimate& estimate, const Penalty& penalty) const {
    const Matrix half = at_reference(full_inverse_);
    if (scores_.is_information())
      return {at_reference(estimate.beta), at_reference(half.transpose())};
    const Matrix weighted = half * scores_.variance() + half * penalty.precision.asDiagonal();
    return {at_reference(estimate.beta), weighted * half.transpose()};
  }

  // The reported rows, with the covariates' effect at their reference values added to each level.
  Matrix at_reference(const Matrix& rows) const {
    Matrix result = rows(model_.reported, Eigen::all);
    if (design_.n_covariates() == 0) return result;
    const Eigen::RowVectorXd shift =
        design_.reference.transpose() * rows.bottomRows(design_.n_covariates());
    for (const Curve& curve : design_.curves) result.row(curve.first_column) += shift;
    return result;
  }

  const Model& model_;
  const Design& design_;
  Solver<Likelihood<Family>> solver_;
  ScoreVariance scores_;
  FlatnessTest<Family> flatness_;
  NodeCheck check_;
  LocalSpread spread_;
  const Gene* gene_ = nullptr;
  Penalty penalty_;
  Matrix full_inverse_;
  Vector forms_;
  Vector units_;  // Of the coefficients in the donors' evidence, relative to the gene's.
};

}  // namespace genecurve
