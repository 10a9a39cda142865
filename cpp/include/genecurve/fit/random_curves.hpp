// Each donor's own level and curve, as a linear mixed model on the donors' scores.
//
// Near the cell-level fit, a donor's score u is normal with mean H (delta + b) and variance J,
// where delta corrects the population's coefficients and b is the donor's deviation. So the cost is
// one small matrix per donor, however many cells it has. The covariance of b is a sum of components
// whose forms all genes share; a gene has its own scale for each, under a prior learnt from others.
#pragma once

#include <vector>

#include "genecurve/fit/solver.hpp"

namespace genecurve {

// One donor's data as a normal likelihood for its coefficients, measured from the cell-level fit.
struct DonorEvidence {
  Indices columns;
  Vector score;
  Matrix information;
};

// A gene's donors. Everything is in units of the gene's scale.
struct Evidence {
  Indices columns;  // The design's, but for the samples' levels. All else counts among these.
  std::vector<DonorEvidence> donors;
  Vector beta, prior_precision, prior_centre;
  double within_donors = 1;  // The share of the cells' variance that donors' curves leave.
};

// How a donor deviates: b = loadings * z, for standard normal z times the root of a scale.
struct Deviations {
  Matrix loadings;
  Indices component;  // Of each column. The columns of a component are consecutive.
};

struct DonorStructure {
  std::vector<Deviations> donors;
  Index n_components = 0;
  // The prior on each component's scale: a column of log probabilities for the values in `grid`.
  Vector grid;
  Matrix log_prior;
};

// The REML statistic for a component's scale, which is about `expected` / df times a chi-square on
// df = expected^2 / sensitivity. `sensitivity` is also the part of `expected` due to the component.
struct VarianceStatistics {
  Eigen::ArrayXd observed, expected, sensitivity;
  std::vector<Matrix> spreads;  // Each component's part of the coefficients' covariance.
};

class RandomCurves {
 public:
  RandomCurves(const DonorStructure& structure, const Evidence& evidence)
      : scales(Eigen::ArrayXd::Ones(structure.n_components)),
        df(scales),
        shares(scales),
        structure_(structure),
        evidence_(evidence),
        donors_(evidence.donors.size()) {
    for (std::size_t d = 0; d < donors_.size(); ++d) {
      const Matrix& loadings = structure.donors[d].loadings;
      donors_[d].coupling.noalias() = evidence.donors[d].information * loadings;
      donors_[d].own.noalias() = loadings.transpose() * donors_[d].coupling;
    }
    solve();
  }

  // Moves each scale to its posterior, until the others' moves no longer disturb it.
  void estimate_scales() {
    for (int round = 0; round < 5; ++round) {
      const VarianceStatistics statistics = variance_statistics();
      const Eigen::ArrayXd before = scales;
      for (Index j = 0; j < scales.size(); ++j) update_scale(j, statistics);
      solve();
      const Eigen::ArrayXd share = statistics.sensitivity / statistics.expected;
      if (((1 + share * (scales / before - 1)).log().abs() < 0.3).all()) break;
    }
  }

  // The population's coefficients under the evidence's own prior, or under another.
  Posterior posterior() const { return {evidence_.beta + correction_, covariance_}; }
  Posterior posterior(const Vector& prior_precision) const {
    Posterior result;
    invert(prior_precision, result.mean, result.covariance);
    result.mean += evidence_.beta;
    return result;
  }

  // The effective degrees of freedom of each coefficient under that covariance.
  Vector freedom(const Matrix& covariance) const {
    return covariance.cwiseProduct(information_).colwise().sum();
  }

  // A donor's residual score, and its variance under the model.
  Posterior residual(std::size_t d) const {
    const Indices& columns = evidence_.donors[d].columns;
    const Matrix& information = donors_[d].information;
    const Matrix fitted = information * Matrix(covariance_(columns, columns));
    return {residual_score(d), information - fitted * information};
  }

  VarianceStatistics variance_statistics(bool with_spreads = false) const {
    const Eigen::ArrayXd zero = Eigen::ArrayXd::Zero(scales.size());
    VarianceStatistics result{zero, zero + 1e-300, zero, {}};
    std::vector<Matrix> totals(scales.size(), Matrix::Zero(covariance_.rows(), covariance_.cols()));
    Matrix own, fitted;
    for (std::size_t d = 0; d < donors_.size(); ++d) {
      const Indices& columns = evidence_.donors[d].columns;
      const Deviations& deviations = structure_.donors[d];
      const Vector root = roots(d);
      const Matrix loadings = deviations.loadings * root.asDiagonal();
      const Vector residuals = loadings.transpose() * residual_score(d);
      // This is information * loadings.
      const Matrix weighted = donors_[d].gain * root.cwiseInverse().asDiagonal();
      const Matrix spread = Matrix(covariance_(columns, columns)) * weighted;
      for (Index first = 0, n = 0; first < loadings.cols(); first += n) {
        const int j = deviations.component[first];
        n = (deviations.component.array() == j).count();
        const auto part = weighted.middleCols(first, n);
        own.noalias() = loadings.middleCols(first, n).transpose().lazyProduct(part);
        fitted.noalias() = part.transpose().lazyProduct(spread.middleCols(first, n));
        result.observed[j] += residuals.segment(first, n).squaredNorm();
        result.expected[j] += own.trace() - fitted.trace();
        result.sensitivity[j] += own.cwiseProduct(own - 2 * fitted).sum();
        totals[j](columns, columns) += Matrix(part * part.transpose());
      }
    }
    for (Index j = 0; j < scales.size(); ++j) {
      const Matrix across = covariance_ * totals[j];
      result.sensitivity[j] += across.cwiseProduct(across.transpose()).sum();
      if (with_spreads) result.spreads.push_back(across * covariance_);
    }
    result.expected = result.expected.max(1e-100);
    result.sensitivity = result.sensitivity.max(1e-200).min(result.expected);
    return result;
  }

  Eigen::ArrayXd scales;
  Eigen::ArrayXd df;      // How well each scale is known.
  Eigen::ArrayXd shares;  // Each component's share of the variance that it was estimated from.

 private:
  struct Donor {
    Matrix coupling, own;  // H Z and Z'HZ, for the loadings Z.
    // With the deviation, of covariance D, integrated out. The gain is H Z (Z'HZ + D^-1)^-1.
    Vector score;
    Matrix information, gain;
  };

  Vector roots(std::size_t d) const { return scales(structure_.donors[d].component).sqrt(); }

  Vector residual_score(std::size_t d) const {
    return donors_[d].score -
           donors_[d].information * Vector(correction_(evidence_.donors[d].columns));
  }

  // Generalised least squares at the current scales.
  void solve() {
    score_.setZero(evidence_.beta.size());
    information_.setZero(score_.size(), score_.size());
    for (std::size_t d = 0; d < donors_.size(); ++d) {
      const DonorEvidence& data = evidence_.donors[d];
      Donor& donor = donors_[d];
      Matrix precision = donor.own;
      precision.diagonal() += roots(d).cwiseAbs2().cwiseInverse();
      donor.gain.noalias() = donor.coupling * simd::inverse(precision);
      donor.score =
          data.score - donor.gain * (structure_.donors[d].loadings.transpose() * data.score);
      donor.information = data.information;
      donor.information.noalias() -= donor.gain * donor.coupling.transpose();
      score_(data.columns) += donor.score;
      information_(data.columns, data.columns) += donor.information;
    }
    invert(evidence_.prior_precision, correction_, covariance_);
  }

  void invert(const Vector& prior_precision, Vector& correction, Matrix& covariance) const {
    covariance = simd::inverse(information_ + Matrix(prior_precision.asDiagonal()));
    correction = covariance *
                 (score_ - prior_precision.cwiseProduct(evidence_.beta - evidence_.prior_centre));
  }

  // A test's p-value averages over the scale. Matching a chi-square to the posterior of the
  // precision gives that average as an F test, as in limma's moderated statistics.
  void update_scale(Index j, const VarianceStatistics& statistics) {
    const double share = statistics.sensitivity[j] / statistics.expected[j];
    const double own_df = statistics.expected[j] / share;
    const double ratio = statistics.observed[j] / statistics.expected[j];
    const Eigen::ArrayXd relative = structure_.grid.array() / scales[j];
    const Eigen::ArrayXd precision = (1 - share + share * relative).inverse();
    Eigen::ArrayXd weights =
        structure_.log_prior.col(j).array() + own_df / 2 * (precision.log() - ratio * precision);
    weights = (weights - weights.maxCoeff()).exp();
    weights /= weights.sum();
    const double mean = (weights * precision).sum();
    // The scale whose precision is `mean`, in a form that holds as the share goes to zero.
    const double change = (weights * precision * relative).sum() / mean;
    scales[j] *= change;
    // A chi-square's log falls short of its mean's by 1 / df. That match heeds the low precisions,
    // which set a p-value. The scale's own df then follows from its share of the variance.
    const Eigen::ArrayXd excess = precision / mean - 1;
    const double shortfall = (weights * (excess - excess.log1p())).sum();
    shares[j] = share * change * mean;
    df[j] = std::max(shares[j] * shares[j] / (shortfall + 1e-14), 1e-3);
  }

  const DonorStructure& structure_;
  const Evidence& evidence_;
  std::vector<Donor> donors_;
  Vector score_, correction_;
  Matrix information_, covariance_;
};

}  // namespace genecurve
