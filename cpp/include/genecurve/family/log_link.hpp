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

  static Guess guess(const Response& response, Range rows, const Scale& scale) {
    simd::Pack weights{}, counts{}, sizes{}, count_squares{}, products{}, size_squares{};
    for (Index i = rows.begin; i < rows.end; i += simd::lanes) {
      const simd::Pack m = simd::load(&response.weight[i]), s = simd::load(&response.sum[i]);
      const simd::Pack size = simd::load(&response.size[i]);
      weights += m, counts += s, sizes += m * size;
      count_squares += s * s / (m + 1e-300), products += s * size, size_squares += m * size * size;
    }
    using simd::sum;
    // Half a count at the gene's overall rate keeps an empty stretch finite.
    const double rate = (sum(counts) + 0.5) / (sum(sizes) + 0.5 * std::exp(-scale.level));
    const double signal = rate * rate * sum(size_squares);
    const double noise = sum(count_squares) - 2 * rate * sum(products) + signal - sum(counts);
    return {std::log(rate), rate * sum(sizes) / (sum(weights) + 1e-300), sum(weights), signal,
            noise};
  }

 protected:
  GammaTerms gamma_;
  double log_factorials_ = 0;
};

}  // namespace genecurve
