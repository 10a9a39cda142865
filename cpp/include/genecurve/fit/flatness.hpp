// The likelihood-ratio test that curves are flat.
//
// The alternative is fitted under a fixed penalty that gives smooth shapes more weight than wiggly
// ones. Because the penalty is not tuned to the gene, the statistic's null distribution is known: a
// weighted sum of chi-squares, whose weights also carry shared cells and estimated covariates.
#pragma once

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

#include "genecurve/fit/curve_likelihood.hpp"
#include "genecurve/fit/residual_scale.hpp"
#include "genecurve/fit/score_variance.hpp"
#include "genecurve/fit/solver.hpp"

namespace genecurve {

struct Flatness {
  Vector statistics;       // An entry per curve.
  Matrix null_covariance;  // Of the bends' scores, scaled so that their squares sum to a statistic.
};

template <class Family>
class FlatnessTest {
 public:
  // `emphasis` is the share, 0 to 1, of each curve coefficient that the alternative keeps.
  FlatnessTest(const Design& design, const Vector& emphasis, Solver<Likelihood<Family>>& solver,
               ScoreVariance& scores)
      : design_(design),
        emphasis_(emphasis),
        solver_(solver),
        scores_(scores),
        curves_(design, {}, solver.likelihood) {}

  // `free` is the fit under the weak penalty `weak`. Covariates stay at its values, which makes the
  // curves separate problems, so that two fits test them all. Returns whether the fit converged.
  bool fit_flat(const Estimate& free, const Penalty& weak) {
    auto& likelihood = solver_.likelihood;
    const Index inner = design_.n_curve_columns, n_covariates = design_.n_covariates();
    const double pinned =
        1e14 * std::max(1.0, design_.fold.diagonal(likelihood.hessian).maxCoeff());
    penalty_ = {Vector::Constant(inner, pinned), weak.centre.head(inner)};
    curves_.likelihood.hold_covariates(free.beta);
    flat_ = free;
    flat_.beta = penalty_.centre;
    const double shift = design_.reference.dot(free.beta.tail(n_covariates));
    for (const Curve& curve : design_.curves) {
      penalty_.precision[curve.first_column] = weak.precision[curve.first_column];
      flat_.beta[curve.first_column] =
          Family::level(likelihood.response(), curve.rows, likelihood.scale) - shift;
    }
    curves_.likelihood.evaluate(flat_.beta, flat_.kappa);
    flat_ = curves_.maximise(flat_, penalty_, tolerance);
    return flat_.converged;
  }

  // Follows fit_flat.
  bool compare(const Penalty& weak, Flatness& result) {
    const Vector flat_heights = heights(flat_);
    scores_.compute(solver_.likelihood);
    for (const Curve& curve : design_.curves)
      for (Index j = curve.first_column + 1; j < curve.first_column + curve.size(); ++j)
        penalty_.precision[j] =
            weak.precision[j] + scores_.information(j, j) * (1 / emphasis_[j] - 1);
    result.null_covariance = null_covariance(weak);
    const Estimate bent = curves_.maximise(curves_.evaluated(flat_), penalty_, tolerance);
    result.statistics = (2 * (heights(bent) - flat_heights)).cwiseMax(0);
    return bent.converged;
  }

 private:
  // The last step's gain is added from the quadratic model, so this leaves far less error.
  static constexpr double tolerance = 0.2;

  // Each curve's penalised log-likelihood at the maximum that the solver has just returned.
  Vector heights(const Estimate& estimate) const {
    Vector result = solver_.likelihood.curve_loglik;
    const Vector terms = curves_.step.cwiseProduct(curves_.ascent) -
                         penalty_.precision.cwiseProduct(
                             (curves_.evaluated(estimate).beta - penalty_.centre).cwiseAbs2());
    for (Index c = 0; c < result.size(); ++c)
      result[c] +=
          terms.segment(design_.curves[c].first_column, design_.curves[c].size()).sum() / 2;
    return result;
  }

  Matrix null_covariance(const Penalty& weak) {
    const Matrix &information = scores_.information, &variance = scores_.variance();
    const Index inner = design_.n_curve_columns, n_covariates = design_.n_covariates();
    Matrix scores = variance.topLeftCorner(inner, inner);
    if (n_covariates > 0 && solver_.inverse.compute(information, weak.precision)) {
      // The curves' scores are taken at estimated covariates: U - H * (covariates' error).
      Matrix estimator = solver_.inverse.full().bottomRows(n_covariates);
      Matrix coupling = information.topRightCorner(inner, n_covariates);
      // Only their product matters, and the narrower the two factors, the less work.
      if (n_covariates > inner)
        estimator = coupling * estimator, coupling.setIdentity(inner, inner);
      const Matrix with_scores = estimator * variance, errors = with_scores * estimator.transpose();
      const Matrix half =
          coupling * (errors * coupling.transpose() / 2 - with_scores.leftCols(inner));
      scores += half + half.transpose();
    }
    // Whitening with the level first and then dropping it profiles the level out.
    std::vector<Index> bends;
    for (const Curve& curve : design_.curves) {
      const Index first = curve.first_column, n = curve.size();
      Matrix block = information.block(first, first, n, n);
      block.diagonal() += penalty_.precision.segment(first, n);
      const Matrix whitener = block.llt().matrixL().solve(Matrix::Identity(n, n));
      scores.middleRows(first, n) = whitener * scores.middleRows(first, n);
      scores.middleCols(first, n) = scores.middleCols(first, n) * whitener.transpose();
      for (Index j = 1; j < n; ++j) bends.push_back(first + j);
    }
    return scores(bends, bends);
  }

  const Design& design_;
  const Vector& emphasis_;
  Solver<Likelihood<Family>>& solver_;
  ScoreVariance& scores_;
  Solver<CurveLikelihood<Family>, CurveInverse> curves_;
  Penalty penalty_;
  Estimate flat_;
};

// The weights of the chi-squares in each set's summed statistic, set after set.
inline Vector null_weights(const Flatness& flatness, const Design& design,
                           const std::vector<Range>& curve_sets) {
  Vector weights(flatness.null_covariance.rows());
  if (weights.size() == 0) return weights;
  for (const Range& set : curve_sets) {
    const Curve& last = design.curves[set.end - 1];
    const Index first = design.curves[set.begin].first_column - set.begin;
    const Index n = last.first_column + last.size() - set.end - first;
    const Matrix block = flatness.null_covariance.block(first, first, n, n);
    weights.segment(first, n) =
        Eigen::SelfAdjointEigenSolver<Matrix>(block, Eigen::EigenvaluesOnly).eigenvalues();
  }
  return weights;
}

}  // namespace genecurve
