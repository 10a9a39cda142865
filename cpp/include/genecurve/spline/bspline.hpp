#pragma once

#include <stdexcept>

#include "genecurve/spline/basis.hpp"

namespace genecurve {

// B-splines of degree 0 to 3 on increasing knots, the outer two repeated: the Cox-de Boor
// recursion, applied to polynomials instead of values.
inline Basis bspline(const Vector& knots, int degree = 3) {
  const Index n_pieces = knots.size() - 1;
  if (degree < 0 || degree > 3) throw std::invalid_argument("the degree must be 0 to 3");
  if (n_pieces < 1 || !(knots.tail(n_pieces).array() > knots.head(n_pieces).array()).all())
    throw std::invalid_argument("a spline needs two or more increasing knots");

  const auto knot = [&](Index i) { return knots[std::clamp<Index>(i - degree, 0, n_pieces)]; };
  Basis basis{knots, {}};
  for (Index piece = 0; piece < n_pieces; ++piece) {
    const double half = basis.half_width(piece), middle = knots[piece] + half;
    Piece current = Piece::Zero(n_pieces + degree, 4);
    current(piece + degree, 0) = 1;
    for (int order = 1; order <= degree; ++order) {
      Piece next = Piece::Zero(current.rows(), 4);
      for (Index i = piece + degree - order + 1; i <= piece + degree; ++i) {
        const double span = knot(i + order) - knot(i);
        Eigen::RowVector4d rising = current.row(i) * ((middle - knot(i)) / span);
        rising.tail<3>() += current.row(i).head<3>() * (half / span);
        next.row(i) += rising;
        next.row(i - 1) += current.row(i) - rising;
      }
      current = next;
    }
    basis.pieces.push_back(current);
  }
  return basis;
}

// Cubic splines with no curvature at the outer knots: as many functions as knots.
inline Basis natural_spline(const Vector& knots) {
  Basis basis = bspline(knots);
  for (const double end : {knots[0], knots[knots.size() - 1]}) {
    const Vector curvature = basis.evaluate(Vector::Constant(1, end), 2).row(0);
    Index pivot;
    curvature.cwiseAbs().maxCoeff(&pivot);
    Matrix mixture = Matrix::Zero(basis.size(), basis.size() - 1);
    for (Index kept = 0; kept < mixture.cols(); ++kept) {
      const Index source = kept < pivot ? kept : kept + 1;
      mixture(source, kept) = 1;
      mixture(pivot, kept) = -curvature[source] / curvature[pivot];
    }
    basis = basis.combined(mixture);
  }
  return basis;
}

}  // namespace genecurve
