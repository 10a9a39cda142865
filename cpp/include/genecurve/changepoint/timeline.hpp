// Where changes may fall, which is the same for every gene.
#pragma once

#include <stdexcept>
#include <vector>

#include "genecurve/types.hpp"

namespace genecurve::changepoint {

// A place is a boundary between distinct times. Place 0 is the start and `end` the end, so that a
// segment from one place to another never splits a time's replicates.
using Changes = std::vector<int>;

// Many genes' changes, end to end.
struct Ragged {
  std::vector<int> starts{0}, places;

  void add(const Changes& changes) {
    places.insert(places.end(), changes.begin(), changes.end());
    starts.push_back(static_cast<int>(places.size()));
  }

  Changes at(Index i) const { return {places.begin() + starts[i], places.begin() + starts[i + 1]}; }
};

struct Timeline {
  // `sorted_time` has an entry per observation; a segment needs `min_size` observations.
  Timeline(Vector sorted_time, Index min_size) : time(std::move(sorted_time)) {
    const int n = static_cast<int>(time.size());
    if (min_size < 1 || n < min_size) throw std::invalid_argument("min_size must be from 1 to n");
    if (!(time.tail(n - 1).array() >= time.head(n - 1).array()).all())
      throw std::invalid_argument("time must be sorted");
    first.resize(n + 1);
    int count = 1;
    for (int i = 1; i < n; ++i) first[count] = i, count += time[i] > time[i - 1];
    first[end = count] = n;
    first.resize(end + 1), latest.resize(end + 1), earliest.resize(end + 1);
    const int least = static_cast<int>(min_size), *starts = first.data();
    for (int place = 0; count == n && place <= count; ++place)
      latest[place] = std::max(place - least, -1), earliest[place] = std::min(place + least, n + 1);
    for (int place = 0, before = -1, after = 0; count < n && place <= count; ++place) {
      while (starts[place] - starts[before + 1] >= least) ++before;
      while (after <= count && starts[after] - starts[place] < least) ++after;
      latest[place] = before, earliest[place] = after;
    }
  }

  Index size(Index from, Index to) const { return first[to] - first[from]; }

  // Calls visit(from, to) on each segment.
  template <class Visit>
  void for_each_segment(const Changes& changes, Visit visit) const {
    int from = 0;
    for (const int to : changes) visit(from, to), from = to;
    visit(from, end);
  }

  // The places on either side of a change.
  std::pair<int, int> around(const Changes& changes, std::size_t i) const {
    return {i > 0 ? changes[i - 1] : 0, i + 1 < changes.size() ? changes[i + 1] : end};
  }

  // Sets sums[place] to the sum of term(observation) over all that come before the place.
  template <class Term>
  void accumulate(double* sums, Term term) const {
    double sum = sums[0] = 0;
    if (end == time.size()) {
      for (int i = 0; i < end; ++i) sums[i + 1] = sum += term(i);
      return;
    }
    for (int place = 0; place < end; ++place) {
      for (int i = first[place]; i < first[place + 1]; ++i) sum += term(i);
      sums[place + 1] = sum;
    }
  }

  Vector time;
  int end;
  // By place: the first observation after it, the latest start of a segment that ends there
  // (or -1), and the earliest end of one that starts there (or end + 1).
  std::vector<int> first, latest, earliest;
};

}  // namespace genecurve::changepoint
