// Genes go through an additive model a pack at a time, one in each lane. Lanes take their steps
// together, and a mask says which still move. No lane's result depends on its neighbours.
#pragma once

#include "genecurve/glm/samples.hpp"
#include "genecurve/simd/math.hpp"

namespace genecurve::gam {

using glm::ByGene;
using glm::ByGeneView;
using glm::Packs;
using simd::any;
using simd::broadcast;
using simd::Pack;
using Mask = decltype(Pack{} < Pack{});

inline Pack magnitude(Pack x) { return simd::max(x, -x); }
inline Pack clamp(Pack x, Pack low, Pack high) { return simd::min(simd::max(x, low), high); }
inline Pack clamp(Pack x, double low, double high) {
  return clamp(x, broadcast(low), broadcast(high));
}

inline Pack dot(const Pack* a, const Pack* b, Index n) {
  Pack total{};
  for (Index i = 0; i < n; ++i) total += a[i] * b[i];
  return total;
}

inline Pack dot(const Packs& a, const Packs& b) { return dot(a.data(), b.data(), a.size()); }

inline Pack largest_magnitude(const Packs& values) {
  Pack largest{};
  for (const Pack& value : values) largest = simd::max(largest, magnitude(value));
  return largest;
}

inline Pack sum_of_logs(const Packs& values) {
  simd::LogSum total;
  for (const Pack& value : values) total.add(value);
  return total.value();
}

inline void copy_where(Mask lanes, const Packs& source, Packs& target) {
  for (std::size_t i = 0; i < source.size(); ++i) target[i] = lanes ? source[i] : target[i];
}

}  // namespace genecurve::gam
