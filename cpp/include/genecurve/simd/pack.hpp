// A register's worth of doubles, as wide as the instruction set this file is compiled for.
#pragma once

#include <cstdint>
#include <cstring>

#include "genecurve/types.hpp"

#ifndef GENECURVE_LANES
#if defined(__AVX512F__)
#define GENECURVE_LANES 8
#elif defined(__AVX2__)
#define GENECURVE_LANES 4
#else
#define GENECURVE_LANES 2
#endif
#endif

namespace genecurve::simd {

inline constexpr Index lanes = GENECURVE_LANES;

using Pack = double __attribute__((vector_size(8 * GENECURVE_LANES)));
using Bits = std::uint64_t __attribute__((vector_size(8 * GENECURVE_LANES)));

// The next multiple of the register width. Arrays are padded so that loops need no remainder.
constexpr Index padded(Index size) { return (size + lanes - 1) / lanes * lanes; }

inline Pack broadcast(double value) { return value - Pack{}; }

// 0, 1, 2 and so on.
inline Pack positions() {
  Pack pack{};
  for (Index lane = 0; lane < lanes; ++lane) pack[lane] = static_cast<double>(lane);
  return pack;
}

inline Pack load(const double* source) {
  Pack pack;
  std::memcpy(&pack, source, sizeof pack);
  return pack;
}

inline void store(double* target, Pack pack) {
  // Unlike memcpy, a store of doubles cannot alias the pointers that the loop around it reads.
  typedef double Unaligned __attribute__((vector_size(8 * GENECURVE_LANES), aligned(8)));
  *reinterpret_cast<Unaligned*>(target) = pack;
}

inline double sum(Pack pack) {
  double total = pack[0] + pack[lanes / 2];
  for (Index lane = 1; lane < lanes / 2; ++lane) total += pack[lane] + pack[lane + lanes / 2];
  return total;
}

// Whether a comparison of packs holds in any lane.
template <class Mask>
bool any(Mask mask) {
#if defined(__AVX__) && GENECURVE_LANES == 4
  return __builtin_ia32_movmskpd256((Pack)mask) != 0;
#else
  auto found = mask[0];
  for (Index lane = 1; lane < lanes; ++lane) found |= mask[lane];
  return found != 0;
#endif
}

inline Pack max(Pack a, Pack b) { return a > b ? a : b; }
inline Pack min(Pack a, Pack b) { return a < b ? a : b; }

}  // namespace genecurve::simd
