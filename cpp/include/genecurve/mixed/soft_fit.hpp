// The log-linear model about which counts' soft logs are centred: an M-estimate (Huber 1967).
#pragma once

#include "genecurve/glm/normal_equations.hpp"
#include "genecurve/mixed/soft_log.hpp"

namespace genecurve::mixed {

struct SoftFits {
  ByGene coefficients;
  // Samples by genes. A residual is in units of a log fold change, and `counting` is its variance
  // from counting. Its sensitivity is how far it falls as the fitted link rises by 1.
  ByGene residuals, counting, sensitivities;
};

class SoftFitter {
 public:
  // `sds` are the samples' relative biological SDs.
  SoftFitter(const glm::Samples& samples, const Vector& sds)
      : samples_(samples),
        variances_(sds.array().square()),
        shares_(samples.size.minCoeff() / samples.size.array()),
        equations_(samples),
        beta_(samples.width()),
        step_(samples.width()) {}

  // From the coefficients in `result`. Every lane stops on its own.
  void run(const ByGeneView& counts, Pack dispersion, Index first, SoftFits& result) {
    samples_.read_coefficients(result.coefficients, first, beta_);
    for (int pass = 1;; ++pass) {
      linearise(counts, dispersion, first, result);
      equations_.factorise();
      const auto is_far = equations_.solve(step_) > near;
      Pack reach = simd::broadcast(longest_step);
      for (const glm::Stratum& stratum : samples_.strata) {
        const Pack move = stratum.dot(step_);
        reach = simd::max(reach, simd::max(move, -move));
      }
      const bool is_last = pass == most_passes || !simd::any(is_far);
      const Pack share = is_last ? longest_step / reach : is_far ? longest_step / reach : Pack{};
      for (Index j = 0; j < samples_.width(); ++j) beta_[j] += share * step_[j];
      if (is_last) break;
    }
    samples_.write_coefficients(result.coefficients, first, beta_);
    for (const glm::Stratum& stratum : samples_.strata) {
      const Pack move = stratum.dot(step_);
      for (const Index i : stratum.samples)
        glm::write(result.residuals, i, first, glm::read(result.residuals, i, first) - move);
    }
  }

 private:
  // A step of half a standard error leaves about a twentieth of that to go.
  static constexpr double near = 0.25, longest_step = 2, least_rate = 1e-8;
  static constexpr int most_passes = 6;

  void linearise(const ByGeneView& counts, Pack dispersion, Index first, SoftFits& result) {
    const double shallowest = samples_.offset.minCoeff();
    equations_.clear();
    for (const glm::Stratum& stratum : samples_.strata) {
      const Pack link = simd::min(stratum.dot(beta_) + shallowest, simd::broadcast(200));
      const Pack rate = simd::max(simd::exp(link), simd::broadcast(least_rate));
      const Pack mean = simd::min(rate, simd::broadcast(thinned_mean)), kept = mean / rate;
      const Pack centre = ein(mean), unit = 1.0 / ein_slope(mean), inverse_rate = 1.0 / rate;
      // At equal means, a noisier sample has the lower mean log, by half of its extra variance
      // where the soft log bends as a log does.
      const Pack shortfall = dispersion / 2 * (1.0 - mean * (unit - 1.0));
      Pack total{}, right{};
      for (const Index i : stratum.samples) {
        const Thinned own = thinned(glm::read(counts, i, first), kept * shares_[i]);
        const Pack residual = (own.harmonic - centre) * unit + (variances_[i] - 1) * shortfall;
        const Pack counting = shares_[i] * inverse_rate;
        const Pack weight = 1.0 / (counting + dispersion * variances_[i]);
        total += weight, right += weight * residual;
        glm::write(result.residuals, i, first, residual);
        glm::write(result.counting, i, first, counting);
        glm::write(result.sensitivities, i, first,
                   kept < 1.0 ? own.detected * unit : simd::broadcast(1));
      }
      equations_.add(stratum, total, right);
    }
  }

  const glm::Samples& samples_;
  Vector variances_, shares_;  // A share is the shallowest sample's depth over a sample's own.
  glm::NormalEquations equations_;
  Packs beta_, step_;
};

inline SoftFits fit_soft_logs(const glm::Samples& samples, const Vector& sds,
                              const ByGeneView& counts, const ByGeneView& dispersion,
                              const ByGeneView& start) {
  const Index n = counts.rows(), n_genes = counts.cols();
  SoftFits result{start, ByGene(n, n_genes), ByGene(n, n_genes), ByGene(n, n_genes)};
  SoftFitter fitter(samples, sds);
  for (Index first = 0; first < n_genes; first += simd::lanes)
    fitter.run(counts, glm::read(dispersion, 0, first), first, result);
  return result;
}

}  // namespace genecurve::mixed
