// Ranks three simulated genes by how they change, draws one, and finds the step in another.
#include <algorithm>
#include <cstdio>
#include <genecurve/changepoint/costs/by_name.hpp>
#include <genecurve/changepoint/search.hpp>
#include <genecurve/curves.hpp>
#include <random>

using namespace genecurve;

int main() {
  const Index n = 500;
  const Vector time = Vector::LinSpaced(n, 0, 1), offset = Vector::Zero(n);
  std::mt19937 rng(1);
  Matrix counts(n, 3);
  for (Index i = 0; i < n; ++i) {
    counts(i, 0) = std::poisson_distribution(std::exp(2 + std::sin(6 * time[i])))(rng);
    counts(i, 1) = std::poisson_distribution(time[i] < 0.6 ? 5.0 : 15.0)(rng);
    counts(i, 2) = std::poisson_distribution(8.0)(rng);
  }

  const Curves curves(time, offset);
  const std::vector<CurveFit> fits = curves.fit<NegativeBinomial>(counts);
  // A flat gene's statistic is, on average, the sum of its null weights.
  const auto strength = [&](int gene) {
    const Association& test = fits[gene].association;
    return fits[gene].status == Status::ok ? test.statistic / test.null_weights.sum() : 0;
  };
  std::vector<int> ranked{0, 1, 2};
  std::sort(ranked.begin(), ranked.end(), [&](int a, int b) { return strength(a) > strength(b); });
  for (const int gene : ranked)
    std::printf("gene %d: %.1f times the statistic of a flat gene\n", gene, strength(gene));

  const Vector grid = Vector::LinSpaced(5, 0, 1);
  const auto [link, se] = curves.predict(fits[0], grid);
  for (Index i = 0; i < grid.size(); ++i)
    std::printf("time %.2f: log mean %.2f (SE %.2f), truly %.2f\n", grid[i], link[i], se[i],
                2 + std::sin(6 * grid[i]));

  const changepoint::Timeline timeline(time, /*min_size=*/2);
  const auto cost = make_cost(changepoint::CostName::poisson, timeline, 1, offset);
  const changepoint::Series series = counts.col(1);
  cost->load(series);
  for (const int place : changepoint::Search(*cost).pelt(/*penalty=*/3 * std::log(n)))
    std::printf("change at time %.2f\n", time[timeline.first[place]]);
}
