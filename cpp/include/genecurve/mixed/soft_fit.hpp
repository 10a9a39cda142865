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
  // `sds` are the samples' relative biological SDs. A sample whose rate is below `least_share` of
  // the gene's mean rate, and of one count, gets an infinite counting variance.
  SoftFitter(const glm::Samples& samples, const Vector& sds, double least_share)
      : samples_(samples),
        least_share_(least_share),
        shallowest_(samples.offset.minCoeff()),
        variances_(sds.array().square()),
        shares_(samples.size.minCoeff() / samples.size.array()),
        equations_(samples),
        beta_(samples.width()),
        step_(samples.width()),
        residuals_(samples.count()),
        centres_(samples.strata.size()),
        counts_((samples.count() + batch - 1) / batch * batch) {}

  // From the coefficients in `result`. Every lane stops on its own.
  void run(const ByGeneView& counts, Pack dispersion, Index first, SoftFits& result) {
    samples_.read_coefficients(result.coefficients, first, beta_);
    for (Index i = 0; i < samples_.count(); ++i) counts_[i].y = glm::read(counts, i, first);
    for (int pass = 1;; ++pass) {
      take_soft_logs();
      linearise(dispersion);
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
    write(first, result);
  }

 private:
  // A step of half a standard error leaves about a twentieth of that to go.
  static constexpr double near = 0.25, longest_step = 2, least_rate = 1e-8;
  static constexpr int most_passes = 6;

  // Of a stratum, at the shallowest depth.
  struct Centre {
    Pack rate, inverse_rate;
    Pack mean;            // After thinning.
    Pack soft_log, unit;  // What that mean expects, and the link's change for a unit of it.
  };

  void take_soft_logs() {
    for (const glm::Stratum& stratum : samples_.strata) {
      const Pack link = simd::min(stratum.dot(beta_) + shallowest_, simd::broadcast(200));
      const Pack rate = simd::max(simd::exp(link), simd::broadcast(least_rate));
      const Pack mean = simd::min(rate, simd::broadcast(thinned_mean)), kept = mean / rate;
      Centre& own = centres_[stratum.position];
      own.rate = rate, own.inverse_rate = 1.0 / rate, own.mean = mean;
      for (const Index i : stratum.samples) counts_[i].p = kept * shares_[i];
    }
    for (Centre& own : centres_) own.soft_log = ein(own.mean), own.unit = 1.0 / ein_slope(own.mean);
    for (std::size_t i = 0; i < counts_.size(); i += batch) thin(&counts_[i]);
  }

  void linearise(Pack dispersion) {
    equations_.clear();
    for (const glm::Stratum& stratum : samples_.strata) {
      const Centre& centre = centres_[stratum.position];
      // At equal means, a noisier sample has the lower mean log, by half of its extra variance
      // where the soft log bends as a log does.
      const Pack shortfall = dispersion / 2 * (1.0 - centre.mean * (centre.unit - 1.0));
      Pack total{}, right{};
      for (const Index i : stratum.samples) {
        residuals_[i] =
            (counts_[i].harmonic - centre.soft_log) * centre.unit + (variances_[i] - 1) * shortfall;
        const Pack weight = 1.0 / (shares_[i] * centre.inverse_rate + dispersion * variances_[i]);
        total += weight, right += weight * residuals_[i];
      }
      equations_.add(stratum, total, right);
    }
  }

  void write(Index first, SoftFits& result) const {
    const Pack one = simd::broadcast(1);
    samples_.write_coefficients(result.coefficients, first, beta_);
    Pack total{};
    for (const glm::Stratum& stratum : samples_.strata)
      total += centres_[stratum.position].rate * static_cast<double>(stratum.samples.size());
    const Pack least = least_share_ * simd::min(total / static_cast<double>(samples_.count()), one);
    for (const glm::Stratum& stratum : samples_.strata) {
      const Centre& centre = centres_[stratum.position];
      const Pack move = stratum.dot(step_);
      const Pack counting = centre.rate > least ? centre.inverse_rate : simd::broadcast(HUGE_VAL);
      for (const Index i : stratum.samples) {
        glm::write(result.residuals, i, first, residuals_[i] - move);
        glm::write(result.counting, i, first, shares_[i] * counting);
        glm::write(result.sensitivities, i, first,
                   centre.mean < centre.rate ? counts_[i].detected * centre.unit : one);
      }
    }
  }

  const glm::Samples& samples_;
  double least_share_, shallowest_;
  Vector variances_, shares_;  // A share is the shallowest sample's depth over a sample's own.
  glm::NormalEquations equations_;
  Packs beta_, step_, residuals_;
  std::vector<Centre> centres_;
  std::vector<Thinned> counts_;
};

inline SoftFits fit_soft_logs(const glm::Samples& samples, const Vector& sds,
                              const ByGeneView& counts, const ByGeneView& dispersion,
                              const ByGeneView& start, double least_share) {
  const Index n = counts.rows(), n_genes = counts.cols();
  SoftFits result{start, ByGene(n, n_genes), ByGene(n, n_genes), ByGene(n, n_genes)};
  SoftFitter fitter(samples, sds, least_share);
  for (Index first = 0; first < n_genes; first += simd::lanes)
    fitter.run(counts, glm::read(dispersion, 0, first), first, result);
  return result;
}

}  // namespace genecurve::mixed
