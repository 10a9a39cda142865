// Branch-free exp and log1p, good to about 1e-14 relative on the ranges that likelihoods need.
#pragma once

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

// log(1 + x) for x >= 0.
inline Pack log1p(Pack x) {
  // Write 1 + x = 2^e * f with f in [sqrt(1/2), sqrt(2)); then log f = 2 atanh((f - 1) / (f + 1)).
  constexpr std::uint64_t one = 0x3ff0000000000000, root_half = 0x3fe6a09e667f3bcd;
  constexpr std::uint64_t two_to_52 = 0x4330000000000000;
  const Bits biased = ((Bits)(1.0 + x) + (one - root_half)) >> 52;
  const Pack exponent = (Pack)(biased | two_to_52) - (4503599627370496.0 + 1023);
  const Pack power = (Pack)(biased << 52);
  // Formed from x rather than 1 + x, so that a small x keeps its digits.
  const Pack s = (x + (1.0 - power)) / (x + (1.0 + power));
  const Pack z = s * s, z2 = z * z, z4 = z2 * z2;
  const Pack low = (2.0 + z * (2.0 / 3)) + z2 * (2.0 / 5 + z * (2.0 / 7));
  const Pack high = (2.0 / 9 + z * (2.0 / 11)) + z2 * (2.0 / 13 + z * (2.0 / 15));
  return exponent * ln2 + s * (low + z4 * (high + z4 * (2.0 / 17)));
}

}  // namespace genecurve::simd
