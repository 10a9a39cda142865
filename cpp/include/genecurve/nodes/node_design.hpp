// Builds the design whose rows are nodes.
#pragma once

#include <map>
#include <optional>

#include "genecurve/nodes/boxes.hpp"
#include "genecurve/nodes/gauss_rule.hpp"
#include "genecurve/nodes/ladder.hpp"

namespace genecurve {

class NodeDesigner {
 public:
  NodeDesigner(const DesignInput& input, const Boxes& boxes) : input_(input), boxes_(boxes) {
    sums_.n_axes = boxes.n_axes;
    number_slots();
    standardise();
    make_entries();
    make_rules();
  }

  Design build() && {
    const Matrix weights = sums_.weight_sums();
    std::vector<int> slots;
    for (int slot = 0; slot < sums_.row_of_slot.size(); ++slot)
      if (slot >= sums_.n_box_slots() || sums_.shares[slot] > 0) slots.push_back(slot);
    // The overlaps need a box's nodes in consecutive rows.
    const bool shared = input_.shares_cells();
    Design design(node_input(slots, weights.col(0)), shared, !shared);
    for (std::size_t node = 0; node < slots.size(); ++node) {
      const int row = sums_.row_of_slot[slots[node]] = design.cell_rows[node];
      design.cell_weight[row] =
          design.shares_cells ? weights(slots[node], 1) / design.weight[row] : 1;
    }
    if (design.shares_cells) add_overlaps(design);
    design.nodes = std::move(sums_);
    return design;
  }

 private:
  struct Spread {
    double low = HUGE_VAL, high = -HUGE_VAL, mean = 0, sd = 0;
  };

  int n_axes() const { return sums_.n_axes; }
  Index n_rows() const { return input_.cell.size(); }

  // Calls visit(row, box) for the rows in boxes that have nodes.
  template <class Visit>
  void for_each_boxed(Visit visit) const {
    for (Index row = 0; row < n_rows(); ++row)
      if (const int box = number_[boxes_.of_row[row]]; box >= 0) visit(row, box);
  }

  void number_slots() {
    for (int box = 0; box < static_cast<int>(boxes_.sizes.size()); ++box) {
      number_.push_back(boxes_.has_nodes(box) ? n_boxes_++ : -1);
      if (number_.back() >= 0)
        source_.insert(source_.end(), sums_.box_size(), boxes_.examples[box]);
    }
  }

  void standardise() {
    spreads_.resize(n_boxes_ * n_axes());
    Vector totals = Vector::Zero(n_boxes_);
    for_each_boxed([&](Index row, int box) {
      totals[box] += input_.weight[row];
      for (int axis = 0; axis < n_axes(); ++axis) {
        Spread& spread = spreads_[box * n_axes() + axis];
        const double x = boxes_.coordinate(row, axis);
        spread.low = std::min(spread.low, x), spread.high = std::max(spread.high, x);
        // Measured from one of the box's cells, so that a narrow box keeps its digits.
        const double shifted = x - boxes_.coordinate(source_[box * sums_.box_size()], axis);
        spread.mean += input_.weight[row] * shifted;
        spread.sd += input_.weight[row] * shifted * shifted;
      }
    });
    for (int box = 0; box < n_boxes_; ++box)
      for (int axis = 0; axis < n_axes(); ++axis) {
        Spread& spread = spreads_[box * n_axes() + axis];
        const double mean = spread.mean / totals[box];
        const double sd = std::sqrt(std::max(spread.sd / totals[box] - mean * mean, 0.0));
        spread.sd = std::max({sd, 1e-3 * (spread.high - spread.low), 1e-100});
        spread.mean = mean + boxes_.coordinate(source_[box * sums_.box_size()], axis);
      }
  }

  void make_entries() {
    const Index n_cells = input_.offset.size();
    sums_.entries.resize(n_cells);
    if (n_axes() > 2) sums_.covariates.resize(n_cells);
    std::vector<int> last(n_cells, -1);
    entry_of_row_.resize(n_rows());
    for (Index row = 0; row < n_rows(); ++row) {
      const int cell = input_.cell[row], box = number_[boxes_.of_row[row]];
      int at = cell;
      if (last[cell] >= 0) {
        at = static_cast<int>(sums_.entries.size());
        sums_.entries.emplace_back();
        sums_.links.resize(sums_.entries.size());
        sums_.links[last[cell]] = at;
        if (n_axes() > 2) sums_.covariates.emplace_back();
      }
      entry_of_row_[row] = last[cell] = at;
      NodeSums::Entry& entry = sums_.entries[at];
      // A weight too small for a float must still count the cell as one that was used.
      entry.weight = static_cast<float>(std::max(input_.weight[row], 1e-30));
      entry.slot = box < 0 ? static_cast<int>(source_.size()) : box * sums_.box_size();
      if (box < 0) source_.push_back(row);
      for (int axis = 0; box >= 0 && axis < n_axes(); ++axis) {
        const Spread& spread = spreads_[box * n_axes() + axis];
        place(at, axis) =
            static_cast<float>((boxes_.coordinate(row, axis) - spread.mean) / spread.sd);
      }
    }
    sums_.row_of_slot.setConstant(source_.size(), -1);
  }

  float& place(int at, int axis) {
    if (axis > time_axis) return sums_.covariates[at][axis - 2];
    return axis == time_axis ? sums_.entries[at].time : sums_.entries[at].offset;
  }

  void make_rules() {
    std::vector<Moments> moments(spreads_.size(), Moments{});
    for_each_boxed([&](Index row, int box) {
      const int at = entry_of_row_[row];
      for (int axis = 0; axis < n_axes(); ++axis) {
        double term = sums_.entries[at].weight;
        const double x = place(at, axis);
        for (double& moment : moments[box * n_axes() + axis]) moment += term, term *= x;
      }
    });
    for (std::size_t i = 0; i < moments.size(); ++i)
      sums_.rules.push_back(gauss_rule(moments[i], nodes_along(static_cast<int>(i) % n_axes())));
    sums_.shares.setOnes(sums_.n_box_slots());
    sums_.tops.resize(sums_.n_box_slots(), n_axes());
    for (int slot = 0; slot < sums_.n_box_slots(); ++slot)
      for (int axis = 0; axis < n_axes(); ++axis) {
        const GaussRule& rule = sums_.rule(slot / sums_.box_size(), axis);
        const int node = node_of(slot, axis);
        sums_.shares[slot] *= rule.weights[node];
        sums_.tops(slot, axis) = rule.weights[node] * rule.top[node];
      }
  }

  static int node_of(int slot, int axis) { return slot / slots_of(axis) % nodes_along(axis); }

  double coordinate(int slot, int axis) const {
    if (slot >= sums_.n_box_slots()) return boxes_.coordinate(source_[slot], axis);
    const int box = slot / sums_.box_size();
    const Spread& spread = spreads_[box * n_axes() + axis];
    const double x = spread.mean + spread.sd * sums_.rule(box, axis).nodes[node_of(slot, axis)];
    return std::clamp(x, spread.low, spread.high);
  }

  // Each node becomes a cell of its own.
  DesignInput node_input(const std::vector<int>& slots, const Vector& weights) const {
    const Index n = slots.size(), n_free = Boxes::n_free_columns(input_);
    const Mixture& mixture = input_.mixture;
    DesignInput nodes{input_.curves,   Indices::LinSpaced(n, 0, static_cast<int>(n) - 1),
                      Indices(n),      Vector(n),
                      Vector(n),       Vector(n),
                      Indices(n),      Matrix(n, input_.continuous.cols()),
                      input_.levels,   input_.donor,
                      input_.reference};
    nodes.mixture = {Matrix(n, mixture.probabilities.cols()), Matrix(n, mixture.basis.cols()),
                     mixture.membership, mixture.of_means};
    const Matrix basis = basis_at_nodes();
    for (Index node = 0; node < n; ++node) {
      const int slot = slots[node], cell = input_.cell[source_[slot]];
      nodes.curve[node] = input_.curve[source_[slot]];
      nodes.stratum[node] = input_.stratum[cell];
      nodes.offset[node] = coordinate(slot, 0);
      nodes.time[node] = coordinate(slot, time_axis);
      // Rows' sums get divided by their weights, which for a node can cancel to nothing.
      const bool boxed = slot < sums_.n_box_slots();
      nodes.weight[node] = boxed && std::abs(weights[slot]) < 1e-10 ? 1e-10 : weights[slot];
      for (int j = 0; j < n_free; ++j) nodes.continuous(node, j) = coordinate(slot, 2 + j);
      if (mixture.basis.cols() == 0) continue;
      auto own_basis = nodes.mixture.basis.row(node),
           probabilities = nodes.mixture.probabilities.row(node);
      if (boxed)
        own_basis = basis.row(slot / sums_.box_size() * most_nodes + node_of(slot, time_axis));
      else
        own_basis = mixture.basis.row(cell);
      probabilities = mixture.probabilities.row(cell);
      if (mixture.varies)
        probabilities[1] = 1 - (probabilities[0] = coordinate(slot, n_axes() - 1));
      for (Index j = 0; j < basis.cols(); ++j)
        nodes.continuous(node, n_free + j) =
            own_basis[j] * probabilities.dot(mixture.membership.col(j));
    }
    return nodes;
  }

  // A row per box and time node. Within a box the branches' basis is a cubic in time, and for such
  // a function the Lagrange-weighted mean over the cells is the value at the node.
  Matrix basis_at_nodes() const {
    const Matrix& basis = input_.mixture.basis;
    Matrix sums = Matrix::Zero(n_boxes_ * most_nodes, basis.cols());
    if (basis.cols() == 0) return sums;
    Vector totals = Vector::Zero(n_boxes_);
    for_each_boxed([&](Index row, int box) {
      const NodeSums::Entry& entry = sums_.entries[entry_of_row_[row]];
      double term = entry.weight;
      totals[box] += term;
      for (int power = 0; power < most_nodes; ++power, term *= entry.time)
        sums.row(box * most_nodes + power) += term * basis.row(input_.cell[row]);
    });
    for (int box = 0; box < n_boxes_; ++box)
      for (Index j = 0; j < basis.cols(); ++j) {
        const GaussRule& rule = sums_.rule(box, time_axis);
        auto own = sums.col(j).segment<most_nodes>(box * most_nodes);
        own =
            NodeVector(rule.lagrange * own).array() / (totals[box] * rule.weights.array() + 1e-300);
      }
    return sums;
  }

  // For two curves' rows, the weights of the cells that they share.
  void add_overlaps(Design& design) const {
    const int boxed = sums_.n_box_slots(), size = sums_.box_size();
    const auto size_at = [&](int slot) { return slot < boxed ? size : 1; };
    std::map<std::pair<int, int>, Matrix> blocks;
    Matrix powers(size, input_.curves.size());
    std::vector<int> firsts;
    for (int cell = 0; cell < input_.offset.size(); ++cell) {
      if (sums_.next(cell) == 0) continue;
      firsts.clear();
      for (int at = cell; at > 0 || firsts.empty(); at = sums_.next(at)) {
        const NodeSums::Entry& entry = sums_.entries[at];
        auto own = powers.col(firsts.size());
        own.setZero();
        if (entry.slot < boxed)
          sums_.add_powers(at, entry.weight, own.data());
        else
          own[0] = entry.weight;
        firsts.push_back(entry.slot);
      }
      for (std::size_t b = 1; b < firsts.size(); ++b)
        for (std::size_t a = 0; a < b; ++a) {
          Matrix& block = blocks[{firsts[a], firsts[b]}];
          if (block.size() == 0) block.setZero(size_at(firsts[a]), size_at(firsts[b]));
          add_outer(block, &powers(0, a), &powers(0, b));
        }
    }
    Design::OverlapIndex index(design);
    for (auto& [first, block] : blocks) {
      std::vector<int> rows[2], kept[2];
      for (const int side : {0, 1}) {
        const int slot = side ? first.second : first.first;
        for (Index j = 0; slot < boxed && j < block.cols(); ++j)
          sums_.to_nodes(slot / size, &block(0, j));
        block.transposeInPlace();
        for (int j = 0; j < size_at(slot); ++j)
          if (const int row = sums_.row_of_slot[slot + j]; row >= 0)
            rows[side].push_back(row), kept[side].push_back(j);
      }
      const int donor = input_.donor[input_.stratum[input_.cell[source_[first.first]]]];
      index.between(donor, rows[0][0], rows[1][0])
          .blocks.push_back({rows[0][0], rows[1][0], block(kept[0], kept[1])});
      block.resize(0, 0);
    }
  }

  static void add_outer(Matrix& block, const double* left, const double* right) {
    using Four = Eigen::Array4d;
    const Index rows = block.rows(), columns = block.cols();
    double* target = block.data();
    for (Index j = 0; j < columns; ++j, target += rows) {
      const double factor = right[j];
      if (rows == 1) *target += *left * factor;
      for (Index i = 0; i + 4 <= rows; i += 4)
        Four::Map(target + i) += Four::Map(left + i) * factor;
    }
  }

  const DesignInput& input_;
  const Boxes& boxes_;
  NodeSums sums_;
  int n_boxes_ = 0;
  std::vector<int> number_;    // Of each box among those with nodes, or else -1.
  std::vector<Index> source_;  // For each slot, a row of the input that is in its box.
  std::vector<int> entry_of_row_;
  std::vector<Spread> spreads_;  // Per box and axis.
};

enum class Method { automatic, cells, nodes };

// Whether a gene would take at most this share of its time on the cells. Where curves share cells,
// each node is coupled with a box of every other curve.
inline bool costs_under(double share, const Boxes& boxes, const DesignInput& input) {
  const double rows = input.cell.size(), others = std::max(rows / input.offset.size() - 1, 0.0);
  const double on_nodes = boxes.n_rows() * (1 + others * slots_of(boxes.n_axes) / 40);
  return on_nodes < share * rows * (1 + others / 15);
}

// The input's rows must be sorted by curve. With too many continuous covariates there are no nodes.
inline Ladder ladder_of_nodes(DesignInput input, Method method = Method::automatic) {
  constexpr Index fewest_rows = 1000;
  const int n_axes = Boxes::count_axes(input);
  // The couplings of shared cells on four axes take as long to work out as hundreds of genes.
  const bool unwise =
      input.cell.size() < fewest_rows || (n_axes == most_axes && input.shares_cells());
  if (method == Method::cells || n_axes > most_axes || (method == Method::automatic && unwise))
    return Ladder(std::move(input));
  return Ladder(std::move(input), [method](const DesignInput& own, int rung) {
    constexpr Resolution resolutions[Ladder::cells] = {{1, 1.8, 6}, {3, 1.1, 3}, {8, 0.5, 1.2}};
    // With many strata rows are dear, and one box takes the middle offsets in place of two.
    constexpr Resolution thrifty{1, 3, 6, true};
    std::optional<Boxes> boxes(std::in_place, own, resolutions[rung]);
    if (rung == 0 && boxes->n_rows() > 4000 && !costs_under(0.1, *boxes, own))
      boxes.emplace(own, thrifty);
    const bool wanted = costs_under(0.5, *boxes, own) || (method == Method::nodes && rung == 0);
    return wanted ? std::make_unique<Design>(NodeDesigner(own, *boxes).build()) : nullptr;
  });
}

}  // namespace genecurve
