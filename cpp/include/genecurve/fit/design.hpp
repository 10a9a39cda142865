// What all genes share: the rows of the model matrix, sorted into polynomial pieces.
//
// A row is one cell on one curve. Its linear predictor is the curve at the row's time, plus the
// cell's factor levels, plus its continuous covariates. The columns are the curves' first, then
// the covariates', with the continuous ones last. A row may also be a node that stands for
// many cells; see nodes/node_sums.hpp.
#pragma once

#include <numeric>
#include <set>
#include <unordered_map>

#include "genecurve/fit/fold.hpp"
#include "genecurve/fit/layout.hpp"
#include "genecurve/nodes/node_sums.hpp"
#include "genecurve/simd/pack.hpp"
#include "genecurve/spline/basis.hpp"

namespace genecurve {

struct Curve {
  Curve(const Basis& functions, Index column, Index number)
      : basis(functions), first_column(column), first_piece(number) {
    for (const Piece& piece : basis.pieces) {
      padded.push_back(Piece::Zero(simd::padded(size()), 4));
      padded.back().topRows(size()) = piece;
      transposed.push_back(piece.transpose());
    }
  }

  Basis basis;         // The first function must be the constant 1.
  Index first_column;  // The curve's coefficients are consecutive.
  Index first_piece;   // Among those of all curves.
  std::vector<Piece> padded;
  std::vector<Eigen::Matrix4Xd> transposed;
  Range rows;

  Index size() const { return basis.size(); }
  Index n_pieces() const { return basis.pieces.size(); }

  // What these coefficients make on a piece.
  Eigen::Vector4d cubic(Index piece, const double* coefficients) const {
    const Eigen::Matrix4Xd& map = transposed[piece];
    Eigen::Vector4d sum = Eigen::Vector4d::Zero();
    for (Index j = 0; j < map.cols(); ++j) sum += coefficients[j] * map.col(j);
    return sum;
  }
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

// Which of a design's columns a product is with.
enum class Columns { all, curves };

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
  explicit Design(const DesignInput& input) : Design(input, input.shares_cells(), true) {}

  Design(const DesignInput& input, bool shared, bool strata_may_mix)
      : layout(places(input), input.donor.maxCoeff() + 1, strata_may_mix),
        levels(input.levels),
        reference(input.reference),
        shares_cells(shared) {
    if (input.mixture.of_means) mixture = input.mixture;
    for (const Basis& basis : input.curves) {
      const Curve& curve = curves.emplace_back(basis, n_curve_columns, n_pieces);
      widest = std::max(widest, curve.size()), n_curve_columns += curve.size();
      most_pieces = std::max(most_pieces, curve.n_pieces()), n_pieces += curve.n_pieces();
    }
    for (auto& stratum : levels)
      for (Level& level : stratum) level.column += static_cast<int>(n_curve_columns);
    fill_rows(input);
    find_widest_factor();
    index_cells(input.offset.size());
    index_donors();
    fold = {donors.size() > 1 && has_many_levels() ? widest_factor : Range{}, n_columns()};
    if (shares_cells) find_overlaps();
  }

  Index n_rows() const { return weight.size(); }
  Index n_cells() const { return static_cast<Index>(cell_starts.size()) - 1; }
  Index n_covariates() const { return reference.size(); }
  Index n_columns() const { return n_curve_columns + n_covariates(); }
  Index n_continuous() const { return continuous.cols(); }
  Index first_continuous() const { return n_columns() - n_continuous(); }
  bool has_levels() const { return n_covariates() > n_continuous(); }

  // A curve's features are its functions, then the continuous covariates.
  Index column(const Curve& curve, Index feature) const {
    return feature < curve.size() ? curve.first_column + feature
                                  : first_continuous() + feature - curve.size();
  }

  // Whether eliminating the widest factor saves more than eliminating the curves.
  bool has_many_levels() const {
    constexpr Index fewest_levels = 8;
    return widest_factor.size() >= std::max(curves.size() > 1 ? n_curve_columns : 0, fewest_levels);
  }

  // Calls visit(curve, slice) in the order of the rows.
  template <class Visit>
  void for_each_slice(Visit visit) const {
    for (const Strand& strand : layout.whole)
      for (Index at = strand.slices.begin; at < strand.slices.end; ++at)
        visit(curves[strand.curve], layout.slices[at]);
  }

  Layout layout;
  std::vector<Curve> curves;
  std::vector<Donor> donors;
  std::vector<std::vector<Level>> levels;
  Vector reference;
  Mixture mixture;
  Index n_curve_columns = 0, n_pieces = 0;
  Index widest = 0, most_pieces = 0;  // Of a curve.
  Range widest_factor;                // The longest run of levels of which no stratum has two.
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
      for (int curve = 0; curve < static_cast<int>(design.curves.size()); ++curve)
        for (int piece = 0; piece < design.curves[curve].n_pieces(); ++piece)
          pieces_.emplace_back(curve, piece);
      design.for_each_slice([&](const Curve& curve, const Slice& slice) {
        piece_.segment(slice.rows.begin, slice.rows.size())
            .setConstant(static_cast<int>(curve.first_piece) + slice.piece);
      });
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

  static std::vector<Layout::Place> places(const DesignInput& input) {
    std::vector<Layout::Place> result(input.cell.size());
    for (Index i = 0; i < input.cell.size(); ++i) {
      const int curve = input.curve[i], stratum = input.stratum[input.cell[i]];
      result[i] = {curve, input.donor[stratum], input.curves[curve].locate(input.time[i]).piece,
                   stratum};
    }
    return result;
  }

  void fill_rows(const DesignInput& input) {
    const Index size = layout.sources.size();
    cell = Indices::Constant(size, -1);
    position = weight = offset = Vector::Zero(size);
    continuous = Matrix::Zero(size, input.continuous.cols());
    for (const Strand& strand : layout.whole)
      curves[strand.curve].rows = layout.rows(strand.slices);
    for_each_slice([&](const Curve& curve, const Slice& slice) {
      for (Index row = slice.rows.begin; row < slice.rows.end; ++row) {
        const int source = layout.sources[row];
        if (source < 0) continue;
        cell[row] = input.cell[source];
        position[row] = curve.basis.position(slice.piece, input.time[source]);
        weight[row] = input.weight[source];
        offset[row] = input.offset[cell[row]];
        continuous.row(row) = input.continuous.row(cell[row]);
      }
    });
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

  void index_donors() {
    for (const std::vector<Strand>& strands : layout.of_donor) {
      Donor& donor = donors.emplace_back();
      std::set<int> columns;
      for (const Strand& strand : strands) {
        const Curve& curve = curves[strand.curve];
        for (int j = 0; j < curve.size(); ++j) columns.insert(curve.first_column + j);
        for (const Group& group : strand.groups)
          for (const Level& level : levels[group.stratum]) columns.insert(level.column);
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
      for (const Strand& strand : layout.of_donor[donor]) {
        const Range rows = layout.rows(strand.slices);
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
