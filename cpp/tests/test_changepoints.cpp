#include <random>

#include "check.hpp"
#include "genecurve/changepoint/costs/by_name.hpp"
#include "genecurve/changepoint/search.hpp"

using namespace genecurve;
using namespace genecurve::changepoint;

// Optimal partitioning with no pruning.
double least_total(const Cost& cost, double penalty) {
  const Timeline& line = cost.line;
  std::vector<double> best(line.end + 1, HUGE_VAL);
  best[0] = -penalty;
  for (int to = 1; to <= line.end; ++to)
    for (int from = 0; from <= line.latest[to]; ++from)
      best[to] = std::min(best[to], best[from] + cost.segment(from, to) + penalty);
  return best.back();
}

void searches_reach_the_optimum(CostName name, Index n, Index replicates, Index min_size) {
  std::mt19937 rng(n);
  Vector time(n), offset(n), y(n);
  for (Index i = 0; i < n; ++i) {
    time[i] = static_cast<double>(i / replicates), offset[i] = std::sin(i) / 4;
    y[i] = std::poisson_distribution(3 * i / n == 1 ? 20.0 : 4.0)(rng);
  }
  const Timeline line(time, min_size);
  const Series series = y;
  const double theta = 10, penalty = name == CostName::rbf ? 1 : 8;
  const auto loaded = [&] {
    auto cost = make_cost(name, line, 1, offset);
    cost->load(series), cost->set_thetas(&theta);
    return cost;
  };
  const auto cost = loaded();
  Search search(*cost);
  const auto total = [&](const Changes& found) {
    return cost->total(found) + penalty * found.size();
  };
  const double least = least_total(*cost, penalty), rounding = 1e-8 * (1 + std::abs(least));
  const Changes changes = search.pelt(penalty);
  CHECK(std::abs(total(changes) - least) < rounding);
  CHECK(std::abs(total(search.exactly(static_cast<int>(changes.size()))) - least) < rounding);
  CHECK(total(search.binseg(penalty)) > least - rounding);
  if (n == 61) check_embeddable([&] { return Search(*loaded()).pelt(penalty); });
}

int main() {
  for (const CostName name : {CostName::l2, CostName::l1, CostName::normal, CostName::linear,
                              CostName::rbf, CostName::poisson, CostName::nb}) {
    searches_reach_the_optimum(name, 3, 1, 3);
    searches_reach_the_optimum(name, 61, 1, 3);
    searches_reach_the_optimum(name, 203, 3, 7);
  }
  CHECK(is_refused([] { Timeline(Vector{{2.0, 1.0}}, 1); }));
}
