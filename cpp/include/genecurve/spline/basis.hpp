// A set of functions that are each one cubic between neighbouring knots.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "genecurve/types.hpp"

namespace genecurve {

// A row per function: the coefficients of 1, u, u^2, u^3, with u running from -1 to 1 on the piece.
using Piece = Eigen::Matrix<double, Eigen::Dynamic, 4>;

struct Location {
  int piece;
  double position;
};

struct Basis {
  Vector knots;
  std::vector<Piece> pieces;

  Index size() const { return pieces.front().rows(); }
  double half_width(Index piece) const { return (knots[piece + 1] - knots[piece]) / 2; }
  double position(Index piece, double time) const {
    return (time - knots[piece]) / half_width(piece) - 1;
  }

  // Times beyond the outer knots fall in the outer pieces.
  Location locate(double time) const {
    // A binary search without branches, since times come in no order.
    Index piece = 0;
    for (Index n = knots.size() - 1; n > 1; n -= n / 2)
      piece += n / 2 * !(time < knots[piece + n / 2]);
    return {static_cast<int>(piece), position(piece, time)};
  }

  // A piece's polynomials after differentiating with respect to time.
  Piece differentiated(Index piece, int order) const {
    Piece result = pieces[piece];
    for (int step = 0; step < order; ++step) {
      for (int power = 1; power < 4; ++power)
        result.col(power - 1) = result.col(power) * (power / half_width(piece));
      result.col(3).setZero();
    }
    return result;
  }

  // A row per time and a column per function.
  Matrix evaluate(const Eigen::Ref<const Vector>& times, int derivative = 0) const {
    std::vector<Piece> polynomials;
    for (Index piece = 0; piece + 1 < knots.size(); ++piece)
      polynomials.push_back(differentiated(piece, derivative));
    Matrix values(size(), times.size());
    for (Index i = 0; i < times.size(); ++i) {
      const auto [piece, u] = locate(times[i]);
      values.col(i) = polynomials[piece].lazyProduct(Eigen::Vector4d(1, u, u * u, u * u * u));
    }
    return values.transpose();
  }

  // The exact integrals of the products of the functions' derivatives of this order.
  Matrix penalty(int order) const {
    Eigen::Matrix4d integrals;
    for (int a = 0; a < 4; ++a)
      for (int b = 0; b < 4; ++b) integrals(a, b) = (a + b) % 2 ? 0.0 : 2.0 / (a + b + 1);
    Matrix result = Matrix::Zero(size(), size());
    for (Index piece = 0; piece + 1 < knots.size(); ++piece) {
      const Piece slopes = differentiated(piece, order);
      const Piece weighted = slopes.lazyProduct(integrals) * half_width(piece);
      result += weighted.lazyProduct(slopes.transpose());
    }
    return result;
  }

  // New functions, one per column of `mixture`.
  Basis combined(const Matrix& mixture) const {
    Basis result{knots, {}};
    for (const Piece& piece : pieces)
      result.pieces.push_back(mixture.transpose().lazyProduct(piece));
    return result;
  }
};

}  // namespace genecurve
