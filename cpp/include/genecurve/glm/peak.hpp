// A mixture of a sharp peak and a smooth background, fitted by EM for many places of the peak.
#pragma once

#include "genecurve/simd/product.hpp"

namespace genecurve::glm {

struct PeakMixtures {
  Matrix densities;       // Places by groups of genes.
  Vector sharp, blurred;  // The shares of the peak's two components.
};

// `sharp` and `blurred` are densities, places by groups of genes, and `background` is components by
// groups. `weights` are the groups' shares of the genes. The prior adds its share to the sharp one.
inline PeakMixtures mix_peaks(Matrix sharp, Matrix blurred, const Matrix& background,
                              const Vector& weights, double prior_share, int n_steps) {
  using simd::load, simd::Pack, simd::store;
  const Index n_places = sharp.rows(), height = simd::padded(n_places), n_groups = weights.size();
  sharp.conservativeResizeLike(Matrix::Zero(height, n_groups));
  blurred.conservativeResizeLike(Matrix::Zero(height, n_groups));
  Vector in_sharp = Vector::Constant(height, 0.25), in_blurred = in_sharp;
  const Vector start = background * weights;
  Matrix outside = (start * (0.5 / start.sum())).transpose().replicate(height, 1);
  Matrix densities(height, n_groups), ratios(height, n_groups), gains(height, background.rows());
  const double of_data = 1 / (1 + prior_share);
  for (int step = 0;; ++step) {
    densities.noalias() = in_sharp.asDiagonal() * sharp + in_blurred.asDiagonal() * blurred;
    simd::add_product(densities, outside, background);
    if (step == n_steps) break;
    for (Index place = 0; place < height; place += simd::lanes) {
      Pack of_sharp{}, of_blurred{};
      for (Index group = 0; group < n_groups; ++group) {
        const Pack ratio = of_data * weights[group] / load(&densities(place, group));
        store(&ratios(place, group), ratio);
        of_sharp += ratio * load(&sharp(place, group));
        of_blurred += ratio * load(&blurred(place, group));
      }
      store(&in_sharp[place], load(&in_sharp[place]) * of_sharp + prior_share * of_data);
      store(&in_blurred[place], load(&in_blurred[place]) * of_blurred);
    }
    gains.setZero();
    simd::add_product(gains, ratios, background.transpose());
    outside.array() *= gains.array();
  }
  return {densities.topRows(n_places), in_sharp.head(n_places), in_blurred.head(n_places)};
}

}  // namespace genecurve::glm
