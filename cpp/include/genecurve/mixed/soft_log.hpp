// A log of counts that is unbiased at any depth, and finite at zero.
//
// The harmonic number of a Poisson count with mean m has the mean Ein(m), which is close to log m
// when m is large. Thinning every sample to one depth, in expectation, makes that the same function
// of expression in all of them.
#pragma once

#include <array>

#include "genecurve/glm/samples.hpp"
#include "genecurve/simd/math.hpp"

namespace genecurve::mixed {

using glm::ByGene;
using glm::ByGeneView;
using glm::Packs;
using simd::Pack;

// Counts are thinned to at most this mean. Below it a count is nearly linear, so a stray zero does
// not dominate; above it a count is nearly a log, so a stray spike does not.
inline constexpr double thinned_mean = 4;

namespace series {
// Past this argument, what the series add to a log is below 5e-6. Their terms reach that far.
inline constexpr double reach = 10, euler = 0.577215664901532861;
inline constexpr int n_terms = 34;
inline constexpr auto inverse_factorials = [] {
  std::array<double, n_terms + 1> result{1};
  for (int k = 1; k <= n_terms; ++k) result[k] = result[k - 1] / k;
  return result;
}();
// 1 / (k k!)
inline constexpr auto of_ein = [] {
  std::array<double, n_terms + 1> result{};
  for (int k = 1; k <= n_terms; ++k) result[k] = inverse_factorials[k] / k;
  return result;
}();
}  // namespace series

// The entire exponential integral.
inline Pack ein(Pack x) {
  const Pack square = x * x;
  Pack odd{}, even{};
  for (int k = series::n_terms; k >= 2; k -= 2)
    even = even * square + series::of_ein[k], odd = odd * square + series::of_ein[k - 1];
  const Pack small = x * odd - square * even;
  if (!simd::any(x > series::reach)) return small;
  return x > series::reach ? simd::log(x) + series::euler : small;
}

// A count y that is thinned by p.
struct Thinned {
  Pack y{}, p{};
  Pack harmonic{};  // The expected harmonic number: the sum over k = 1..y of (1 - (1 - p)^k) / k.
  Pack detected{};  // The chance that anything is left, which is the harmonic's slope in log p.
};

// Each step of Horner's rule waits for the last, so this many counts take their steps together.
inline constexpr int batch = 3;

// Completes a batch, by the binomial expansion of (1 - p)^y.
inline void thin(Thinned* counts) {
  Pack factor[batch], harmonic[batch] = {}, detected[batch] = {};
  for (int i = 0; i < batch; ++i) factor[i] = (series::n_terms - counts[i].y) * counts[i].p;
  for (int k = series::n_terms; k >= 1; --k)
#pragma GCC unroll 3
    for (int i = 0; i < batch; ++i) {
      harmonic[i] = harmonic[i] * factor[i] + series::of_ein[k];
      detected[i] = detected[i] * factor[i] + series::inverse_factorials[k];
      factor[i] -= counts[i].p;
    }
#pragma GCC unroll 3
  for (int i = 0; i < batch; ++i) {
    Thinned& own = counts[i];
    const Pack left = own.y * own.p, middle = own.y + 0.5;
    own.harmonic = left * harmonic[i], own.detected = left * detected[i];
    const auto is_large = left > series::reach;
    if (!simd::any(is_large)) continue;
    const Pack large = simd::log(middle * own.p) + series::euler + 1.0 / (24.0 * middle * middle);
    own.harmonic = is_large ? large : own.harmonic;
    own.detected = is_large ? simd::broadcast(1) : own.detected;
  }
}

// The slope of Ein(m) in log m.
inline Pack ein_slope(Pack m) { return m > 1e-6 ? 1.0 - simd::exp(-m) : m; }

// Each rate's departure from its null rate on the scale of Ein, in units of a log fold change.
inline ByGene soft_log_ratios(const ByGeneView& rates, const ByGeneView& null_rates) {
  ByGene result(rates.rows(), rates.cols());
  for (Index row = 0; row < rates.rows(); ++row)
    for (Index first = 0; first < rates.cols(); first += simd::lanes) {
      const Pack own = glm::read(rates, row, first), null = glm::read(null_rates, row, first);
      glm::write(result, row, first, (ein(own) - ein(null)) / ein_slope(null));
    }
  return result;
}

}  // namespace genecurve::mixed
