// A pack of genes as linear models: their values if they are Gaussian, or else the working response
// of iteratively reweighted least squares. The response is centred, and a Gaussian one is scaled.
#pragma once

#include "genecurve/gam/design_products.hpp"

namespace genecurve::gam {

class WorkingModel {
 public:
  WorkingModel(const SampleDesign& design, const Vector& offset)
      : values(design.n_samples),
        flat(values),
        z(values),
        counting(values),
        offset_(offset),
        sizes_(offset.array().exp()),
        products_(design),
        links_(values) {}

  // Each of these two takes up the `values`.
  void centre_counts() {
    Pack total{};
    for (const Pack& value : values) total += value;
    const Pack rate = total / sizes_.sum();
    for (Index i = 0; i < sizes_.size(); ++i) flat[i] = rate * sizes_[i];
    level = simd::log(rate);
  }

  // A value may be NaN, for one that is missing.
  void standardise() {
    Pack total{}, count{}, squares{};
    for (Index i = 0; i < offset_.size(); ++i) {
      const Mask is_seen = values[i] == values[i];
      counting[i] = is_seen ? Pack{} : broadcast(HUGE_VAL);
      total += z[i] = is_seen ? values[i] - offset_[i] : Pack{};
      count += is_seen ? broadcast(1) : Pack{};
    }
    level = total / count;
    for (Index i = 0; i < offset_.size(); ++i) {
      z[i] = counting[i] == 0.0 ? z[i] - level : Pack{};
      squares += z[i] * z[i];
    }
    unit = simd::sqrt(squares / count);
    for (Pack& own : z) own /= unit;
  }

  // Linearises counts at these coefficients, which give a centred link without the offset.
  void linearise(const Packs& beta) {
    products_.predict(beta, z);
    // One stray count would otherwise set the scale, and smooth the rest of the curve away (Huber).
    const Pack most = 4.0 * simd::sqrt(simd::max(other, broadcast(1)));
    for (std::size_t i = 0; i < z.size(); ++i) {
      counting[i] = simd::exp(simd::min(-z[i], broadcast(40))) / flat[i];
      z[i] += simd::min(values[i] * counting[i] - 1.0, most + 10.0 * counting[i]);
    }
  }

  // The most that a step moves any link, or 1 if that is more.
  Pack reach(const Packs& step) {
    products_.predict(step, links_);
    return simd::max(largest_magnitude(links_), broadcast(1));
  }

  Packs values, flat;  // `flat` has the means of counts at the constant level.
  Packs z, counting;   // Sample i has the variance counting[i] + other, up to a scale.
  Pack other = broadcast(1), level{}, unit = broadcast(1);

 private:
  Vector offset_, sizes_;
  DesignProducts products_;
  Packs links_;
};

}  // namespace genecurve::gam
