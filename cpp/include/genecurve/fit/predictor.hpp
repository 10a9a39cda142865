// The linear predictor X b. On a slice a curve is one cubic in u, which its stratum only shifts.
#pragma once

#include "genecurve/fit/continuous.hpp"

namespace genecurve {

class Predictor {
  using Pack = simd::Pack;

 public:
  Predictor(const Design& design, Columns columns)
      : design_(design),
        with_covariates_(columns == Columns::all),
        cubics_(4, design.n_pieces),
        shifts_(Vector::Zero(design.levels.size())) {}

  void set(const Vector& beta) {
    for (const Curve& curve : design_.curves)
      for (Index piece = 0; piece < curve.n_pieces(); ++piece)
        cubics_.col(curve.first_piece + piece) = curve.cubic(piece, &beta[curve.first_column]);
    if (!with_covariates_) return;
    slopes_ = beta.tail(design_.n_continuous());
    for (Index stratum = 0; stratum < shifts_.size(); ++stratum) {
      shifts_[stratum] = 0;
      for (const Level& level : design_.levels[stratum])
        shifts_[stratum] += level.value * beta[level.column];
    }
  }

  // eta = offset + X beta, on some slices of a curve.
  void fill(int curve, Range slices, const Matrix& continuous, const double* offset,
            double* eta) const {
    const double* position = design_.position.data();
    const Index first_piece = design_.curves[curve].first_piece;
    for (Index at = slices.begin; at < slices.end; ++at) {
      const Slice& slice = design_.layout.slices[at];
      const double* c = &cubics_(0, first_piece + slice.piece);
      const Pack c0 = c[0] + (with_covariates_ ? slice.gather(shifts_.data()) : Pack{});
      const double c1 = c[1], c2 = c[2], c3 = c[3];
      for (Index i = slice.rows.begin, end = slice.rows.end; i < end; i += simd::lanes) {
        const Pack u = simd::load(position + i);
        simd::store(eta + i, simd::load(offset + i) + c0 + u * (c1 + u * (c2 + u * c3)));
      }
    }
    const Range rows = design_.layout.rows(slices);
    Covariates::for_each(continuous, rows, slopes_.size(),
                         [&](Covariates z, Index first, auto width) {
                           double slopes[width];
                           std::copy_n(&slopes_[first], width(), slopes);
                           for (Index i = 0; i < z.size; i += simd::lanes) {
                             Pack sum = simd::load(eta + rows.begin + i);
                             for (int j = 0; j < width; ++j) sum += slopes[j] * z(i, j);
                             simd::store(eta + rows.begin + i, sum);
                           }
                         });
  }

 private:
  const Design& design_;
  bool with_covariates_;
  Eigen::Matrix4Xd cubics_;  // A column per piece.
  Vector shifts_, slopes_;   // Per stratum; per continuous covariate.
};

}  // namespace genecurve
