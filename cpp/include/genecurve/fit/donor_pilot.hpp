// What a sample of genes says about the ways in which donors deviate.
#pragma once

#include "genecurve/fit/random_curves.hpp"

namespace genecurve {

// For each tier of deviations (donors; samples within donors), and each donor, a map per member of
// the tier from the tier's own coordinates to the donor's columns.
using Tier = std::vector<std::vector<Matrix>>;

// The two sides of the REML equation for a tier's covariance, for one gene.
struct TierMoments {
  Matrix observed, expected;
  double evenness = 0;  // 1 if the members are equally informative, and less if not (Kish).
};

inline TierMoments tier_moments(const RandomCurves& mixed, const Tier& tier) {
  const Index size = tier.front().front().cols();
  TierMoments moments{Matrix::Zero(size, size), Matrix::Zero(size, size)};
  double members = 0, squares = 0;
  for (std::size_t d = 0; d < tier.size(); ++d) {
    const Posterior residual = mixed.residual(d);
    for (const Matrix& map : tier[d]) {
      const Vector score = map.transpose() * residual.mean;
      moments.observed.noalias() += score * score.transpose();
      const Matrix expected = map.transpose() * Matrix(residual.covariance * map);
      moments.expected += expected;
      squares += expected.squaredNorm();
      ++members;
    }
  }
  moments.evenness = moments.expected.squaredNorm() / (members * squares + 1e-300);
  return moments;
}

}  // namespace genecurve
