// What the judge needs to know of the observations, which is the same for every gene.
#pragma once

#include <numeric>

#include "genecurve/changepoint/timeline.hpp"
#include "genecurve/shape/regression.hpp"

namespace genecurve::judge {

// AR(1) noise within each subject, on top of independent noise.
struct Drift {
  double rho = 0;    // Between neighbouring times. At 1, each subject has a random level.
  double share = 0;  // Of the variance.
};

struct Observations {
  // `subjects` has a code for each, or is empty. A segment needs `min_size` observations.
  Observations(shape::Samples given, const Indices& subjects, Index min_size)
      : samples(std::move(given)),
        line(samples.time, min_size),
        unit_time(samples.unit_time()),
        ranks(size()),
        order(size()),
        gaps(size()) {
    for (int rank = 0; rank < line.end; ++rank)
      ranks.segment(line.first[rank], line.size(rank, rank + 1)).setConstant(rank);
    std::iota(order.begin(), order.end(), 0);
    const auto precedes = [&](int a, int b) {
      return subjects.size() && subjects[a] < subjects[b];
    };
    if (subjects.size()) std::stable_sort(order.begin(), order.end(), precedes);
    for (Index i = 0; i < size(); ++i) {
      const bool is_first = i == 0 || precedes(order[i - 1], order[i]);
      gaps[i] = is_first ? -1 : static_cast<int>(ranks[order[i]] - ranks[order[i - 1]]);
    }
    roots = samples.weight(order).cwiseSqrt();
  }

  Index size() const { return samples.size(); }
  Index df() const { return size() - 1 - samples.covariates.cols(); }

  // The ranks of the times that may be the first after a step.
  int first_place() const { return line.earliest[0]; }
  int n_places() const { return std::max(line.latest[line.end] + 1 - first_place(), 0); }

  // These are in time order.
  shape::Samples samples;
  changepoint::Timeline line;
  Vector unit_time, ranks;
  // These go by subject and then by time: each one's position in time order, the number of times
  // since its predecessor (-1 for a subject's first), and the root of its weight.
  std::vector<int> order, gaps;
  Vector roots;
};

}  // namespace genecurve::judge
