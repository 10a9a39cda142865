// Reduces each donor's cells to a normal likelihood for its coefficients.
#pragma once

#include <Eigen/Cholesky>

#include "genecurve/fit/random_curves.hpp"
#include "genecurve/fit/score_variance.hpp"
#include "genecurve/fit/solver.hpp"

namespace genecurve {

// Where J is not H, the likelihood with the same estimate and variance has
// information H J^-1 H. Mixing a little H into J stops two curves on the very same cells from
// counting as infinitely precise about their difference.
inline void discount(DonorEvidence& donor, const Matrix& variance) {
  Matrix guarded = 0.98 * variance + 0.02 * donor.information;
  guarded.diagonal().array() += 1e-10 * guarded.diagonal().maxCoeff() + 1e-300;
  const Eigen::LLT<Matrix> factor(guarded);
  const Matrix half = factor.matrixL().solve(donor.information);
  donor.score = half.transpose() * factor.matrixL().solve(donor.score);
  donor.information.noalias() = half.transpose() * half;
}

// `beta` is the point that the likelihood last evaluated, a fit under `weak`. It has a level for
// each sample, in the columns `samples`: levels are fitted on the link scale, where they can be any
// size, and are handed back to the donors' deviations here, so that only the bends are linearised.
template <class Family>
Evidence gather_evidence(Likelihood<Family>& likelihood, ScoreVariance& scores,
                         const Vector* spread, Range samples, const Vector& beta,
                         const Penalty& weak) {
  const double unit = likelihood.scale.unit, square = unit * unit;
  Vector levels = Vector::Zero(beta.size());
  levels.segment(samples.begin, samples.size()) = beta.segment(samples.begin, samples.size());
  const Indices all = columns_outside(Indices::LinSpaced(beta.size(), 0, beta.size() - 1), samples);
  Evidence evidence{
      all, {}, beta(all) / unit, weak.precision(all) * square, weak.centre(all) / unit};
  const Fold& fold = scores.fold();
  double explained = 0, by_chance = 0;
  scores.for_each_donor(likelihood, spread, [&](const Donor& donor) {
    const Indices kept = columns_outside(donor.columns, samples);
    const Indices places =
        (kept.array() < samples.begin).select(kept, kept.array() - samples.size());
    DonorEvidence own{places, scores.score(kept) * unit,
                      fold.block(scores.information, kept, kept) * square};
    const Matrix variance = fold.block(scores.variance(), kept, kept) * square;
    const Matrix inverse =
        simd::inverse(own.information + Matrix(evidence.prior_precision(places).asDiagonal()));
    explained += own.score.dot(inverse * own.score);
    by_chance += inverse.cwiseProduct(variance).sum();
    own.score += fold.block(scores.information, kept, donor.columns) * levels(donor.columns) * unit;
    if (!scores.is_information()) discount(own, variance);
    evidence.donors.push_back(std::move(own));
  });
  // The cell-level fit took the donors' bends for noise, and they must not count twice, or the
  // trial's "8 donors with large bends" is conservative.
  const double n = likelihood.response().weight.sum();
  evidence.within_donors = std::clamp((n - explained) / std::max(n - by_chance, 1.0), 0.2, 1.2);
  return evidence;
}

// Measures each coefficient in its own unit, which stretches the donors' deviations alike.
inline void change_units(Evidence& evidence, const Vector& units) {
  evidence.beta.array() /= units.array(), evidence.prior_centre.array() /= units.array();
  evidence.prior_precision.array() *= units.array().square();
  for (DonorEvidence& donor : evidence.donors) {
    const Vector own = units(donor.columns);
    donor.score.array() *= own.array();
    donor.information.array() *= (own * own.transpose()).array();
  }
}

}  // namespace genecurve
