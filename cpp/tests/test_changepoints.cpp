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

// Bursts of readings a second apart, over ten years, with levels that dwarf the noise.
void short_lines_in_a_long_series_are_accurate() {
  constexpr int n = 20'000, burst = 5;
  std::mt19937 rng(1);
  Vector time(n), y(n);
  for (int i = 0; i < n; ++i) {
    time[i] = 80'000.3 * (i / burst) + i % burst;
    y[i] = 1e6 * (i / 3000 % 2) + std::normal_distribution()(rng);
  }
  const Timeline line(time, 3);
  const Series series = y;
  LinearCost cost(line);
  cost.load(series);
  for (int from = 0; from < n; from += 97 * burst) {
    const auto centred = [&](const Vector& all) -> Vector {
      const Eigen::ArrayXd own = all.segment(from, burst).array() - all[from];
      return own - own.mean();
    };
    const Vector t = centred(time), values = centred(y);
    const double direct = (values - t * (t.dot(values) / t.squaredNorm())).squaredNorm();
    CHECK(std::abs(cost.segment(from, from + burst) - direct) < 1e-6);
  }
}

void a_long_search_can_be_interrupted() {
  const Vector time = Vector::LinSpaced(10'000, 0, 1);
  const Timeline line(time, 3);
  const Series series = time;
  LinearCost cost(line);
  cost.load(series);
  check_interrupt = [] { throw std::invalid_argument("stopped"); };
  CHECK(is_refused([&] { Search(cost).exactly(2); }));
  check_interrupt = nullptr;
}

int main() {
  short_lines_in_a_long_series_are_accurate();
  a_long_search_can_be_interrupted();
  for (const CostName name : {CostName::l2, CostName::l1, CostName::normal, CostName::linear,
                              CostName::rbf, CostName::poisson, CostName::nb}) {
    searches_reach_the_optimum(name, 3, 1, 3);
    searches_reach_the_optimum(name, 61, 1, 3);
    searches_reach_the_optimum(name, 203, 3, 7);
  }
  CHECK(is_refused([] { Timeline(Vector{{2.0, 1.0}}, 1); }));
}
