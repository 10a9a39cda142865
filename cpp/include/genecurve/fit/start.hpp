// Where a fit starts: a level for each segment, and a first kappa.
//
// With many strata a segment holds few counts, and its own level would be mostly noise. So counts
// get a rate for each piece of a curve, times a factor for each stratum, by proportional fitting.
#pragma once

#include "genecurve/family/log_link.hpp"
#include "genecurve/fit/design.hpp"

namespace genecurve {

class Start {
 public:
  explicit Start(const Design& design) {
    Index n_pieces = 0;
    std::vector<Index> first_piece;
    for (const Curve& curve : design.curves)
      first_piece.push_back(n_pieces), n_pieces += curve.padded.size();
    for (const Group& group : design.groups)
      for (const auto& [rows, piece] : group.segments)
        places_.push_back({rows, first_piece[group.curve] + piece, group.stratum});
    rates_.resize(n_pieces), factors_.resize(design.levels.size());
    guesses.resize(places_.size()), totals_.resize(places_.size());
  }

  template <class Family>
  void guess(const Response& response, const Scale& scale) {
    if constexpr (Family::counts) {
      guess_counts(response, std::exp(scale.level));
    } else {
      for (std::size_t i = 0; i < places_.size(); ++i)
        guesses[i] = Family::guess(response, places_[i].rows, scale);
    }
  }

  Range rows(std::size_t segment) const { return places_[segment].rows; }

  std::vector<Guess> guesses;  // For each segment, in the order of the rows.

 private:
  struct Place {
    Range rows;
    Index piece;
    int stratum;
  };

  void guess_counts(const Response& response, double overall) {
    for (std::size_t i = 0; i < places_.size(); ++i)
      totals_[i] = LogLink::Totals::of(response, places_[i].rows);
    factors_.setOnes();
    fit_rates(overall);
    if (factors_.size() > 1) fit_factors(), fit_rates(overall), fit_factors();
    const Eigen::ArrayXd log_rates = rates_.log(), log_factors = factors_.log();
    for (std::size_t i = 0; i < places_.size(); ++i) {
      const auto& [rows, piece, stratum] = places_[i];
      guesses[i] =
          totals_[i].at(rates_[piece] * factors_[stratum], log_rates[piece] + log_factors[stratum]);
    }
  }

  // Half a count at the overall rate keeps an empty piece or stratum finite.
  void fit_rates(double overall) {
    rates_.setConstant(0.5), expected_.setConstant(rates_.size(), 0.5 / overall);
    for (std::size_t i = 0; i < places_.size(); ++i) {
      rates_[places_[i].piece] += totals_[i].counts;
      expected_[places_[i].piece] += totals_[i].sizes * factors_[places_[i].stratum];
    }
    rates_ /= expected_;
  }

  void fit_factors() {
    factors_.setConstant(0.5), expected_.setConstant(factors_.size(), 0.5);
    for (std::size_t i = 0; i < places_.size(); ++i) {
      factors_[places_[i].stratum] += totals_[i].counts;
      expected_[places_[i].stratum] += totals_[i].sizes * rates_[places_[i].piece];
    }
    factors_ /= expected_;
  }

  std::vector<Place> places_;
  std::vector<LogLink::Totals> totals_;
  Eigen::ArrayXd rates_, factors_, expected_;
};

}  // namespace genecurve
