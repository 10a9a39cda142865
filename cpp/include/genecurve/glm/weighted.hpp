// Least squares in which every gene has weights of its own. Arrays are samples by genes.
#pragma once

#include "genecurve/glm/normal_equations.hpp"

namespace genecurve::glm {

inline ByGene log_rates(const ByGeneView& counts, const Vector& offset, double prior_count) {
  ByGene logs(counts.rows(), counts.cols());
  for (Index i = 0; i < counts.rows(); ++i)
    for (Index first = 0; first < counts.cols(); first += simd::lanes)
      write(logs, i, first, simd::log(read(counts, i, first) + prior_count) - offset[i]);
  return logs;
}

struct WeightedFits {
  ByGene coefficients, squares;
};

inline WeightedFits fit_weighted(const Samples& samples, const ByGeneView& values,
                                 const ByGeneView& weights) {
  WeightedFits fits{ByGene(samples.width(), values.cols()), ByGene(1, values.cols())};
  NormalEquations equations(samples);
  Packs beta(samples.width());
  for (Index first = 0; first < values.cols(); first += simd::lanes) {
    equations.clear();
    for (const Stratum& stratum : samples.strata) {
      Pack total{}, right{};
      for (const Index i : stratum.samples) {
        const Pack weight = read(weights, i, first);
        total += weight, right += weight * read(values, i, first);
      }
      equations.add(stratum, total, right);
    }
    equations.factorise();
    equations.solve(beta);
    Pack squares{};
    for (const Stratum& stratum : samples.strata) {
      const Pack fitted = stratum.dot(beta);
      for (const Index i : stratum.samples) {
        const Pack residual = read(values, i, first) - fitted;
        squares += read(weights, i, first) * residual * residual;
      }
    }
    samples.write_coefficients(fits.coefficients, first, beta);
    write(fits.squares, 0, first, squares);
  }
  return fits;
}

// c' (X'WX)^-1 c for each row c of `contrasts`.
inline ByGene contrast_variances(const Samples& samples, const ByGeneView& weights,
                                 const Matrix& contrasts) {
  ByGene result(contrasts.rows(), weights.cols());
  NormalEquations equations(samples);
  Packs contrast(samples.width());
  for (Index first = 0; first < weights.cols(); first += simd::lanes) {
    equations.clear();
    for (const Stratum& stratum : samples.strata) {
      Pack total{};
      for (const Index i : stratum.samples) total += read(weights, i, first);
      equations.add(stratum, total);
    }
    equations.factorise();
    for (Index row = 0; row < contrasts.rows(); ++row) {
      for (Index j = 0; j < samples.width(); ++j)
        contrast[j] = simd::broadcast(contrasts(row, samples.columns[j]));
      write(result, row, first, equations.inverse_form(contrast));
    }
  }
  return result;
}

}  // namespace genecurve::glm
