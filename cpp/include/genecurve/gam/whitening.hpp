// Turns a regression with unequal, serially correlated errors into ordinary least squares.
//
// An error is an AR(1) process in continuous time plus independent noise: counting noise, for one,
// need not carry over from one sample to the next. Kalman's filter gives the innovations in one
// sweep down each series.
#pragma once

#include <Eigen/Cholesky>
#include <cmath>

#include "genecurve/simd/small_matrix.hpp"

namespace genecurve {

struct Serial {
  double rho = 0;  // The correlation across a gap of 1.
  // The shares of the counting noise, and of the other noise, that follow the process.
  double counting_share = 1, other_share = 1;
  double gap_power = 1;  // 1 measures gaps in time, and 0 in samples.
};

class Whitening {
 public:
  // `x` has a row per sample, series after series. A gap is the time since the row above, or
  // infinity at the start of a series.
  Whitening(const Matrix& x, const Vector& gaps)
      : x_(x),
        gaps_(gaps),
        carry_(Vector::Zero(x.rows())),
        white_(Matrix::Zero(simd::padded(x.rows()), x.cols() + 1)),
        state_(x.cols() + 1),
        gram(x.cols() + 1, x.cols() + 1) {}

  // Row i has the response z[i] and the variance counting[i] + other.
  void compute(const Vector& z, const Vector& counting, double other, const Serial& serial) {
    const Index n = x_.rows(), q = x_.cols();
    if (serial.rho == 0) {
      auto roots = white_.col(q).head(n).array();
      roots = (counting.array() + other).rsqrt();
      for (Index j = 0; j < q; ++j) white_.col(j).head(n) = x_.col(j).array() * roots;
      roots *= z.array();
    } else {
      filter(z, counting, other, serial);
    }
    gram.setZero();
    for (Index j = 0; j <= q; ++j)
      simd::add_dots(&gram(0, j), white_.data(), white_.rows(), j + 1, &white_(0, j),
                     white_.rows());
    gram.triangularView<Eigen::StrictlyLower>() = gram.transpose();
  }

  // As of the last computation: log|V|, and the whitened response.
  double log_determinant(const Vector& counting, double other, const Serial& serial) const {
    return serial.rho == 0 ? (counting.array() + other).log().sum()
                           : variances_.array().log().sum();
  }
  auto response() const { return white_.col(x_.cols()).head(x_.rows()); }

 private:
  void filter(const Vector& z, const Vector& counting, double other, const Serial& serial) {
    if (serial.rho != rho_ || serial.gap_power != gap_power_) {
      rho_ = serial.rho, gap_power_ = serial.gap_power;
      for (Index i = 0; i < carry_.size(); ++i) {
        const double gap = std::isinf(gaps_[i]) ? gaps_[i] : std::pow(gaps_[i], gap_power_);
        carry_[i] = std::copysign(std::pow(std::abs(rho_), gap), rho_);
      }
    }
    const Index q = x_.cols();
    variances_.resize(x_.rows());
    state_.setZero();
    double doubt = 1;  // The variance of the process, which has unit variance, given the past.
    for (Index i = 0; i < x_.rows(); ++i) {
      const double carry = carry_[i], total = counting[i] + other;
      const double lasting = serial.counting_share * counting[i] + serial.other_share * other;
      doubt = 1 - carry * carry * (1 - doubt);
      variances_[i] = total - lasting * (1 - doubt);
      const double loading = std::sqrt(lasting), root = 1 / std::sqrt(variances_[i]);
      const double gain = doubt * loading * root * root;
      for (Index j = 0; j <= q; ++j) {
        const double expected = carry * state_[j];
        const double innovation = (j < q ? x_(i, j) : z[i]) - loading * expected;
        state_[j] = expected + gain * innovation;
        white_(i, j) = innovation * root;
      }
      doubt -= gain * loading * doubt;
    }
  }

  const Matrix& x_;
  const Vector& gaps_;
  double rho_ = 0, gap_power_ = 1;
  Vector carry_, variances_;
  Matrix white_;
  Vector state_;

 public:
  Matrix gram;  // Of the whitened [x z].
};

// A row per gene, in `responses` and `counting`: the sum over genes of the restricted
// log-likelihood, with each gene's own coefficients and scale profiled out.
inline double serial_loglik(const Matrix& x, const Vector& gaps, const Matrix& responses,
                            const Matrix& counting, const Vector& other, const Serial& serial) {
  Whitening whitening(x, gaps);
  const Index q = x.cols();
  double total = 0;
  for (Index gene = 0; gene < responses.rows(); ++gene) {
    const Vector own = counting.row(gene);
    whitening.compute(responses.row(gene), own, other[gene], serial);
    const Vector pivots = Eigen::LLT<Matrix>(whitening.gram).matrixLLT().diagonal();
    total -= whitening.log_determinant(own, other[gene], serial) / 2 +
             pivots.head(q).array().log().sum() + (x.rows() - q) * std::log(pivots[q]);
  }
  return total;
}

}  // namespace genecurve
