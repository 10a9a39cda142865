// The products of a mixed model's columns and values, in coordinates where its errors are
// independent.
#pragma once

#include "genecurve/gam/serial.hpp"
#include "genecurve/mixed/design.hpp"
#include "genecurve/mixed/soft_log.hpp"

namespace genecurve::mixed {

// A sample's error has the variance counting + dispersion * sd^2. If that is infinite, the sample
// is missing. `noise` has two rows: each gene's dispersion, and its rho.
struct Response {
  const ByGeneView &values, &counting, &noise;
  Serial serial;  // Its rho is not used.
};

class Products {
 public:
  explicit Products(const Design& design)
      : design_(design),
        sums_(design.n_products()),
        states_(design.width() + 1),
        errors_(design.width() + 1) {}

  // Kalman's filter turns every column into independent errors of prediction.
  void run(const Response& response, Index first) {
    std::fill(sums_.begin(), sums_.end(), Pack{});
    n_observed_ = Pack{}, variances_ = {}, last_gap_ = -1;
    const Pack dispersion = glm::read(response.noise, 0, first);
    const Pack rho = glm::read(response.noise, 1, first), one = simd::broadcast(1);
    const double* entry = design_.entries.data();
    const Index n = design_.order.size();
    Pack doubt = one;  // The variance of the process, which has unit variance, given the past.
    Moments moments;
    for (Index i = 0; i < n; ++i) {
      const Design::Pattern& pattern = design_.patterns[design_.pattern_of_row[i]];
      const std::size_t n_entries = pattern.columns.size() - 1;
      const bool is_repeated = design_.is_repeated[i];
      for (std::size_t a = 0; a < n_entries && !is_repeated; ++a)
        errors_[a] = simd::broadcast(entry[a]);
      entry += n_entries;
      errors_[n_entries] = glm::read(response.values, design_.order[i], first);
      const Pack counting = glm::read(response.counting, design_.order[i], first);
      const Pack other = dispersion * (design_.sds[i] * design_.sds[i]);
      const auto is_seen = counting < HUGE_VAL;
      Pack variance = is_seen ? counting + other : one;

      const bool follows = std::isfinite(design_.gaps[i]);
      if (follows || (i + 1 < n && std::isfinite(design_.gaps[i + 1]))) {
        const Pack carry = follows ? carry_over(rho, design_.gaps[i], response.serial) : Pack{};
        const Pack lasting =
            response.serial.counting_share * counting + response.serial.other_share * other + 1e-30;
        const Pack loading = is_seen ? lasting * simd::inverse_sqrt(lasting) : Pack{};
        doubt = 1.0 - carry * carry * (1.0 - doubt);
        variance -= loading * loading * (1.0 - doubt);
        const Pack gain = doubt * loading / variance;
        doubt -= gain * loading * doubt;
        predict(pattern.columns, carry, loading, gain);
        if (i + 1 == n || !std::isfinite(design_.gaps[i + 1]))
          for (const Index j : pattern.columns) states_[j] = Pack{};
      }
      n_observed_ += is_seen ? one : Pack{};
      variances_.add(variance);
      moments.add(is_seen ? 1.0 / variance : Pack{}, errors_[n_entries]);
      if (!is_repeated) add(pattern, std::exchange(moments, {}));
    }
  }

  Pack operator[](Index slot) const { return sums_[slot]; }
  Pack n_observed() const { return n_observed_; }
  Pack log_determinant() const { return variances_.value(); }  // Of the errors' covariance.

 private:
  // Of the values of samples that have the same row, whose products are then formed only once.
  struct Moments {
    void add(Pack own_weight, Pack value) {
      weight += own_weight, sum += own_weight * value, squares += own_weight * value * value;
    }

    Pack weight{}, sum{}, squares{};
  };

  Pack carry_over(Pack rho, double gap, const Serial& serial) {
    if (gap != last_gap_) {
      const Pack size = simd::max(simd::max(rho, -rho), simd::broadcast(1e-30));
      const Pack log_carry = std::pow(last_gap_ = gap, serial.gap_power) * simd::log(size);
      const Pack carry = simd::exp(simd::max(log_carry, simd::broadcast(-100)));
      carry_ = rho < 0.0 ? -carry : carry;
    }
    return carry_;
  }

  void predict(const std::vector<Index>& columns, Pack carry, Pack loading, Pack gain) {
    for (std::size_t a = 0; a < columns.size(); ++a) {
      const Pack expected = carry * states_[columns[a]];
      errors_[a] -= loading * expected;
      states_[columns[a]] = expected + gain * errors_[a];
    }
  }

  void add(const Design::Pattern& pattern, const Moments& moments) {
    const int* slot = pattern.slots.data();
    const std::size_t n_entries = pattern.columns.size() - 1;
    for (std::size_t a = 0; a < n_entries; ++a) {
      const Pack weighted = moments.weight * errors_[a];
      for (std::size_t b = 0; b <= a; ++b) sums_[*slot++] += weighted * errors_[b];
    }
    for (std::size_t b = 0; b < n_entries; ++b) sums_[*slot++] += moments.sum * errors_[b];
    sums_[*slot] += moments.squares;
  }

  const Design& design_;
  Packs sums_, states_, errors_;
  Pack n_observed_{}, carry_{};
  double last_gap_ = -1;
  simd::LogSum variances_;
};

}  // namespace genecurve::mixed
