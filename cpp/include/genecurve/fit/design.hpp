// What all genes share: the rows of the model matrix, sorted into polynomial pieces.
//
// A row is one cell on one curve. Its linear predictor is the curve at the row's time, plus the
// cell's factor levels, plus its continuous covariates. The columns are the curves' first, then
// the covariates', with the continuous ones last. A row may also be a node that stands for
// many cells; see nodes/node_sums.hpp.
#pragma once

#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include <unordered_map>

#include "genecurve/fit/fold.hpp"
#include "genecurve/matrix/storage.hpp"
#include "genecurve/nodes/node_sums.hpp"
#include "genecurve/simd/pack.hpp"
#include "genecurve/spline/basis.hpp"

namespace genecurve {

struct Curve {
  Curve(const Basis& functions, Index first) : basis(functions), first_column(first) {
    for (const Piece& piece : basis.pieces) {
      padded.push_back(Piece::Zero(simd::padded(size()), 4));
      padded.back().topRows(size()) = piece;
      transposed.push_back(piece.transpose());
    }
  }

  Basis basis;         // The first function must be the constant 1.
  Index first_column;  // The curve's coefficients are consecutive.
  std::vector<Piece> padded;
  std::vector<Eigen::Matrix4Xd> transposed;
  Range rows;

  Index size() const { return basis.size(); }
};

// A covariate column's value for all the cells of a stratum.
struct Level {
  int column;
  double value;
};

// Optional: the last continuous columns are basis * membership on a cell's branch, which may be
// known only as probabilities.
struct Mixture {
  Matrix probabilities;   // Cells by branches.
  Matrix basis;           // Cells by columns.
  Matrix membership;      // Branches by columns.
  bool of_means = false;  // Whether the branches mix on the scale of the means, not of the link.
  bool varies = false;    // Whether cells of one kind differ in their probabilities.
};

struct DesignInput {
  std::vector<Basis> curves;
  // An entry per row.
  Indices cell, curve;
  Vector time, weight;
  // An entry per cell. A stratum is a combination of factor levels.
  Vector offset;
  Indices stratum;
  Matrix continuous;
  // An entry per stratum; columns count from the first covariate.
  std::vector<std::vector<Level>> levels;
  Indices donor;  // All 0 if there are no donors.
  // An entry per covariate column: the value at which curves are reported.
  Vector reference;

  Mixture mixture = {};
  // Optional, per cell. Within a kind and a piece of the curve, the mixture's basis is one cubic.
  Indices kind = {};

  // Whether any cell has several rows, or a weight other than 1.
  bool shares_cells() const {
    std::vector<bool> seen(offset.size());
    for (Index row = 0; row < cell.size(); ++row) {
      if (weight[row] != 1 || seen[cell[row]]) return true;
      seen[cell[row]] = true;
    }
    return false;
  }
};

// Rows of one curve and stratum between two knots, padded with weightless rows.
struct Segment {
  Range rows;
  int piece;
};

// The segments of one curve and stratum, which touch the same coefficients.
struct Group {
  int curve, stratum;
  std::vector<Segment> segments;
};

// The pairs of rows, one from each of two pieces, that are the same cell.
struct Overlap {
  int curve_a, piece_a, curve_b, piece_b;
  std::vector<std::pair<int, int>> rows;
  // For nodes: two runs of rows, and the product of the weights of the cells that each pair shares.
  struct Block {
    int first_a, first_b;
    Matrix weights;
  };
  std::vector<Block> blocks;
};

// The part of the design that one donor's cells make up.
struct Donor {
  std::vector<int> groups;
  std::vector<Overlap> overlaps;
  Indices columns;  // Those that its cells touch, in order.
  Index n_covariates = 0;
};

inline Indices columns_outside(const Indices& columns, Range excluded) {
  std::vector<int> kept;
  for (const int column : columns)
    if (column < excluded.begin || column >= excluded.end) kept.push_back(column);
  return Eigen::Map<const Indices>(kept.data(), kept.size());
}

class Design {
 public:
  explicit Design(const DesignInput& input) : Design(input, input.shares_cells()) {}

  Design(const DesignInput& input, bool shared)
      : levels(input.levels), reference(input.reference), shares_cells(shared) {
    if (input.mixture.of_means) mixture = input.mixture;
    for (const Basis& basis : input.curves) {
      curves.emplace_back(basis, n_curve_columns);
      widest = std::max(widest, basis.size());
      n_curve_columns += basis.size();
    }
    for (auto& stratum : levels)
      for (Level& level : stratum) level.column += static_cast<int>(n_curve_columns);
    arrange_rows(input);
    find_widest_factor();
    index_cells(input.offset.size());
    index_donors(input.donor);
    fold = {donors.size() > 1 && has_many_levels() ? widest_factor : Range{}, n_columns()};
    if (shares_cells) find_overlaps();
  }

  Index n_rows() const { return weight.size(); }
  Index n_cells() const { return static_cast<Index>(cell_starts.size()) - 1; }
  Index n_covariates() const { return reference.size(); }
  Index n_columns() const { return n_curve_columns + n_covariates(); }
  Index n_continuous() const { return continuous.cols(); }
  Index first_continuous() const { return n_columns() - n_continuous(); }

  // Whether eliminating the widest factor saves more than eliminating the curves.
  bool has_many_levels() const {
    constexpr Index fewest_levels = 8;
    return widest_factor.size() >= std::max(curves.size() > 1 ? n_curve_columns : 0, fewest_levels);
  }

  std::vector<Curve> curves;
  std::vector<Group> groups;
  std::vector<Donor> donors;
  std::vector<std::vector<Level>> levels;
  Vector reference;
  Mixture mixture;
  Index n_curve_columns = 0, widest = 0;
  Range widest_factor;  // The longest run of levels of which no stratum has two.
  Fold fold;  // How matrices over the columns are stored. They are whole unless there are donors.

  // An entry per row; padding has cell -1.
  Indices cell;
  Vector position, weight, offset;
  Vector cell_weight;  // The row's own weight or, for a node, the typical one of its cells.
  Matrix continuous;

  // The rows of cell i are cell_rows[cell_starts[i]] up to cell_rows[cell_starts[i + 1]].
  std::vector<int> cell_starts, cell_rows;

  bool shares_cells;
  Eigen::Matrix<double, 4, Eigen::Dynamic> powers;  // Of each row's position, for the overlaps.
  NodeSums nodes;                                   // Empty if the rows are cells.

  // Finds, or adds, the overlap of the pieces that two rows are on.
  class OverlapIndex {
   public:
    explicit OverlapIndex(Design& design) : donors_(design.donors), piece_(design.n_rows()) {
      std::vector<int> first_piece;
      for (int curve = 0; curve < static_cast<int>(design.curves.size()); ++curve) {
        first_piece.push_back(static_cast<int>(pieces_.size()));
        for (int piece = 0; piece + 1 < design.curves[curve].basis.knots.size(); ++piece)
          pieces_.emplace_back(curve, piece);
      }
      for (const Group& group : design.groups)
        for (const auto& [rows, piece] : group.segments)
          piece_.segment(rows.begin, rows.size()).setConstant(first_piece[group.curve] + piece);
    }

    Overlap& between(int donor, int a, int b) {
      std::vector<Overlap>& overlaps = donors_[donor].overlaps;
      const std::size_t key = (donor * pieces_.size() + piece_[a]) * pieces_.size() + piece_[b];
      const auto [place, is_new] = places_.try_emplace(key, overlaps.size());
      const auto [curve_a, piece_a] = pieces_[piece_[a]];
      const auto [curve_b, piece_b] = pieces_[piece_[b]];
      if (is_new) overlaps.push_back({curve_a, piece_a, curve_b, piece_b, {}, {}});
      return overlaps[place->second];
    }

   private:
    std::vector<Donor>& donors_;
    std::vector<std::pair<int, int>> pieces_;  // Every (curve, piece) in turn.
    Indices piece_;                            // Of each row.
    std::unordered_map<std::size_t, std::size_t> places_;
  };

 private:
  void find_widest_factor() {
    std::vector<Index> first_apart(n_columns(), n_curve_columns);
    for (const auto& stratum : levels)
      for (const Level& a : stratum)
        for (const Level& b : stratum)
          if (a.column < b.column)
            first_apart[b.column] = std::max<Index>(first_apart[b.column], a.column + 1);
    for (Range run{n_curve_columns, n_curve_columns}; run.end < first_continuous();) {
      run.begin = std::max(run.begin, first_apart[run.end++]);
      if (run.size() > widest_factor.size()) widest_factor = run;
    }
  }

  void arrange_rows(const DesignInput& input) {
    std::map<std::tuple<int, int, int>, std::vector<std::pair<Index, double>>> members;
    for (Index i = 0; i < input.cell.size(); ++i) {
      const auto [piece, u] = curves[input.curve[i]].basis.locate(input.time[i]);
      members[{input.curve[i], input.stratum[input.cell[i]], piece}].emplace_back(i, u);
    }
    Index size = 0;
    for (const auto& entry : members) size += simd::padded(entry.second.size());
    cell = Indices::Constant(size, -1);
    position = weight = offset = Vector::Zero(size);
    continuous = Matrix::Zero(size, input.continuous.cols());

    Index begin = 0;
    for (const auto& [key, rows] : members) {
      const auto [curve, stratum, piece] = key;
      const bool new_curve = groups.empty() || groups.back().curve != curve;
      if (new_curve) curves[curve].rows.begin = begin;
      if (new_curve || groups.back().stratum != stratum) groups.push_back({curve, stratum, {}});
      const Index end = begin + simd::padded(rows.size());
      groups.back().segments.push_back({{begin, end}, piece});
      curves[curve].rows.end = end;
      for (const auto& [source, u] : rows) {
        cell[begin] = input.cell[source];
        position[begin] = u;
        weight[begin] = input.weight[source];
        offset[begin] = input.offset[cell[begin]];
        continuous.row(begin) = input.continuous.row(cell[begin]);
        ++begin;
      }
      begin = end;
    }
    cell_weight = weight;
  }

  void index_cells(Index size) {
    cell_starts.assign(size + 1, 0);
    for (const int own : cell) cell_starts[own + 1] += own >= 0;
    std::partial_sum(cell_starts.begin(), cell_starts.end(), cell_starts.begin());
    cell_rows.resize(cell_starts.back());
    std::vector<int> next = cell_starts;
    for (int row = 0; row < n_rows(); ++row)
      if (cell[row] >= 0) cell_rows[next[cell[row]]++] = row;
  }

  void index_donors(const Indices& donor_of_stratum) {
    donors.resize(donor_of_stratum.maxCoeff() + 1);
    for (int i = 0; i < static_cast<int>(groups.size()); ++i)
      donors[donor_of_stratum[groups[i].stratum]].groups.push_back(i);
    for (Donor& donor : donors) {
      std::set<int> columns;
      for (const int i : donor.groups) {
        const Curve& curve = curves[groups[i].curve];
        for (int j = 0; j < curve.size(); ++j) columns.insert(curve.first_column + j);
        for (const Level& level : levels[groups[i].stratum]) columns.insert(level.column);
      }
      for (Index j = first_continuous(); j < n_columns(); ++j) columns.insert(j);
      donor.columns.resize(columns.size());
      std::copy(columns.begin(), columns.end(), donor.columns.begin());
      donor.n_covariates = (donor.columns.array() >= static_cast<int>(n_curve_columns)).count();
    }
  }

  void find_overlaps() {
    powers.setOnes(4, n_rows());
    for (int power = 1; power < 4; ++power)
      powers.row(power) = powers.row(power - 1).cwiseProduct(position.transpose());

    OverlapIndex index(*this);
    for (int donor = 0; donor < static_cast<int>(donors.size()); ++donor) {
      for (const int i : donors[donor].groups) {
        const Range rows{groups[i].segments.front().rows.begin, groups[i].segments.back().rows.end};
        for (int row = static_cast<int>(rows.begin); row < rows.end; ++row) {
          if (cell[row] < 0) continue;
          for (int at = cell_starts[cell[row]]; at < cell_starts[cell[row] + 1]; ++at)
            if (const int other = cell_rows[at]; other > row)
              index.between(donor, row, other).rows.emplace_back(row, other);
        }
      }
    }
  }
};

}  // namespace genecurve
