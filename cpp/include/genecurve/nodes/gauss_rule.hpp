// Gauss's quadrature for the cells of one box, along one axis (Golub and Welsch 1969).
//
// On nodes that suit the cells' own distribution, n nodes sum polynomials of degree 2n - 1 exactly.
// So the error that grows with the number of cells is the square of that of interpolation.
#pragma once

#include <Eigen/Eigenvalues>
#include <array>
#include <cmath>

#include "genecurve/nodes/node_sums.hpp"

namespace genecurve {

using Moments = std::array<double, 2 * most_nodes + 1>;

// `moments` are the weighted sums of the powers of a standardised coordinate.
inline GaussRule gauss_rule(const Moments& moments, int wanted) {
  GaussRule rule;
  auto& [size, nodes, weights, lagrange, top] = rule;
  // The Cholesky factor of the moments' Hankel matrix. Its inverse gives the orthonormal
  // polynomials, and it ends early if the cells have few distinct coordinates.
  Eigen::Matrix<double, most_nodes + 1, most_nodes + 1> factor;
  factor.setZero();
  for (; size <= wanted; ++size) {
    for (int i = size; i <= wanted; ++i)
      factor(i, size) = moments[i + size] / moments[0] - factor.row(i).dot(factor.row(size));
    const double left = factor(size, size);
    if (!(left > 1e-11 * (moments[2 * size] / moments[0] + 1))) break;
    factor.col(size) /= std::sqrt(left);
  }
  const bool exact = size <= wanted;
  size = std::min(size, wanted);

  Vector diagonal(size), beside(size - 1);
  for (int k = 0; k < size; ++k) {
    diagonal[k] = factor(k + 1, k) / factor(k, k);
    if (k == 0) continue;
    diagonal[k] -= factor(k, k - 1) / factor(k - 1, k - 1);
    beside[k - 1] = factor(k, k) / factor(k - 1, k - 1);
  }
  Eigen::SelfAdjointEigenSolver<Matrix> jacobi;
  const Matrix& vectors = jacobi.computeFromTridiagonal(diagonal, beside).eigenvectors();
  NodeMatrix polynomials = NodeMatrix::Identity();
  for (int k = 0; k < size; ++k) {
    for (int j = 0; j < k; ++j) polynomials.row(k) -= factor(k, j) * polynomials.row(j);
    polynomials.row(k) /= factor(k, k);
  }
  for (int j = 0; j < size; ++j) {
    nodes[j] = jacobi.eigenvalues()[j];
    weights[j] = vectors(0, j) * vectors(0, j);
    for (int k = 0; k < size; ++k)
      lagrange.row(j) += vectors(0, j) * vectors(k, j) * polynomials.row(k);
    if (!exact) top[j] = vectors(size - 1, j) / vectors(0, j);
  }
  return rule;
}

}  // namespace genecurve
