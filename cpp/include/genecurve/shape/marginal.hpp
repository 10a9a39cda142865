// Marginal likelihoods of fixed columns, as log Bayes factors against a constant. Values are
// whitened and have length 1. The noise has Jeffreys' prior, and the columns Zellner's g prior.
#pragma once

#include "genecurve/shape/tiles.hpp"

namespace genecurve::shape {

struct Marginal {
  double df;           // The dimensions that the level and the covariates leave.
  Vector strengths;    // Equally likely values of a curve's expected sum of squares.
  double least_share;  // Of the values' sum of squares. A fit that leaves less is exact.

  simd::Pack floored(simd::Pack left) const {
    return simd::max(simd::broadcast(least_share), left);
  }

  // Genes by strengths, for fits that leave the shares `left`.
  RowMajor by_strength(const Vector& left, const Vector& n_columns) const {
    RowMajor result(left.size(), strengths.size());
    for_each_tile(left.size(),
                  [&](Tile tile) { tile.put(logs_of(tile.of(left), tile.of(n_columns)), result); });
    return result;
  }

  Vector over_strengths(const Vector& left, const Vector& n_columns) const {
    Vector result(left.size());
    for_each_tile(left.size(), [&](Tile tile) {
      const Matrix logs = logs_of(tile.of(left), tile.of(n_columns));
      Matrix means(tile.height(), 1);
      for (Index row = 0; row < tile.height(); row += simd::lanes)
        set_pack(means, row, 0, log_sum_exp(logs, row, logs.cols()) - std::log(logs.cols()));
      tile.put(means, result);
    });
    return result;
  }

  // The mean evidence of fits that each add one of the `columns` to a fit that leaves `before`.
  // The best of them sets the strength.
  Vector over_places(const Rows& coordinates, const Rows& columns, const Vector& before,
                     double n_columns) const {
    const Index n_genes = before.size(), n_places = columns.cols();
    Vector least(n_genes), log_shares(n_genes);
    Matrix left;
    for_each_tile(n_genes, [&](Tile tile) {
      left.resize(tile.height(), n_places);
      set_product(left, tile.of(coordinates), columns);
      Matrix lowest = tile.of(before), shares(tile.height(), 1);
      for (Index row = 0; row < tile.height(); row += simd::lanes) {
        const simd::Pack whole = pack_at(lowest, row, 0);
        simd::Pack best = simd::broadcast(HUGE_VAL);
        for (Index place = 0; place < n_places; ++place) {
          const simd::Pack along = pack_at(left, row, place), own = floored(whole - along * along);
          best = simd::min(best, own);
          set_pack(left, row, place, -df / 2 * simd::log(own));
        }
        const simd::Pack total = log_sum_exp(left, row, n_places);
        set_pack(shares, row, 0, total + df / 2 * simd::log(best) - std::log(n_places));
        set_pack(lowest, row, 0, best);
      }
      tile.put(lowest, least);
      tile.put(shares, log_shares);
    });
    return over_strengths(least, Vector::Constant(n_genes, n_columns)) + log_shares;
  }

 private:
  Matrix logs_of(const Matrix& left, const Matrix& n_columns) const {
    Matrix logs(left.rows(), strengths.size());
    for (Index row = 0; row < left.rows(); row += simd::lanes) {
      const simd::Pack columns = simd::max(pack_at(n_columns, row, 0), simd::broadcast(1));
      const simd::Pack each = 1.0 / columns, share = floored(pack_at(left, row, 0));
      for (Index j = 0; j < strengths.size(); ++j) {
        const simd::Pack g = strengths[j] * each;
        set_pack(logs, row, j, ((df - columns) * simd::log1p(g) - df * simd::log1p(g * share)) / 2);
      }
    }
    return logs;
  }
};

}  // namespace genecurve::shape
