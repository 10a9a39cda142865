// Branch-free exp and logs, good to about 1e-14 relative on the ranges that likelihoods need.
#pragma once

#include <cmath>

#include "genecurve/simd/pack.hpp"

namespace genecurve::simd {

inline constexpr double ln2 = 0.693147180559945309417;

// The argument is clamped, so that a wild trial step gives neither infinities nor denormals.
inline Pack exp(Pack x) {
  x = min(max(x, broadcast(-100.0)), broadcast(200.0));
  // Adding 1.5 * 2^52 rounds to an integer and leaves that integer in the low bits.
  constexpr double rounder = 6755399441055744.0;
  const Pack shifted = x * (1 / ln2) + rounder;
  const Pack r = x - (shifted - rounder) * ln2;
  // Taylor's series, grouped in pairs to shorten the chain of dependent operations.
  const Pack r2 = r * r, r4 = r2 * r2;
  const Pack low = (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6));
  const Pack middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
  const Pack high =
      (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800 + r * (1.0 / 39916800));
  const Pack series = low + r4 * (middle + r4 * high);
  return (Pack)((Bits)series + ((Bits)shifted << 52));
}

// Writes x = power * f, with power = 2^exponent and f in [sqrt(1/2), sqrt(2)).
struct Binade {
  Pack exponent, power;

  explicit Binade(Pack x) {
    constexpr std::uint64_t one = 0x3ff0000000000000, root_half = 0x3fe6a09e667f3bcd;
    constexpr std::uint64_t two_to_52 = 0x4330000000000000;
    const Bits biased = ((Bits)x + (one - root_half)) >> 52;
    exponent = (Pack)(biased | two_to_52) - (4503599627370496.0 + 1023);
    power = (Pack)(biased << 52);
  }

  // log x, from s = (f - 1) / (f + 1): log f = 2 atanh(s).
  Pack log(Pack s) const {
    const Pack z = s * s, z2 = z * z, z4 = z2 * z2;
    const Pack low = (2.0 + z * (2.0 / 3)) + z2 * (2.0 / 5 + z * (2.0 / 7));
    const Pack high = (2.0 / 9 + z * (2.0 / 11)) + z2 * (2.0 / 13 + z * (2.0 / 15));
    return exponent * ln2 + s * (low + z4 * (high + z4 * (2.0 / 17)));
  }
};

// For x > 0.
inline Pack log(Pack x) {
  const Binade binade(x);
  return binade.log((x - binade.power) / (x + binade.power));
}

// std::sqrt may set errno, which keeps a loop of it from becoming one instruction.
inline Pack sqrt(Pack x) {
  Eigen::Array<double, lanes, 1> values;
  store(values.data(), x);
  values = values.sqrt();
  return load(values.data());
}

inline Pack inverse_sqrt(Pack x) { return 1.0 / sqrt(x); }

// log(1 + x) for x > -1.
inline Pack log1p(Pack x) {
  const Binade binade(1.0 + x);
  // Formed from x rather than 1 + x, so that a small x keeps its digits.
  return binade.log((x + (1.0 - binade.power)) / (x + (1.0 + binade.power)));
}

// Of positive values.
inline double sum_of_logs(const Vector& values) {
  Pack total{}, last = broadcast(1);
  const Index whole = values.size() / lanes * lanes;
  for (Index i = 0; i < whole; i += lanes) total += log(load(&values[i]));
  for (Index i = whole; i < values.size(); ++i) last[i - whole] = values[i];
  return sum(total + log(last));
}

// A sum of logs, at the cost of one log for every eight terms. Each must be within 1e+-37.
class LogSum {
 public:
  void add(Pack x) {
    product_ *= x;
    if (++count_ % 8 == 0) total_ += log(product_), product_ = broadcast(1);
  }

  Pack value() const { return total_ + log(product_); }

 private:
  Pack total_{}, product_ = broadcast(1);
  unsigned count_ = 0;
};

}  // namespace genecurve::simd
