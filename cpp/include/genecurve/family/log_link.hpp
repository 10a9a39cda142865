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

  static double level(const Response& response, Range rows, const Scale& scale) {
    const auto own = [rows](const Vector& all) { return all.segment(rows.begin, rows.size()); };
    // Half a count at the gene's overall rate keeps an empty stretch finite.
    return std::log((own(response.sum).sum() + 0.5) /
                    (own(response.weight).dot(own(response.size)) + 0.5 * std::exp(-scale.level)));
  }

 protected:
  GammaTerms gamma_;
  double log_factorials_ = 0;
};

}  // namespace genecurve
