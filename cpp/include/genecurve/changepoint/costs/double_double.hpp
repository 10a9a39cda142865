// A number as the sum of two doubles, which has about 31 digits on any processor (Dekker 1971).
//
// Errors are small beside the operands, not beside the result, which is all that sums need.
#pragma once

#include <cmath>
#include <utility>

namespace genecurve::changepoint {

struct DoubleDouble {
  double high = 0, low = 0;

  double value() const { return high + low; }
};

inline DoubleDouble exact_sum(double a, double b) {
  const double sum = a + b, from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

inline DoubleDouble exact_product(double a, double b) {
  const double product = a * b;
#if defined(FP_FAST_FMA) || defined(__FMA__) || defined(__aarch64__)
  return {product, std::fma(a, b, -product)};
#else
  // Halves of 26 bits, whose products are exact. Without the instruction, std::fma is slow.
  const auto split = [](double x) {
    const double scaled = 134217729.0 * x, upper = scaled - (scaled - x);
    return std::pair{upper, x - upper};
  };
  const auto [a_upper, a_lower] = split(a);
  const auto [b_upper, b_lower] = split(b);
  const double most = (a_upper * b_upper - product) + a_upper * b_lower + a_lower * b_upper;
  return {product, most + a_lower * b_lower};
#endif
}

inline DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
  const DoubleDouble sum = exact_sum(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}

inline DoubleDouble operator-(DoubleDouble a, DoubleDouble b) {
  return a + DoubleDouble{-b.high, -b.low};
}

inline DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
  const DoubleDouble product = exact_product(a.high, b.high);
  return {product.high, product.low + (a.high * b.low + a.low * b.value())};
}

// Adds to a running sum, whose low part would otherwise grow with every term.
inline void operator+=(DoubleDouble& total, DoubleDouble term) {
  const DoubleDouble sum = total + term;
  total = exact_sum(sum.high, sum.low);
}

}  // namespace genecurve::changepoint
