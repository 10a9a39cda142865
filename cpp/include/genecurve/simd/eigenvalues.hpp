// Eigenvalues of many small symmetric matrices by Jacobi's rotations, a matrix in each lane.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "genecurve/simd/math.hpp"

namespace genecurve::simd {

// Each column of `matrices` holds one, n by n. Each column of the result is in no particular order.
inline Matrix eigenvalues(const Eigen::Ref<const Matrix>& matrices, Index n) {
  Matrix result(n, matrices.cols()), work(lanes, n * n);
  const auto get = [&](Index i, Index j) {
    return load(&work(0, std::min(i, j) * n + std::max(i, j)));
  };
  const auto set = [&](Index i, Index j, Pack x) {
    store(&work(0, std::min(i, j) * n + std::max(i, j)), x);
  };
  for (Index first = 0; first < matrices.cols(); first += lanes) {
    const Index count = std::min(lanes, matrices.cols() - first);
    for (Index lane = 0; lane < lanes; ++lane) work.row(lane) = matrices.col(first + lane % count);
    Pack scale{};
    for (Index i = 0; i < n; ++i) scale = max(scale, get(i, i) * get(i, i));
    for (int sweep = 0, turned = 1; turned && sweep < 30; ++sweep) {
      turned = 0;
      for (Index p = 0; p < n; ++p)
        for (Index q = p + 1; q < n; ++q) {
          // A lane that is done stays as it is, so that a result never depends on its neighbours.
          const auto large = get(p, q) * get(p, q) > 1e-22 * scale;
          if (!any(large)) continue;
          turned = 1;
          const Pack off = get(p, q), half = 0.5 * (get(q, q) - get(p, p));
          const Pack radius = sqrt(half * half + off * off);
          const Pack tangent = large ? off / (half + (half < 0 ? -radius : radius)) : Pack{};
          const Pack cosine = 1.0 / sqrt(1.0 + tangent * tangent), sine = tangent * cosine;
          set(p, p, get(p, p) - tangent * off), set(q, q, get(q, q) + tangent * off);
          set(p, q, large ? Pack{} : off);
          for (Index k = 0; k < n; ++k) {
            if (k == p || k == q) continue;
            const Pack a = get(k, p), b = get(k, q);
            set(k, p, cosine * a - sine * b), set(k, q, sine * a + cosine * b);
          }
        }
    }
    for (Index i = 0; i < n; ++i)
      result.row(i).segment(first, count) = work.col(i * n + i).head(count);
  }
  return result;
}

}  // namespace genecurve::simd
