// What the count families share.
#pragma once

#include <cmath>

#include "genecurve/family/gamma_terms.hpp"

namespace genecurve {

class LogLink {
 public:
  static constexpr bool counts = true;

  Scale load(const Response& response) {
    gamma_.load(response);
    log_factorials_ = gamma_.log_factorials();
    const double rate = response.sum.sum() / response.weight.dot(response.size);
    // Past a theta of a million the negative binomial is the Poisson for any real count.
    return {std::log(rate), 1, std::log(1e-4), std::log(0.05), std::log(50.0), std::log(1e6)};
  }

  // Of some rows: all that a constant fit to them needs.
  struct Totals {
    double weights, counts, sizes, count_squares, products, size_squares;

    static Totals of(const Response& response, Range rows) {
      simd::Pack weights{}, counts{}, sizes{}, count_squares{}, products{}, size_squares{};
      for (Index i = rows.begin; i < rows.end; i += simd::lanes) {
        const simd::Pack m = simd::load(&response.weight[i]), s = simd::load(&response.sum[i]);
        const simd::Pack size = simd::load(&response.size[i]);
        weights += m, counts += s, sizes += m * size;
        count_squares += s * s / (m + 1e-300), products += s * size,
            size_squares += m * size * size;
      }
      using simd::sum;
      return {sum(weights),       sum(counts),   sum(sizes),
              sum(count_squares), sum(products), sum(size_squares)};
    }

    Guess at(double rate, double log_rate) const {
      const double signal = rate * rate * size_squares;
      const double noise = count_squares - 2 * rate * products + signal - counts;
      return {log_rate, rate * sizes / (weights + 1e-300), weights, signal, noise};
    }
  };

  static Guess guess(const Response& response, Range rows, const Scale& scale) {
    const Totals totals = Totals::of(response, rows);
    // Half a count at the gene's overall rate keeps an empty stretch finite.
    const double rate = (totals.counts + 0.5) / (totals.sizes + 0.5 * std::exp(-scale.level));
    return totals.at(rate, std::log(rate));
  }

 protected:
  GammaTerms gamma_;
  double log_factorials_ = 0;
};

}  // namespace genecurve
