// Searches a block of genes on one thread, and describes the segments found.
#pragma once

#include <array>

#include "genecurve/changepoint/costs/by_name.hpp"
#include "genecurve/changepoint/search.hpp"
#include "genecurve/shape/series.hpp"

namespace genecurve::changepoint {

// What decides the number of changes.
enum class Rule { penalty, bic, count, proposed };

struct Request {
  CostName cost;
  Rule rule;
  double value;  // The penalty or the count.
  bool binseg;
  bool together;  // All the genes share their changes.
  bool profiles = false;
};

// Tables, row after row.
struct Found {
  std::vector<double> genes;     // Cost, penalty.
  std::vector<double> segments;  // Gene, end, first and last levels, and the end's interval.
  std::vector<double> profiles;  // If requested, each change's `Search::profile`.
};

// Half the variance of first differences, which a few steps hardly move.
inline double difference_variance(const Series& series) {
  const Index n = series.rows() - 1;
  double sum = 0;
  for (Index gene = 0; n > 0 && gene < series.cols(); ++gene) {
    const auto y = series.col(gene).array();
    sum += (y.tail(n) - y.head(n) - (y[n] - y[0]) / n).square().mean() / 2;
  }
  return sum;
}

// Calls visit(first gene, series, cost, search) with each gene or module loaded. `thetas` has an
// entry per gene.
template <class Visit>
void for_each_loaded(const Timeline& line, const Vector& offset, const Request& request,
                     const shape::Block& block, const Vector& thetas, Visit visit) {
  const Index width = request.together ? block.values.cols() : 1;
  const auto cost = make_cost(request.cost, line, width, offset);
  Search search(*cost);
  block.for_each(width, [&](Index gene, const Series& series) {
    cost->load(series), cost->set_thetas(thetas.data() + gene);
    visit(gene, series, *cost, search);
  });
}

// `inflations` widen each gene's intervals, for noise that is not independent. A negative place in
// `proposed` is a jump on a smooth curve, which the cost cannot see and must not move.
inline Found search_block(const Timeline& line, const Vector& offset, const Request& request,
                          const shape::Block& block, const Vector& thetas, const Vector& inflations,
                          const Ragged& proposed) {
  Found found;
  std::vector<std::pair<int, int>> intervals;
  const auto visit = [&](Index first, const Series& series, Cost& cost, Search& search) {
    const double n = static_cast<double>(series.rows());
    const double penalty = request.rule == Rule::bic
                               ? std::log(n) * cost.noise(difference_variance(series))
                               : request.value;
    Changes changes;
    bool is_jump = false;
    if (request.rule == Rule::proposed) {
      changes = proposed.at(first);
      is_jump = changes.size() == 1 && changes[0] < 0;
      if (is_jump)
        changes[0] = -changes[0];
      else
        search.settle(changes);
    } else if (const int count = static_cast<int>(request.value); request.rule == Rule::count)
      changes = request.binseg ? search.binseg(-HUGE_VAL, count) : search.exactly(count);
    else
      changes = request.binseg ? search.binseg(penalty) : search.pelt(penalty);

    const double total = cost.total(changes);
    const double per_segment = request.cost == CostName::linear ? 3 : 2;
    const double left = std::max(n + 1 - per_segment * (changes.size() + 1), 1.0);
    // The last factor is for noise that is estimated rather than known, as t is to the normal.
    const double unit = inflations[first] * cost.unit(total / left * (1 + 3 / left));
    intervals.clear();
    for (std::size_t i = 0; i < changes.size(); ++i)
      intervals.push_back(is_jump ? std::pair{changes[i], changes[i]}
                                  : search.interval(changes, i, unit));
    intervals.emplace_back(line.end, line.end);
    for (Index gene = 0; gene < series.cols(); ++gene) {
      found.genes.insert(found.genes.end(), {total, penalty});
      for (std::size_t i = 0; request.profiles && i < changes.size(); ++i)
        search.profile(changes, i, std::max(unit, 1e-13 * cost.magnitude()), found.profiles);
      auto interval = intervals.begin();
      line.for_each_segment(changes, [&](int from, int to) {
        const Levels levels = cost.levels(from, to, series, gene);
        const auto [low, high] = *interval++;
        found.segments.insert(found.segments.end(), {1.0 * (first + gene), 1.0 * to, levels.first,
                                                     levels.last, 1.0 * low, 1.0 * high});
      });
    }
  };
  for_each_loaded(line, offset, request, block, thetas, visit);
  return found;
}

// Two tables: the gene, number of changes, cost, and lowest and highest penalty of each optimum;
// and the gene and place of each of their changes.
inline std::array<std::vector<double>, 2> path_block(const Timeline& line, const Vector& offset,
                                                     const Request& request,
                                                     const shape::Block& block,
                                                     const Vector& thetas, double lowest,
                                                     double highest) {
  std::vector<double> pieces, changes;
  const auto visit = [&](Index first, const Series& series, Cost&, Search& search) {
    const std::vector<PathPiece> path = search.path(lowest, highest);
    for (double gene = first; gene < first + series.cols(); ++gene)
      for (const PathPiece& piece : path) {
        pieces.insert(pieces.end(),
                      {gene, 1.0 * piece.changes.size(), piece.cost, piece.lowest, piece.highest});
        for (const double place : piece.changes) changes.insert(changes.end(), {gene, place});
      }
  };
  for_each_loaded(line, offset, request, block, thetas, visit);
  return {std::move(pieces), std::move(changes)};
}

}  // namespace genecurve::changepoint
