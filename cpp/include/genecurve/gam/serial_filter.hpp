// Kalman's filter for errors that are an AR(1) process in continuous time plus independent noise:
// counting noise, for one, need not carry over from one sample to the next.
#pragma once

#include <cmath>

#include "genecurve/gam/lanes.hpp"
#include "genecurve/gam/serial.hpp"

namespace genecurve::gam {

class SerialFilter {
 public:
  // The `gaps` are as in a SampleDesign. The rho of `serial` is not used.
  SerialFilter(const Vector& gaps, const Serial& serial)
      : precisions(gaps.size()),
        serial_(serial),
        gaps_(gaps.array().isInf().select(gaps, gaps.array().pow(serial.gap_power))),
        steps_(gaps.size()) {}

  // Sample i has the variance counting[i] + other. It is missing if that is infinite.
  void prepare(const Packs& counting, Pack other, Pack rho) {
    if (any(rho != rho_)) set_carries(rho);
    Pack known{};  // How much of the process's unit variance the past explains.
    for (Index i = 0; i < gaps_.size(); ++i) {
      Step& step = steps_[i];
      const Pack lasting = serial_.counting_share * counting[i] + serial_.other_share * other;
      step.loading = simd::sqrt(counting[i] < HUGE_VAL ? lasting : Pack{});
      known = std::isinf(gaps_[i]) ? Pack{} : step.carry * step.carry * known;
      precisions[i] = 1.0 / (counting[i] + other - step.loading * step.loading * known);
      step.gain = (1.0 - known) * step.loading * precisions[i];
      known += step.gain * step.loading * (1.0 - known);
    }
  }

  // Turns a column's value in sample i into its error of prediction. Calls go down the samples, and
  // `state` starts at zero.
  Pack innovation(Index i, Pack value, Pack& state) const {
    const Step& step = steps_[i];
    const Pack expected = step.carry * state, error = value - step.loading * expected;
    state = expected + step.gain * error;
    return error;
  }

  // The transpose of that map, on all samples.
  void transpose(Packs& values) const {
    Pack state{};
    for (Index i = gaps_.size() - 1; i >= 0; --i) {
      const Step& step = steps_[i];
      values[i] += step.gain * state;
      state = step.carry * (state - step.loading * values[i]);
    }
  }

  Packs precisions;  // Of the innovations.

 private:
  struct Step {
    Pack carry, loading, gain;
  };

  void set_carries(Pack rho) {
    rho_ = rho;
    const Pack log_size = simd::log(magnitude(rho));
    const Pack sign = rho < 0.0 ? broadcast(-1) : rho > 0.0 ? broadcast(1) : Pack{};
    for (Index i = 0; i < gaps_.size(); ++i)
      steps_[i].carry = std::isinf(gaps_[i]) ? Pack{} : sign * simd::exp(gaps_[i] * log_size);
  }

  Serial serial_;
  Vector gaps_;
  std::vector<Step> steps_;
  Pack rho_{};
};

// Each gene's independent errors, of unit variance. `noise` has two rows: the other variance, and
// rho.
inline ByGene whiten(const Vector& gaps, const Serial& serial, const ByGeneView& values,
                     const ByGeneView& counting, const ByGeneView& noise) {
  SerialFilter filter(gaps, serial);
  ByGene result(values.rows(), values.cols());
  Packs variances(values.rows());
  for (Index first = 0; first < values.cols(); first += simd::lanes) {
    for (Index i = 0; i < values.rows(); ++i) variances[i] = glm::read(counting, i, first);
    filter.prepare(variances, glm::read(noise, 0, first), glm::read(noise, 1, first));
    Pack state{};
    for (Index i = 0; i < values.rows(); ++i) {
      const Pack error = filter.innovation(i, glm::read(values, i, first), state);
      glm::write(result, i, first, error * simd::sqrt(filter.precisions[i]));
    }
  }
  return result;
}

}  // namespace genecurve::gam
