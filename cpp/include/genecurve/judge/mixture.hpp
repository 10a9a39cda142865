// Mixtures of kinds of curve. Each row of `logs` has the log likelihood of every kind.
#pragma once

#include "genecurve/judge/tiles.hpp"

namespace genecurve::judge {

// Sets the likelihoods, padded to whole registers, as shares of the highest, and returns its log.
inline double set_relative(const double* logs, Index count, double* likelihoods) {
  const Index size = simd::padded(count);
  std::fill(std::copy_n(logs, count, likelihoods), likelihoods + size, -HUGE_VAL);
  const double top = Eigen::Map<const Vector>(logs, count).maxCoeff();
  for (Index j = 0; j < size; j += simd::lanes)
    simd::store(likelihoods + j, simd::exp(simd::load(likelihoods + j) - top));
  return top;
}

inline Vector padded_with_zeros(const Vector& values) {
  Vector result = Vector::Zero(simd::padded(values.size()));
  result.head(values.size()) = values;
  return result;
}

// Of each row, if the kinds have these shares.
inline Vector log_mixtures(const Rows& logs, const Vector& shares) {
  const Vector weights = padded_with_zeros(shares);
  Vector result(logs.rows()), likelihoods(weights.size());
  for (Index row = 0; row < logs.rows(); ++row) {
    const double top = set_relative(logs.row(row).data(), logs.cols(), likelihoods.data());
    result[row] = top + std::log(simd::dot(likelihoods.data(), weights.data(), weights.size()));
  }
  return result;
}

// The mean log likelihood once EM has learnt the shares, in which the `prior` counts as one more
// row. It is -inf if it proves unable to reach what is `wanted`.
inline double learnt_likelihood(const Rows& logs, const Vector& prior, int rounds, double wanted) {
  const Index n = logs.rows();
  const Vector start = padded_with_zeros(prior);
  Matrix likelihoods(start.size(), n);
  double level = 0, mean = 0;
  for (Index row = 0; row < n; ++row)
    level += set_relative(logs.row(row).data(), logs.cols(), &likelihoods(0, row)) / n;
  Vector shares = start, each(n), slopes(start.size());
  for (int round = 0; round < rounds; ++round) {
    each.noalias() = likelihoods.transpose() * shares;
    mean = level + simd::sum_of_logs(each) / n;
    each = each.cwiseInverse();
    slopes.noalias() = likelihoods * each;
    // By Jensen's inequality, no shares do better than this.
    if (mean + std::log(slopes.maxCoeff() / n) < wanted) return -HUGE_VAL;
    shares = (shares.cwiseProduct(slopes) + start) / (n + 1.0);
  }
  return mean;
}

}  // namespace genecurve::judge
