// How a design's rows lie in memory: by curve, then by donor, then by piece, in slices.
//
// With many strata each has only a few cells on a piece, and summing across a register for each
// would cost more than its cells do. So strata of like size share a slice, with a lane each, as the
// rows of a sparse matrix do in the sliced ELLPACK format.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <vector>

#include "genecurve/matrix/storage.hpp"
#include "genecurve/simd/pack.hpp"

namespace genecurve {

// Rows of one curve between two knots, padded with weightless rows.
struct Slice {
  Range rows;
  int piece;
  bool mixed;  // If not, all lanes are one stratum's.
  std::array<int, simd::lanes> strata;

  simd::Pack gather(const double* of_stratum) const {
    simd::Pack values{};
    for (Index lane = 0; lane < simd::lanes; ++lane) values[lane] = of_stratum[strata[lane]];
    return values;
  }

  // Turns each lane's sum into that of its stratum.
  simd::Pack pooled(simd::Pack sums) const {
    return mixed ? sums : simd::broadcast(simd::sum(sums));
  }

  // For every lane, the value that is stored at the first lane of its stratum.
  simd::Pack spread(const double* by_lane) const {
    return mixed ? simd::load(by_lane) : simd::broadcast(*by_lane);
  }
};

// Where a stratum has rows. The slice counts from the first of its strand.
struct Segment {
  int slice, lane, piece;
};

// A stratum's segments on one curve, which touch the same coefficients.
struct Group {
  int stratum;
  std::vector<Segment> segments;
};

// The rows of one curve: all of them, or one donor's.
struct Strand {
  int curve;
  Range slices;
  std::vector<Group> groups;
};

class Layout {
 public:
  // So many rows stay in the fastest cache, with everything that a pass reads for them.
  static constexpr Index band_rows = 512;

  struct Place {
    int curve, donor, piece, stratum;
  };

  // Unless strata may mix, those of a stratum on a piece are consecutive rows in the order given.
  Layout(const std::vector<Place>& places, int n_donors, bool may_mix) : of_donor(n_donors) {
    std::vector<int> order(places.size());
    std::iota(order.begin(), order.end(), 0);
    for (const auto key : {&Place::stratum, &Place::piece, &Place::donor, &Place::curve})
      sort_by(places, key, order);
    std::vector<Run> runs;
    for (const int *first = order.data(), *end = first + order.size(); first != end;) {
      const Place& place = places[*first];
      const auto shares_piece = [&](const int* at) {
        return at != end && places[*at].curve == place.curve && places[*at].donor == place.donor &&
               places[*at].piece == place.piece;
      };
      for (runs.clear(); shares_piece(first); ++first) {
        const int stratum = places[*first].stratum;
        if (runs.empty() || runs.back().stratum != stratum) runs.push_back({stratum, first, 0});
        ++runs.back().size;
      }
      const Index begin = slices.size();
      cut_slices(runs, place.piece, may_mix);
      extend(whole, place.curve, begin);
      extend(of_donor[place.donor], place.curve, begin);
    }
    find_groups(whole);
    for (std::vector<Strand>& strands : of_donor) find_groups(strands);
  }

  Range rows(Range of_slices) const {
    return {slices[of_slices.begin].rows.begin, slices[of_slices.end - 1].rows.end};
  }

  // Calls visit(slices) for runs of a strand's slices that have about `band_rows` rows.
  template <class Visit>
  void for_each_band(const Strand& strand, Visit visit) const {
    for (Range band{0, strand.slices.begin}; band.end < strand.slices.end;) {
      band.begin = band.end++;
      while (band.end < strand.slices.end && rows({band.begin, band.end + 1}).size() <= band_rows)
        ++band.end;
      visit(band);
    }
  }

  Index most_slices() const {
    Index most = 0;
    for (const Strand& strand : whole) most = std::max(most, strand.slices.size());
    return most;
  }

  std::vector<int> sources;  // Of each row, its place; -1 for padding.
  std::vector<Slice> slices;
  std::vector<Strand> whole;
  std::vector<std::vector<Strand>> of_donor;

 private:
  // A stratum's places on one piece.
  struct Run {
    int stratum;
    const int* places;
    Index size;
  };

  // A stable counting sort.
  static void sort_by(const std::vector<Place>& places, int Place::* key, std::vector<int>& order) {
    int largest = 0;
    for (const Place& place : places) largest = std::max(largest, place.*key);
    if (largest == 0) return;
    std::vector<int> next(largest + 2), sorted(order.size());
    for (const Place& place : places) ++next[place.*key + 1];
    std::partial_sum(next.begin(), next.end(), next.begin());
    for (const int i : order) sorted[next[places[i].*key]++] = i;
    order.swap(sorted);
  }

  void cut_slices(std::vector<Run>& runs, int piece, bool may_mix) {
    constexpr Index slice_cost = 4;  // In registers of rows.
    std::stable_sort(runs.begin(), runs.end(), [](Run a, Run b) { return a.size > b.size; });
    for (const Run *run = runs.data(), *end = run + runs.size(); run != end;) {
      const Index n = std::min<Index>(simd::lanes, end - run);
      Index apart = 0;
      for (Index i = 0; i < n; ++i) apart += simd::padded(run[i].size) / simd::lanes + slice_cost;
      if (may_mix && run->size * simd::lanes <= band_rows && run->size + slice_cost < apart)
        add_mixed(run, n, piece), run += n;
      else
        add_alone(*run++, piece);
    }
  }

  Slice& add_slice(Index n_rows, int piece, bool mixed, int stratum) {
    const Index begin = sources.size();
    sources.resize(begin + n_rows, -1);
    slices.push_back({{begin, begin + n_rows}, piece, mixed, {}});
    slices.back().strata.fill(stratum);
    return slices.back();
  }

  void add_alone(Run run, int piece) {
    for (Index first = 0; first < run.size; first += band_rows) {
      const Index n = std::min(band_rows, run.size - first);
      const Slice& slice = add_slice(simd::padded(n), piece, false, run.stratum);
      std::copy_n(run.places + first, n, &sources[slice.rows.begin]);
    }
  }

  void add_mixed(const Run* runs, Index n, int piece) {
    Slice& slice = add_slice(runs->size * simd::lanes, piece, true, runs->stratum);
    for (Index lane = 0; lane < n; ++lane) {
      slice.strata[lane] = runs[lane].stratum;
      for (Index i = 0; i < runs[lane].size; ++i)
        sources[slice.rows.begin + i * simd::lanes + lane] = runs[lane].places[i];
    }
  }

  // Adds the slices from `begin` on.
  void extend(std::vector<Strand>& strands, int curve, Index begin) const {
    if (strands.empty() || strands.back().curve != curve)
      strands.push_back({curve, {begin, 0}, {}});
    strands.back().slices.end = slices.size();
  }

  void find_groups(std::vector<Strand>& strands) const {
    for (Strand& strand : strands) {
      std::map<int, std::vector<Segment>> of_stratum;
      for (int i = 0; i < strand.slices.size(); ++i) {
        const Slice& slice = slices[strand.slices.begin + i];
        for (int lane = 0; lane < simd::lanes; ++lane)
          if (lane == 0 || slice.strata[lane] != slice.strata[0])
            of_stratum[slice.strata[lane]].push_back({i, lane, slice.piece});
      }
      for (auto& [stratum, segments] : of_stratum)
        strand.groups.push_back({stratum, std::move(segments)});
    }
  }
};

}  // namespace genecurve
