// The searches. Each works with any cost, on the series that the cost has loaded.
#pragma once

#include <algorithm>
#include <climits>

#include "genecurve/changepoint/cost.hpp"
#include "genecurve/simd/math.hpp"

namespace genecurve::changepoint {

struct Split {
  double gain = -HUGE_VAL;  // Stays so if the segment is too short to split.
  int from = 0, place = 0, to = 0;

  bool operator<(const Split& other) const { return gain < other.gain; }
};

// The optimum for every penalty from `lowest` to `highest`.
struct PathPiece {
  Changes changes;
  double cost, lowest, highest;
};

class Search {
 public:
  explicit Search(Cost& cost)
      : cost_(cost),
        line_(cost.line),
        best_(line_.end + 1 + simd::lanes),
        previous_(best_.size()) {}

  // The least total cost plus a penalty per change. Ties go to fewer changes.
  Changes pelt(double penalty) {
    best_[0] = 0;
    cost_.run({best_.data(), penalty + rounding(), best_.data(), previous_.data()});
    std::size_t count = 0;
    for (int place = line_.end; (place = previous_[place]) > 0;) ++count;
    Changes changes(count);
    for (int place = line_.end; count > 0;) changes[--count] = place = previous_[place];
    return changes;
  }

  // The least total cost with exactly this many changes, for which there must be room.
  Changes exactly(int n_changes) {
    if (n_changes == 0) return {};
    if (n_changes == 1) return {best_split(0, line_.end).place};
    Eigen::MatrixXi previous(best_.size(), n_changes + 1);
    std::vector<double> entry(best_.size(), HUGE_VAL);
    entry[0] = 0;
    for (int layer = 0; layer <= n_changes; ++layer, entry.swap(best_)) {
      best_[0] = HUGE_VAL;
      cost_.run({entry.data(), 0, best_.data(), &previous(0, layer)});
    }
    Changes changes(n_changes);
    for (int layer = n_changes, place = line_.end; layer > 0; --layer)
      changes[layer - 1] = place = previous(place, layer);
    return changes;
  }

  // Binary segmentation: the best split of any segment, for as long as it gains enough.
  Changes binseg(double penalty, int most = INT_MAX) {
    Changes changes;
    penalty += rounding();
    waiting_.assign(1, best_split(0, line_.end));
    for (; most > 0 && waiting_[0].gain > penalty; --most) {
      std::pop_heap(waiting_.begin(), waiting_.end());
      const Split split = waiting_.back();
      changes.push_back(split.place);
      waiting_.back() = best_split(split.from, split.place);
      std::push_heap(waiting_.begin(), waiting_.end());
      waiting_.push_back(best_split(split.place, split.to));
      std::push_heap(waiting_.begin(), waiting_.end());
    }
    std::sort(changes.begin(), changes.end());
    return changes;
  }

  // Every optimum over a range of penalties, fewest changes first (Haynes et al. 2017).
  std::vector<PathPiece> path(double lowest, double highest) {
    const auto solve = [&](double penalty) {
      Changes changes = pelt(penalty);
      const double total = cost_.total(changes);
      return PathPiece{std::move(changes), total, lowest, highest};
    };
    std::vector<PathPiece> done{solve(highest)}, waiting{solve(lowest)};
    while (!waiting.empty() && waiting.back().changes.size() > done.back().changes.size()) {
      const std::size_t few = done.back().changes.size(), many = waiting.back().changes.size();
      const double tie =
          std::clamp((done.back().cost - waiting.back().cost) / (many - few), lowest, highest);
      if (many > few + 1)
        if (PathPiece piece = solve(tie);
            few < piece.changes.size() && piece.changes.size() < many) {
          waiting.push_back(std::move(piece));
          continue;
        }
      done.back().lowest = waiting.back().highest = tie;
      done.push_back(std::move(waiting.back()));
      waiting.pop_back();
    }
    return done;
  }

  Split best_split(int from, int to) {
    const int first = line_.earliest[from], last = line_.latest[to];
    if (first > last) return {};
    const double* costs = split_costs(from, to);
    const double least = Eigen::Map<const Vector>(costs + first, last + 1 - first).minCoeff();
    const int place = static_cast<int>(std::find(costs + first, costs + last, least) - costs);
    return {cost_.segment(from, to) - least, from, place, to};
  }

  // Moves each change to the best place between its neighbours, until none moves.
  void settle(Changes& changes) {
    for (int round = 0, moved = 1; moved && round < 10; ++round) {
      moved = 0;
      for (std::size_t i = 0; i < changes.size(); ++i) {
        const auto [from, to] = line_.around(changes, i);
        const int place = best_split(from, to).place;
        if (best_[place] < best_[changes[i]]) changes[i] = place, moved = changes.size() > 1;
      }
    }
  }

  // A 95% interval for a change: the first and last places that lose at most 7.35 in deviance
  // (Siegmund 1988). `unit` is the cost that is worth one of those.
  std::pair<int, int> interval(const Changes& changes, std::size_t i, double unit) {
    const auto [from, to] = line_.around(changes, i);
    const double* costs = split_costs(from, to);
    const double most = costs[changes[i]] + 7.35 * unit;
    int low = line_.earliest[from], high = line_.latest[to];
    while (costs[low] > most) ++low;
    while (costs[high] > most) --high;
    return {low, high};
  }

  // Appends what the change gains, and then what it loses at each place.
  void profile(const Changes& changes, std::size_t i, double unit, std::vector<double>& row) {
    const auto [from, to] = line_.around(changes, i);
    const double* costs = split_costs(from, to);
    row.push_back((cost_.segment(from, to) - costs[changes[i]]) / unit);
    for (int place = 1; place < line_.end; ++place) {
      const bool fits = line_.earliest[from] <= place && place <= line_.latest[to];
      row.push_back(fits ? (costs[place] - costs[changes[i]]) / unit : HUGE_VAL);
    }
  }

  // Over how many places a change's likelihood is in effect spread.
  double places(const Changes& changes, std::size_t i, double unit) {
    const auto [from, to] = line_.around(changes, i);
    const double* costs = split_costs(from, to);
    const int last = line_.latest[to];
    simd::Pack sum{};
    for (int place = line_.earliest[from]; place <= last; place += simd::lanes) {
      const simd::Pack loss = (simd::load(costs + place) - costs[changes[i]]) / unit;
      const auto counts = (loss < 12) & (simd::positions() <= static_cast<double>(last - place));
      if (simd::any(counts))
        sum += counts ? simd::exp(-simd::max(loss, simd::Pack{}) / 2) : simd::Pack{};
    }
    return std::max(simd::sum(sum), 1.0);
  }

 private:
  const double* split_costs(int from, int to) {
    allow_interrupt(line_.time.size());
    cost_.splits(from, to, best_.data());
    return best_.data();
  }

  // A gain below this is not told apart from none.
  double rounding() const { return 1e-14 * cost_.magnitude() + 1e-300; }

  Cost& cost_;
  const Timeline& line_;
  std::vector<double> best_;
  std::vector<int> previous_;
  std::vector<Split> waiting_;
};

}  // namespace genecurve::changepoint
