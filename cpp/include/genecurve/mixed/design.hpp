// The columns of a linear mixed model, and which of their products are not always zero.
//
// The columns are the null model's, the tested ones, and then each random term's. The values count
// as one more. Samples come series after series.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <utility>
#include <vector>

#include "genecurve/simd/pack.hpp"

namespace genecurve::mixed {

// The pattern of a sparse Cholesky factor of the products. Its pivots are the null's columns and
// some random terms', from the sparsest, and then the tested ones. So the cost grows linearly with
// the number of subjects. The other terms' columns, and last the values, have only rows.
struct Elimination {
  struct Link {
    Index place, at;
  };
  std::vector<Index> columns;  // The design's column at each place.
  Index n_pivots = 0;
  // The entries of pivot j are from starts[j] to the next. The first is on the diagonal.
  std::vector<Index> starts{0}, rows;
  // For each pivot: the later places that it has a product with, and that product's slot; and the
  // earlier pivots that have an entry in its row, and that entry's position.
  std::vector<std::vector<Link>> products, earlier;
};

class Design {
 public:
  // `ends` are those of the null's columns, the tested ones, and each random term's. A sample is in
  // one column of each term: `levels` and `values` have a column per term, with that level and its
  // entry. Row i is sample order[i], and a gap is the time since the one before, or else infinity.
  Design(const Matrix& fixed, const Eigen::MatrixXi& levels, const Matrix& values,
         std::vector<Index> part_ends, Indices sample_order, Vector relative_sds,
         Vector series_gaps)
      : ends(std::move(part_ends)),
        order(std::move(sample_order)),
        sds(std::move(relative_sds)),
        gaps(std::move(series_gaps)),
        n_filled_(width()) {
    for (Index j = 0; j <= width(); ++j) slot(j, j);
    std::vector<Index> active;
    Vector row = Vector::Zero(width());
    for (Index i = 0; i < fixed.rows(); ++i) {
      if (!std::isfinite(gaps[i])) active.clear();
      const auto enter = [&](Index column, double value) {
        if ((row[column] = value) != 0) active.push_back(column);
      };
      for (Index j = 0; j < fixed.cols(); ++j) enter(j, fixed(i, j));
      for (Index k = 0; k < levels.cols(); ++k) enter(ends[1 + k] + levels(i, k), values(i, k));
      active.push_back(width());
      std::sort(active.begin(), active.end());
      active.erase(std::unique(active.begin(), active.end()), active.end());
      for (auto j = active.begin(); *j < width(); ++j)
        entries.push_back(std::exchange(row[*j], 0)), ++n_filled_[*j];
      if (patterns.empty() || active != patterns.back().columns) add_pattern(active);
      pattern_of_row.push_back(static_cast<Index>(patterns.size()) - 1);
    }
    const auto is_alone = [&](Index i) {
      return !std::isfinite(gaps[i]) && (i + 1 == gaps.size() || !std::isfinite(gaps[i + 1]));
    };
    for (Index i = 0; i < fixed.rows(); ++i)
      is_repeated.push_back(i + 1 < fixed.rows() && is_alone(i) && is_alone(i + 1) &&
                            fixed.row(i) == fixed.row(i + 1) &&
                            levels.row(i) == levels.row(i + 1) &&
                            values.row(i) == values.row(i + 1));
    for (Index n_terms = 0; n_terms <= n_random_terms(); ++n_terms)
      eliminations.push_back(elimination(n_terms));
    slots_.clear();
  }

  Index width() const { return ends.back(); }
  Index n_tested() const { return ends[1] - ends[0]; }
  Index n_random_terms() const { return static_cast<Index>(ends.size()) - 2; }
  Index n_products() const { return static_cast<Index>(pairs_.size()); }
  // Negative for a column of no random term.
  Index term_of(Index column) const {
    return std::upper_bound(ends.begin(), ends.end(), column) - ends.begin() - 2;
  }

  // The columns that are not zero in a row or earlier in its series, and then the values; and the
  // slot of each pair's product, row by row of their lower triangle. A square's slot is its column.
  struct Pattern {
    std::vector<Index> columns;
    std::vector<int> slots;
  };
  std::vector<Pattern> patterns;
  std::vector<Index> pattern_of_row;
  std::vector<double> entries;    // Each row's, at the columns of its pattern.
  std::vector<char> is_repeated;  // Whether the next row is the same, and neither is in a series.
  std::vector<Index> ends;
  Indices order;
  Vector sds, gaps;
  std::vector<Elimination> eliminations;  // With no random term among the pivots, one, and so on.

 private:
  int slot(Index a, Index b) {
    const auto [found, is_new] = slots_.try_emplace(a * (width() + 1) + b, pairs_.size());
    if (is_new) pairs_.emplace_back(a, b);
    return static_cast<int>(found->second);
  }

  void add_pattern(const std::vector<Index>& active) {
    Pattern& pattern = patterns.emplace_back(Pattern{active, {}});
    for (std::size_t a = 0; a < active.size(); ++a)
      for (std::size_t b = 0; b <= a; ++b) pattern.slots.push_back(slot(active[a], active[b]));
  }

  Elimination elimination(Index n_terms) const {
    Elimination plan;
    const auto append = [&](Index begin, Index end) {
      for (Index j = begin; j < end; ++j) plan.columns.push_back(j);
    };
    append(ends[1], ends[1 + n_terms]), append(0, ends[0]);
    std::stable_sort(plan.columns.begin(), plan.columns.end(),
                     [&](Index a, Index b) { return n_filled_[a] < n_filled_[b]; });
    append(ends[0], ends[1]);
    plan.n_pivots = static_cast<Index>(plan.columns.size());
    append(ends[1 + n_terms], width() + 1);

    std::vector<Index> places(width() + 1);
    for (Index place = 0; place <= width(); ++place) places[plan.columns[place]] = place;
    plan.products.resize(plan.n_pivots), plan.earlier.resize(plan.n_pivots);
    for (Index at = 0; at < n_products(); ++at) {
      const auto [low, high] = std::minmax(places[pairs_[at].first], places[pairs_[at].second]);
      if (low < plan.n_pivots) plan.products[low].push_back({high, at});
    }
    find_fill(plan);
    return plan;
  }

  // Eliminating a column hands its pattern on to the first row beneath it.
  void find_fill(Elimination& plan) const {
    std::vector<std::vector<Index>> handed(plan.n_pivots);
    for (Index j = 0; j < plan.n_pivots; ++j) {
      std::vector<Index> rows = std::move(handed[j]);
      for (const auto& product : plan.products[j]) rows.push_back(product.place);
      rows.push_back(width());
      // The tested columns are dense among themselves, so that their entries are easily found.
      if (j >= plan.n_pivots - n_tested())
        for (Index place = j; place < plan.n_pivots; ++place) rows.push_back(place);
      std::sort(rows.begin(), rows.end());
      rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
      if (rows[1] < plan.n_pivots)
        handed[rows[1]].insert(handed[rows[1]].end(), rows.begin() + 1, rows.end());
      for (const Index row : rows) {
        if (row > j && row < plan.n_pivots)
          plan.earlier[row].push_back({j, static_cast<Index>(plan.rows.size())});
        plan.rows.push_back(row);
      }
      plan.starts.push_back(static_cast<Index>(plan.rows.size()));
    }
  }

  std::vector<Index> n_filled_;
  std::vector<std::pair<Index, Index>> pairs_;  // The columns of each slot.
  std::unordered_map<Index, std::size_t> slots_;
};

}  // namespace genecurve::mixed
