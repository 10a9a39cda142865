// Turns a regression with unequal, serially correlated errors into ordinary least squares.
#pragma once

#include "genecurve/gam/design_products.hpp"
#include "genecurve/gam/serial_filter.hpp"

namespace genecurve::gam {

class Whitening {
 public:
  // Unless it `is_serial`, errors are independent whatever the rho.
  Whitening(const SampleDesign& design, const Serial& serial, bool is_serial)
      : gram(design),
        projection(design.n_columns),
        design_(design),
        is_serial_(is_serial),
        products_(design),
        filter_(design.gaps, serial),
        sum_(design.n_shared),
        counting_(design.n_samples),
        weighted_(design.n_samples),
        states_(design.n_shared + design.n_own),
        errors_(states_) {}

  // Sample i has the variance counting[i] + other. It is missing if that is infinite.
  void weigh(const Packs& counting, Pack other, Pack rho) {
    // Gaussian genes share their weights.
    Mask is_new = (other != other_) | (rho != rho_);
    for (Index i = 0; i < design_.n_samples; ++i) is_new |= counting[i] != counting_[i];
    if (!any(is_new)) return;
    counting_ = counting, other_ = other, rho_ = rho;
    Packs& precisions = filter_.precisions;
    if (is_serial_) {
      filter_.prepare(counting, other, rho);
      gram.clear();
      for (const Group& group : design_.groups) add_filtered(group);
    } else {
      for (Index i = 0; i < design_.n_samples; ++i) precisions[i] = 1.0 / (counting[i] + other);
      products_.cross(precisions, gram);
    }
    gram.corner.mirror();
    n_observed = Pack{};
    for (const Pack& own : precisions) n_observed += own > 0.0 ? broadcast(1) : Pack{};
  }

  void load(const Packs& z) {
    Pack state{}, total{};
    for (Index i = 0; i < design_.n_samples; ++i) {
      const Pack error = is_serial_ ? filter_.innovation(i, z[i], state) : z[i];
      weighted_[i] = error * filter_.precisions[i];
      total += error * weighted_[i];
    }
    squares = total;
    if (is_serial_) filter_.transpose(weighted_);
    products_.project(weighted_, projection);
  }

  // Of the errors' covariance.
  Pack log_determinant() const {
    simd::LogSum total;
    for (const Pack& own : filter_.precisions) total.add(own > 0.0 ? own : broadcast(1));
    return -total.value();
  }

  // Of the whitened X and z: X'X, X'z and z'z.
  SampleGram gram;
  Packs projection;
  Pack squares{}, n_observed{};

 private:
  void add_filtered(const Group& group) {
    const Index width = group.width();
    sum_.begin(width);
    for (const auto& [samples, own, start] : group.subjects) {
      const Index stride = width + own.size();
      std::fill_n(states_.begin(), stride, Pack{});
      for (Index i = samples.begin; i < samples.end; ++i) {
        const double *shared = group.row(design_.stratum_of[i]), *entries = design_.own_row(i);
        const Pack precision = filter_.precisions[i];
        Pack *left = sum_.left(), *right = sum_.right();
        for (Index j = 0; j < width; ++j) {
          right[j] = filter_.innovation(i, broadcast(shared[j]), states_[j]);
          left[j] = precision * right[j];
        }
        for (Index j = 0; j < own.size(); ++j)
          errors_[j] = filter_.innovation(i, broadcast(entries[j]), states_[width + j]);
        for (Index j = 0; j < own.size(); ++j) {
          if (!any(errors_[j] != 0.0)) continue;
          const Pack weighted = precision * errors_[j];
          Pack* edge = &gram.edges[start + j * stride];
          for (Index k = 0; k < width; ++k) edge[k] += weighted * right[k];
          for (Index k = 0; k < own.size(); ++k) edge[width + k] += weighted * errors_[k];
        }
        sum_.push();
      }
    }
    sum_.add_to(gram.corner, group.columns);
  }

  const SampleDesign& design_;
  bool is_serial_;
  DesignProducts products_;
  SerialFilter filter_;
  ProductSum sum_;
  Packs counting_, weighted_, states_, errors_;
  Pack other_ = broadcast(-1), rho_{};
};

}  // namespace genecurve::gam
