// Marginal likelihoods of Gaussian processes, each at every strength. Genes are given by their
// coordinates in a space that holds all the curves.
#pragma once

#include "genecurve/shape/marginal.hpp"

namespace genecurve::shape {

struct RandomCurves {
  Marginal marginal;
  Eigen::Ref<const Indices> starts;  // Each process's first direction, and then their number.
  Rows directions;                   // By coordinates. Those of one process are orthonormal.
  Rows kept;        // Directions by strengths: the share of a gene's part there that is signal.
  Rows log_priors;  // Processes by strengths, with the determinants.

  // Genes by processes at each strength.
  RowMajor by_strength(const Rows& coordinates) const {
    RowMajor result(coordinates.rows(), log_priors.size());
    for_each_tile(coordinates.rows(), [&](Tile tile) {
      for_each_process(tile.of(coordinates), [&](Index process, const Matrix& logs) {
        auto own = result.middleCols(process * logs.cols(), logs.cols());
        tile.put(logs, own);
      });
    });
    return result;
  }

  // The evidence of all processes together, and each one's weight in the gene's own covariance.
  std::pair<Vector, RowMajor> weigh(const Rows& coordinates) const {
    const Index n_processes = log_priors.rows();
    const Vector log_strengths = marginal.strengths.array().log();
    Vector evidence(coordinates.rows());
    RowMajor weights(coordinates.rows(), n_processes);
    for_each_tile(coordinates.rows(), [&](Tile tile) {
      Matrix totals(tile.height(), n_processes), typical(tile.height(), n_processes);
      for_each_process(tile.of(coordinates), [&](Index process, const Matrix& logs) {
        for (Index row = 0; row < tile.height(); row += simd::lanes) {
          simd::Pack top = pack_at(logs, row, 0), total{}, moment{};
          for (Index j = 1; j < logs.cols(); ++j) top = simd::max(top, pack_at(logs, row, j));
          for (Index j = 0; j < logs.cols(); ++j) {
            const simd::Pack share = simd::exp(pack_at(logs, row, j) - top);
            total += share;
            moment += share * log_strengths[j];
          }
          set_pack(totals, row, process, top + simd::log(total));
          set_pack(typical, row, process, moment / total);
        }
      });
      Matrix whole(tile.height(), 1);
      for (Index row = 0; row < tile.height(); row += simd::lanes)
        set_pack(whole, row, 0, log_sum_exp(totals, row, n_processes));
      tile.put(whole, evidence);
      tile.put(covariance_weights(2 * totals, std::move(typical)), weights);
    });
    return {std::move(evidence), std::move(weights)};
  }

  // The evidence for a curve plus each gene's own jump, at the jump's best strength. `products` are
  // those of the genes with their jumps, which have length 1.
  Vector with_jump(const Rows& coordinates, const Rows& jumps, const Vector& products) const {
    const Index n_strengths = kept.cols();
    Vector evidence(coordinates.rows());
    for_each_tile(coordinates.rows(), [&](Tile tile) {
      const Matrix genes = tile.of(coordinates), own_jumps = tile.of(jumps);
      const Matrix plain = tile.of(products);
      Matrix y(tile.height(), directions.cols()), x = y, mixed = y;
      Matrix yy(tile.height(), n_strengths), xx = yy, xy = yy;
      Matrix logs(tile.height(), log_priors.size()), whole(tile.height(), 1);
      for (Index process = 0; process < log_priors.rows(); ++process) {
        project(y, genes, process);
        project(x, own_jumps, process);
        explain(yy, y, y, process, mixed);
        explain(xx, x, x, process, mixed);
        explain(xy, x, y, process, mixed);
        for (Index j = 0; j < n_strengths; ++j)
          for (Index row = 0; row < tile.height(); row += simd::lanes) {
            const simd::Pack own =
                jump_evidence(1.0 - pack_at(yy, row, j), 1.0 - pack_at(xx, row, j),
                              pack_at(plain, row, 0) - pack_at(xy, row, j));
            set_pack(logs, row, process * n_strengths + j, log_priors(process, j) + own);
          }
      }
      for (Index row = 0; row < tile.height(); row += simd::lanes)
        set_pack(whole, row, 0, log_sum_exp(logs, row, logs.cols()));
      tile.put(whole, evidence);
    });
    return evidence;
  }

 private:
  Index size(Index process) const { return starts[process + 1] - starts[process]; }

  void project(Matrix& parts, const Matrix& genes, Index process) const {
    set_product(parts, genes, directions.middleRows(starts[process], size(process)).transpose());
  }

  // By strength, how much of the product of two vectors with these parts the process takes away.
  void explain(Matrix& explained, const Matrix& a, const Matrix& b, Index process,
               Matrix& scratch) const {
    const Index count = size(process);
    scratch.leftCols(count) = a.leftCols(count).cwiseProduct(b.leftCols(count));
    set_product(explained, scratch, kept.middleRows(starts[process], count));
  }

  // Calls visit(process, logs), where those are genes by strengths.
  template <class Visit>
  void for_each_process(const Matrix& genes, Visit visit) const {
    Matrix parts(genes.rows(), directions.cols()), logs(genes.rows(), kept.cols());
    for (Index process = 0; process < log_priors.rows(); ++process) {
      project(parts, genes, process);
      explain(logs, parts, parts, process, parts);
      for (Index j = 0; j < logs.cols(); ++j)
        for (Index row = 0; row < logs.rows(); row += simd::lanes) {
          const simd::Pack left = marginal.floored(1.0 - pack_at(logs, row, j));
          set_pack(logs, row, j, log_priors(process, j) - marginal.df / 2 * simd::log(left));
        }
      visit(process, logs);
    }
  }

  // From the products of a gene y and its jump x, in the metric of the noise plus a process.
  simd::Pack jump_evidence(simd::Pack yy, simd::Pack xx, simd::Pack xy) const {
    yy = marginal.floored(yy);
    xx = marginal.floored(xx);
    const simd::Pack height = xy / xx, least = simd::broadcast(marginal.strengths[0]);
    const simd::Pack strength =
        simd::max(marginal.df * height * height / marginal.floored(yy - height * xy), least);
    const simd::Pack spread = 1.0 + strength * xx;
    const simd::Pack left = marginal.floored(yy - xy * xy * strength / spread);
    return -(simd::log(spread) + marginal.df * simd::log(left)) / 2;
  }

  // Each process has its typical strength, and the square of its probability. Plain means would be
  // ruled by the unlikely rough and strong curves.
  static Matrix covariance_weights(const Matrix& log_squares, Matrix log_strengths) {
    for (Index row = 0; row < log_squares.rows(); row += simd::lanes) {
      const simd::Pack total = log_sum_exp(log_squares, row, log_squares.cols());
      for (Index j = 0; j < log_squares.cols(); ++j) {
        const simd::Pack log_share = pack_at(log_squares, row, j) - total;
        set_pack(log_strengths, row, j, simd::exp(log_share + pack_at(log_strengths, row, j)));
      }
    }
    return log_strengths;
  }
};

}  // namespace genecurve::shape
