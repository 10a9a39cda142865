// A model matrix whose first columns are shared by all samples, and whose others each belong to one
// subject. Subjects meet only through the shared columns, so everything costs linearly in them.
#pragma once

#include <cmath>
#include <map>
#include <vector>

#include "genecurve/gam/symmetric.hpp"
#include "genecurve/matrix/storage.hpp"

namespace genecurve::gam {

struct Subject {
  Range samples, columns;
  Index start = 0;  // Of its block in a SampleGram's `edges`.
};

// Subjects whose rows are zero in the same shared columns, as are those of one condition.
struct Group {
  Index width() const { return static_cast<Index>(columns.size()); }
  const double* row(Index stratum) const {
    return rows.data() + (stratum - strata.begin) * width();
  }

  std::vector<Index> columns;  // The other shared ones.
  std::vector<Subject> subjects;
  Range strata;              // Samples of a stratum have the same shared entries.
  std::vector<double> rows;  // Those of each stratum in turn, at `columns`.
};

class SampleDesign {
 public:
  // Subject s has the samples and columns from its starts to the next, and its entries in the first
  // columns of `own_entries`. With no subjects, the starts are just 0 and the number of columns.
  //
  // Samples come series after series, and no series spans two subjects. A gap is the time since the
  // sample before, or infinity at the start of a series.
  SampleDesign(const Matrix& shared, const Matrix& own_entries, const Indices& row_starts,
               const Indices& column_starts, const Vector& series_gaps)
      : n_samples(shared.rows()),
        n_shared(shared.cols()),
        n_own(own_entries.cols()),
        n_columns(column_starts[column_starts.size() - 1]),
        stratum_of(n_samples),
        gaps(series_gaps),
        own_entries_(own_entries.transpose()) {
    std::map<std::vector<Index>, std::size_t> places;
    for (const Subject& subject : subjects(row_starts, column_starts)) {
      std::vector<Index> columns;
      for (Index j = 0; j < n_shared; ++j)
        if (shared.col(j).segment(subject.samples.begin, subject.samples.size()).any())
          columns.push_back(j);
      const auto [place, is_new] = places.try_emplace(columns, groups.size());
      if (is_new) groups.emplace_back().columns = columns;
      groups[place->second].subjects.push_back(subject);
    }
    for (Group& group : groups) arrange(group, shared);
  }

  const double* own_row(Index sample) const { return own_entries_.data() + sample * n_own; }

  Index n_samples, n_shared, n_own, n_columns;  // n_own is the most columns that a subject has.
  Index n_strata = 0, n_edges = 0;
  std::vector<Group> groups;
  std::vector<Index> stratum_of;
  Vector gaps;

 private:
  // If there are none, each series stands for one that has no columns.
  std::vector<Subject> subjects(const Indices& row_starts, const Indices& column_starts) const {
    std::vector<Subject> found;
    for (Index s = 0; s + 1 < row_starts.size(); ++s)
      found.push_back(
          {{row_starts[s], row_starts[s + 1]}, {column_starts[s], column_starts[s + 1]}});
    if (!found.empty()) return found;
    for (Index i = 0; i < n_samples; ++i) {
      if (i == 0 || std::isinf(gaps[i])) found.push_back({{i, i}, {n_columns, n_columns}});
      ++found.back().samples.end;
    }
    return found;
  }

  void arrange(Group& group, const Matrix& shared) {
    std::map<std::vector<double>, Index> strata;
    std::vector<double> row(group.width());
    group.strata.begin = n_strata;
    for (Subject& subject : group.subjects) {
      subject.start = n_edges;
      n_edges += subject.columns.size() * (group.width() + subject.columns.size());
      for (Index i = subject.samples.begin; i < subject.samples.end; ++i) {
        for (Index j = 0; j < group.width(); ++j) row[j] = shared(i, group.columns[j]);
        const auto [stratum, is_new] = strata.try_emplace(row, n_strata);
        if (is_new) group.rows.insert(group.rows.end(), row.begin(), row.end()), ++n_strata;
        stratum_of[i] = stratum->second;
      }
    }
    group.strata.end = n_strata;
  }

  Matrix own_entries_;
};

// The entries that X'WX can have, of that or another symmetric matrix.
struct SampleGram {
  explicit SampleGram(const SampleDesign& design)
      : corner(design.n_shared), edges(design.n_edges) {}

  void clear() {
    corner.clear(corner.size());
    std::fill(edges.begin(), edges.end(), Pack{});
  }

  Packs diagonal(const SampleDesign& design) const {
    Packs result(design.n_columns);
    for (Index j = 0; j < design.n_shared; ++j) result[j] = corner[j][j];
    for (const Group& group : design.groups)
      for (const auto& [samples, own, start] : group.subjects)
        for (Index j = 0, width = group.width(); j < own.size(); ++j)
          result[own.begin + j] = edges[start + j * (width + own.size()) + width + j];
    return result;
  }

  Symmetric corner;  // Of the shared columns.
  // A subject's block has a row for each of its columns: with its group's, and then with its own.
  Packs edges;
};

}  // namespace genecurve::gam
