// What the searches for steps and bends ask about drift and about their rivals. Threads may share
// one judge. A gene's drift is a position among the judge's drifts.
#pragma once

#include <memory>
#include <mutex>

#include "genecurve/judge/drift_evidence.hpp"
#include "genecurve/judge/drift_tests.hpp"

namespace genecurve::judge {

using Wanted =
    Eigen::Ref<const Eigen::Matrix<bool, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;

class Judge {
 public:
  // See `Observations` and `Knots`. With `lines`, segments are lines rather than levels.
  Judge(shape::Samples samples, const Indices& subjects, Indices knots, std::vector<Drift> drifts,
        Index min_size, bool lines, bool is_cohort)
      : observations_(std::move(samples), subjects, min_size),
        knot_positions_(std::move(knots)),
        drifts_(std::move(drifts)),
        lines_(lines),
        is_cohort_(is_cohort),
        rivals_(drifts_.size()) {}

  double trend_variance(Drift drift) const {
    return Whitener(observations_, drift).trend_variance();
  }

  RowMajor drift_evidence(const Searched& searched, Index highest_degree) const {
    highest_degree = std::min(highest_degree, RandomPolynomial::highest_degree);
    return DriftEvidence(observations_, drifts_, searched, highest_degree).logs();
  }

  // These three are genes by drifts, and are -inf where they are not wanted.

  RowMajor staircase_evidence(const Rows& working, const Candidate& staircase,
                              const Wanted& wanted) const {
    return by_drift(wanted, [&](Drift drift, const Genes& genes) {
      return judge::staircase_evidence(Whitener(observations_, drift), working, staircase, genes);
    });
  }

  RowMajor step_log_pvalues(const FoundSteps& searched, const Wanted& wanted) const {
    return by_drift(wanted, [&](Drift drift, const Genes& genes) {
      return DriftTests(observations_, drift, is_cohort_).steps(searched, genes, lines_);
    });
  }

  RowMajor bend_log_pvalues(const Rows& working, const Rows& places, const Wanted& wanted) const {
    return by_drift(wanted, [&](Drift drift, const Genes& genes) {
      return DriftTests(observations_, drift, is_cohort_).bends(working, places, genes);
    });
  }

  // On the genes in `rows`. Those whose verdict is among those `drawn` get a smooth curve.
  Ruling rule(const Searched& searched, const Circumstances& given, const Indices& drift,
              const Genes& rows, const std::vector<int>& drawn) const {
    Ruling ruling(rows.size(), knot_positions_.size());
    for (Index position = 0; position < static_cast<Index>(drifts_.size()); ++position) {
      Genes own, places;
      for (std::size_t place = 0; place < rows.size(); ++place) {
        if (drift[rows[place]] == position) {
          own.push_back(rows[place]);
          places.push_back(place);
        }
        // So few genes' notes stay in the cache.
        if (own.size() == 240 || (place + 1 == rows.size() && !own.empty())) {
          Hearing(rivals(position), searched, lines_, own, places, ruling).rule(given, drawn);
          own.clear();
          places.clear();
        }
      }
    }
    return ruling;
  }

 private:
  template <class Work>
  RowMajor by_drift(const Wanted& wanted, Work work) const {
    RowMajor result = RowMajor::Constant(wanted.rows(), wanted.cols(), -HUGE_VAL);
    for (Index position = 0; position < wanted.cols(); ++position) {
      Genes genes;
      for (Index gene = 0; gene < wanted.rows(); ++gene)
        if (wanted(gene, position)) genes.push_back(gene);
      if (!genes.empty()) result(genes, position) = work(drifts_.at(position), genes);
    }
    return result;
  }

  // They are made when first needed.
  const Rivals& rivals(Index position) const {
    const std::lock_guard<std::mutex> lock(making_);
    if (!knots_) knots_.emplace(observations_, knot_positions_);
    if (!rivals_[position])
      rivals_[position] = std::make_unique<Rivals>(observations_, *knots_, drifts_[position]);
    return *rivals_[position];
  }

  Observations observations_;
  Indices knot_positions_;
  std::vector<Drift> drifts_;
  bool lines_, is_cohort_;
  mutable std::mutex making_;
  mutable std::optional<Knots> knots_;
  mutable std::vector<std::unique_ptr<Rivals>> rivals_;
};

}  // namespace genecurve::judge
