// Turns a regression with unequal, serially correlated errors into ordinary least squares.
//
// An error is an AR(1) process in continuous time plus independent noise: counting noise, for one,
// need not carry over from one sample to the next. Kalman's filter gives the innovations in one
// sweep down each series.
#pragma once

#include <cmath>

#include "genecurve/gam/sample_inverse.hpp"
#include "genecurve/gam/serial.hpp"

namespace genecurve {

class Whitening {
 public:
  // Samples come series after series, and no series spans two subjects. A gap is the time since the
  // sample before, or infinity at the start of a series.
  Whitening(const SampleDesign& design, const Vector& gaps)
      : gram(design),
        projection(design.n_columns()),
        response(gaps.size()),
        gaps_(gaps),
        carry_(gaps.size()),
        loading_(gaps.size()),
        gain_(gaps.size()) {}

  // Row i has the response z[i] and the variance counting[i] + other. It is missing if that is
  // infinite.
  void compute(const Vector& z, const Vector& counting, double other, const Serial& serial) {
    // Gaussian genes share their weights.
    const bool is_new = serial.tied() != serial_.tied() || other != other_ || counting != counting_;
    if (is_new) counting_ = counting, other_ = other, serial_ = serial;
    serial.rho == 0 ? weigh(z, is_new) : decorrelate(z, is_new);
    if (is_new) n_observed = static_cast<double>((roots_.array() > 0).count());
    squares = response.squaredNorm();
  }

  // Of the errors' covariance.
  double log_determinant() const {
    return -2 * simd::sum_of_logs(Vector((roots_.array() > 0).select(roots_, 1)));
  }

  // The residual sum of squares of a fit that explains this much, safe from rounding.
  double left_by(double explained) const { return std::max(squares - explained, 1e-14 * squares); }

  // Of the whitened X and z: X'X, X'z, z and z'z.
  SampleGram gram;
  Vector projection, response;
  double squares = 0, n_observed = 0;

 private:
  void weigh(const Vector& z, bool is_new) {
    const SampleDesign& design = gram.design;
    if (is_new) roots_ = (counting_.array() + other_).rsqrt(), weights_ = roots_.cwiseAbs2();
    response = z.cwiseProduct(roots_), weighted_ = z.cwiseProduct(weights_);
    if (is_new) return design.accumulate(weights_, weighted_, work_, gram.entries, projection);
    design.project(design.rows, weighted_.data(), projection);
  }

  void decorrelate(const Vector& z, bool is_new) {
    const SampleDesign& design = gram.design;
    if (is_new) {
      find_gains(counting_, other_, serial_);
      white_.resizeLike(design.rows);
      for (Index j = 0; j < white_.rows(); j += simd::lanes)
        filter([&](Index i) { return simd::load(&design.rows(j, i)); },
               [&](Index i, simd::Pack white) { simd::store(&white_(j, i), white); });
      design.square(white_, gram.entries);
    }
    filter([&](Index i) { return z[i]; }, [&](Index i, double white) { response[i] = white; });
    design.project(white_, response.data(), projection);
  }

  void find_gains(const Vector& counting, double other, const Serial& serial) {
    if (serial.rho != rho_ || serial.gap_power != gap_power_) {
      rho_ = serial.rho, gap_power_ = serial.gap_power;
      for (Index i = 0; i < carry_.size(); ++i)
        carry_[i] = std::copysign(std::pow(std::abs(rho_), std::pow(gaps_[i], gap_power_)), rho_);
    }
    loading_ = (serial.counting_share * counting.array() + serial.other_share * other).sqrt();
    loading_ = (counting.array() < HUGE_VAL).select(loading_, 0);
    roots_.resize(carry_.size());
    double doubt = 1;  // The variance of the process, which has unit variance, given the past.
    for (Index i = 0; i < carry_.size(); ++i) {
      doubt = starts(i) ? 1 : 1 - carry_[i] * carry_[i] * (1 - doubt);
      roots_[i] = 1 / (counting[i] + other - loading_[i] * loading_[i] * (1 - doubt));
      gain_[i] = doubt * loading_[i] * roots_[i];
      doubt -= gain_[i] * loading_[i] * doubt;
    }
    roots_ = roots_.cwiseSqrt();
  }

  bool starts(Index i) const { return gaps_[i] == HUGE_VAL; }

  // Of one column, or of a register of them.
  template <class Read, class Write>
  void filter(Read read, Write write) const {
    decltype(read(0)) expected{};
    for (Index i = 0; i < carry_.size(); ++i) {
      expected = starts(i) ? decltype(expected){} : carry_[i] * expected;
      const auto innovation = read(i) - loading_[i] * expected;
      expected += gain_[i] * innovation;
      write(i, innovation * roots_[i]);
    }
  }

  const Vector& gaps_;
  Matrix white_, work_;
  Vector carry_, loading_, gain_, roots_, counting_, weights_, weighted_;
  Serial serial_;
  double other_ = -1, rho_ = 0, gap_power_ = 1;
};

}  // namespace genecurve
