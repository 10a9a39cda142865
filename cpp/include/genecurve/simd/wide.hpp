// Three registers worked on as one, which hides the latency of each operation.
#pragma once

#include <type_traits>

#include "genecurve/simd/math.hpp"

namespace genecurve::simd {

struct Wide {
  Pack packs[3];
};

inline Wide widened(double value) { return {broadcast(value), broadcast(value), broadcast(value)}; }

inline Pack pack_of(const Wide& values, int which) { return values.packs[which]; }
inline Pack pack_of(double value, int) { return broadcast(value); }

// Applies a function of packs. Each argument is a Wide or a number.
template <class Function, class... Values>
[[gnu::always_inline]] inline Wide each(Function function, const Values&... values) {
  return {function(pack_of(values, 0)...), function(pack_of(values, 1)...),
          function(pack_of(values, 2)...)};
}

template <class A, class B>
using WideResult = std::enable_if_t<std::is_same_v<A, Wide> || std::is_same_v<B, Wide>, Wide>;

template <class A, class B>
[[gnu::always_inline]] inline WideResult<A, B> operator+(const A& a, const B& b) {
  return each([](Pack x, Pack y) { return x + y; }, a, b);
}
template <class A, class B>
[[gnu::always_inline]] inline WideResult<A, B> operator-(const A& a, const B& b) {
  return each([](Pack x, Pack y) { return x - y; }, a, b);
}
template <class A, class B>
[[gnu::always_inline]] inline WideResult<A, B> operator*(const A& a, const B& b) {
  return each([](Pack x, Pack y) { return x * y; }, a, b);
}
template <class A, class B>
[[gnu::always_inline]] inline WideResult<A, B> operator/(const A& a, const B& b) {
  return each([](Pack x, Pack y) { return x / y; }, a, b);
}
template <class A, class B>
[[gnu::always_inline]] inline WideResult<A, B> max(const A& a, const B& b) {
  return each([](Pack x, Pack y) { return max(x, y); }, a, b);
}
template <class A, class B>
[[gnu::always_inline]] inline WideResult<A, B> min(const A& a, const B& b) {
  return each([](Pack x, Pack y) { return min(x, y); }, a, b);
}

[[gnu::always_inline]] inline void operator+=(Wide& a, const Wide& b) { a = a + b; }
[[gnu::always_inline]] inline void operator-=(Wide& a, const Wide& b) { a = a - b; }

inline Wide exp(const Wide& x) {
  return each([](Pack own) { return exp(own); }, x);
}
inline Wide log(const Wide& x) {
  return each([](Pack own) { return log(own); }, x);
}
inline Wide log1p(const Wide& x) {
  return each([](Pack own) { return log1p(own); }, x);
}

inline bool any_below(const Wide& a, const Wide& b) {
  return any((a.packs[0] < b.packs[0]) | (a.packs[1] < b.packs[1]) | (a.packs[2] < b.packs[2]));
}

// Sets `width` entries of a vector times a matrix, whose rows are `stride` apart.
template <int width>
void multiply_columns(const Wide* vector, Index size, const double* matrix, Index stride,
                      Wide* result) {
  // Every loop but that over k must be unrolled, or the sums live in memory.
  Pack sums[3 * width];
#pragma GCC unroll 12
  for (int at = 0; at < 3 * width; ++at) sums[at] = Pack{};
  for (Index k = 0; k < size; ++k, matrix += stride)
#pragma GCC unroll 12
    for (int at = 0; at < 3 * width; ++at) sums[at] += vector[k].packs[at % 3] * matrix[at / 3];
#pragma GCC unroll 12
  for (int at = 0; at < 3 * width; ++at) result[at / 3].packs[at % 3] = sums[at];
}

// Each lane's vector times one matrix, which is stored row by row.
template <class Stored>
void multiply(const Wide* vector, const Stored& matrix, Wide* result) {
  static_assert(Stored::IsRowMajor);
  const Index size = matrix.rows(), stride = matrix.outerStride();
  const double* column = matrix.data();
  Index left = matrix.cols();
  for (; left > 3; left -= 4, column += 4, result += 4)
    multiply_columns<4>(vector, size, column, stride, result);
  if (left == 3) multiply_columns<3>(vector, size, column, stride, result);
  if (left == 2) multiply_columns<2>(vector, size, column, stride, result);
  if (left == 1) multiply_columns<1>(vector, size, column, stride, result);
}

}  // namespace genecurve::simd
