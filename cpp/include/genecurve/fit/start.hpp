// Where a fit starts: a level for each stratum on each slice, and a first kappa.
//
// With many strata a segment holds few counts, and its own level would be mostly noise. So counts
// get a rate for each piece of a curve, times a factor for each stratum, by proportional fitting.
#pragma once

#include "genecurve/family/family.hpp"
#include "genecurve/fit/design.hpp"
#include "genecurve/simd/math.hpp"

namespace genecurve {

// A constant fit to each lane of a slice.
struct Guess {
  simd::Pack level, mean, weight;
};

class Start {
  using Pack = simd::Pack;

 public:
  explicit Start(const Design& design)
      : guesses(design.layout.slices.size()),
        slices_(design.layout.slices),
        rates_(design.n_pieces),
        factors_(design.levels.size()) {
    for (const Strand& strand : design.layout.whole)
      for (Index at = strand.slices.begin; at < strand.slices.end; ++at)
        pieces_.push_back(design.curves[strand.curve].first_piece + slices_[at].piece);
  }

  // Returns kappa by moments, drawn toward the prior's. From too high a kappa, steps are short.
  template <class Family>
  double guess(const Response& response, const Scale& scale, KappaPrior prior) {
    signal_ = noise_ = Pack{};
    Family::counts ? guess_counts(response, std::exp(scale.level)) : guess_values(response);
    const double signal = simd::sum(signal_);
    double noise = simd::sum(noise_) + response.within.sum();
    if (Family::counts && prior.precision > 0) noise = signal * shrunk(noise / signal, prior);
    return std::clamp(std::log(signal / std::max(noise, 1e-300)), scale.first_kappa_low,
                      scale.first_kappa_high);
  }

  std::vector<Guess> guesses;  // For each slice.

 private:
  // All that a constant fit to a slice's counts needs.
  struct Totals {
    Pack weights, counts, sizes, count_squares, products, size_squares;
  };

  static Totals totals_of(const Response& response, Range rows) {
    Totals sums{};
    for (Index i = rows.begin; i < rows.end; i += simd::lanes) {
      const Pack m = simd::load(&response.weight[i]), s = simd::load(&response.sum[i]);
      const Pack size = simd::load(&response.size[i]);
      sums.weights += m, sums.counts += s, sums.sizes += m * size;
      sums.count_squares += s * s / (m + 1e-300), sums.products += s * size;
      sums.size_squares += m * size * size;
    }
    return sums;
  }

  void guess_values(const Response& response) {
    for (std::size_t at = 0; at < slices_.size(); ++at) {
      const Slice& slice = slices_[at];
      const auto weight = [&](Index i) { return simd::load(&response.weight[i]); };
      const auto residual = [&](Index i, Pack level) {
        return simd::load(&response.sum[i]) - weight(i) * (simd::load(&response.offset[i]) + level);
      };
      Pack weights{}, sums{};
      for (Index i = slice.rows.begin; i < slice.rows.end; i += simd::lanes)
        weights += weight(i), sums += residual(i, Pack{});
      const Pack level = slice.pooled(sums) / (slice.pooled(weights) + 1e-300);
      for (Index i = slice.rows.begin; i < slice.rows.end; i += simd::lanes)
        noise_ += residual(i, level) * residual(i, level) / (weight(i) + 1e-300);
      signal_ += weights;
      guesses[at] = {level, level, weights};
    }
  }

  void guess_counts(const Response& response, double overall) {
    totals_.resize(slices_.size());
    // Sizes are averaged over a piece and not a slice, so that nodes start where their cells would.
    // The search for a gene that is off in part can magnify any difference a thousandfold.
    sizes_.setZero(rates_.size()), weights_.setConstant(rates_.size(), 1e-300);
    for (std::size_t at = 0; at < slices_.size(); ++at) {
      totals_[at] = totals_of(response, slices_[at].rows);
      sizes_[pieces_[at]] += simd::sum(totals_[at].sizes);
      weights_[pieces_[at]] += simd::sum(totals_[at].weights);
    }
    sizes_ /= weights_;
    factors_.setOnes();
    fit_rates(overall);
    if (factors_.size() > 1) fit_factors(), fit_rates(overall), fit_factors();
    for (std::size_t at = 0; at < slices_.size(); ++at) {
      const Slice& slice = slices_[at];
      const Totals& sums = totals_[at];
      const Pack rate = rates_[pieces_[at]] * slice.gather(factors_.data());
      const Pack signal = rate * rate * sums.size_squares;
      signal_ += signal;
      noise_ += sums.count_squares - 2.0 * rate * sums.products + signal - sums.counts;
      guesses[at] = {simd::log(rate), rate * sizes_[pieces_[at]], sums.weights};
    }
  }

  // Half a count at the overall rate keeps an empty piece or stratum finite.
  void fit_rates(double overall) {
    rates_.setConstant(0.5), expected_.setConstant(rates_.size(), 0.5 / overall);
    for (std::size_t at = 0; at < slices_.size(); ++at) {
      rates_[pieces_[at]] += simd::sum(totals_[at].counts);
      expected_[pieces_[at]] += simd::sum(totals_[at].sizes * slices_[at].gather(factors_.data()));
    }
    rates_ /= expected_;
  }

  void fit_factors() {
    factors_.setConstant(0.5), expected_.setConstant(factors_.size(), 0.5);
    for (std::size_t at = 0; at < slices_.size(); ++at)
      for (Index lane = 0; lane < simd::lanes; ++lane) {
        const int stratum = slices_[at].strata[lane];
        factors_[stratum] += totals_[at].counts[lane];
        expected_[stratum] += totals_[at].sizes[lane] * rates_[pieces_[at]];
      }
    factors_ /= expected_;
  }

  double shrunk(double dispersion, KappaPrior prior) const {
    const double expected = std::exp(-prior.mean);
    Pack sums{};
    for (const Guess& guess : guesses) {
      const Pack share = expected * guess.mean / (1.0 + expected * guess.mean);
      sums += guess.weight * share * share;
    }
    const double information = simd::sum(sums);
    return expected + (dispersion - expected) * information / (information + 2 * prior.precision);
  }

  const std::vector<Slice>& slices_;
  std::vector<Index> pieces_;  // Of each slice, among those of all curves.
  std::vector<Totals> totals_;
  Eigen::ArrayXd rates_, factors_, expected_, sizes_, weights_;
  Pack signal_{}, noise_{};  // Their ratio estimates exp(kappa).
};

}  // namespace genecurve
