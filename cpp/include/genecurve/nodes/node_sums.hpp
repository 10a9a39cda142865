// Sums over cells, moved onto a few nodes.
//
// Every term of the log-likelihood is a smooth function of a cell's time, offset and covariates,
// times 1 or the cell's value. Within a box of similar cells that function is interpolated on a
// grid of nodes, so a node is a row whose weight and value are the cells', summed with their
// Lagrange weights. A gene costs one pass over its non-zeros, which adds up powers of their
// coordinates. A box with no more cells than nodes keeps its cells as rows.
#pragma once

#include <array>
#include <vector>

#include "genecurve/family/family.hpp"
#include "genecurve/matrix/gene_block.hpp"

namespace genecurve {

inline constexpr int most_nodes = 6;
using NodeMatrix = Eigen::Matrix<double, most_nodes, most_nodes>;
using NodeVector = Eigen::Matrix<double, most_nodes, 1>;

// The nodes along one axis of a box. Entries past `size` are zero.
struct GaussRule {
  int size = 0;
  NodeVector nodes = NodeVector::Zero(), weights = NodeVector::Zero();
  // A row per node: its Lagrange polynomial. It turns sums of powers into sums at the nodes.
  NodeMatrix lagrange = NodeMatrix::Zero();
  // Takes from sums at the nodes the part that the highest degree alone sees, which measures the
  // error. It is zero if the nodes are the cells' only coordinates.
  NodeMatrix top = NodeMatrix::Zero();
};

// The axes are the offset, time, and up to two covariates. A box has a slot for each combination of
// their powers, or of their nodes, with the first axis running fastest.
inline constexpr int time_axis = 1, most_axes = 4;
constexpr int nodes_along(int axis) { return axis == time_axis ? most_nodes : 4; }
constexpr int slots_of(int n_axes) {
  return n_axes == 0 ? 1 : nodes_along(n_axes - 1) * slots_of(n_axes - 1);
}
inline constexpr int most_slots = slots_of(most_axes);

class NodeSums {
  using Four = Eigen::Array4d;

 public:
  // One cell on one curve. Floats halve the memory that every gene reads.
  struct Entry {
    float offset = 0, time = 0, weight = 0;  // The coordinates are standardised within the box.
    int slot = 0;  // The first of its box, or past the boxes', a kept cell's own.
    int next = 0;  // The cell's entry on another curve, if not 0.
  };

  bool empty() const { return entries.empty(); }
  int box_size() const { return slots_of(n_axes); }
  int n_boxes() const { return static_cast<int>(rules.size()) / n_axes; }
  int n_box_slots() const { return n_boxes() * box_size(); }
  Index n_slots() const { return (row_of_slot.size() + 3) / 4 * 4; }  // Keeps columns aligned.
  const GaussRule& rule(int box, int axis) const { return rules[box * n_axes + axis]; }

  // Adds the powers of an entry's coordinates, times a value, to its box's slots from `target` on.
  void add_powers(int at, double value, double* target) const {
    for_each_power(at, [=](int slot, Four powers) { Four::Map(target + slot) += value * powers; });
  }

  // The sums of the cells' weights, and of their squares, by slot.
  Matrix weight_sums() const {
    Matrix slots = Matrix::Zero(n_slots(), 2);
    const Adder<true> add(*this, slots);
    for (int at = 0; at < static_cast<int>(entries.size()); ++at)
      add.entry(at, entries[at].weight, entries[at].weight);
    to_nodes(slots.col(0));
    to_nodes(slots.col(1));
    return slots;
  }

  // Sets all of `response` that depends on the gene, and in `slots` its sums and sums of squares.
  void load(const Gene& gene, Response& response, Matrix& slots) const {
    // Most counts are 1, and need only one of the two sums.
    const Index n = gene.size;
    Indices ones(n + ahead), others(n + ahead);
    response.values.resize(n + 1);
    Index n_ones = 0, n_others = 0;
    for (Index i = 0; i < n; ++i) {
      const double value = response.values[n_others] = gene.values[i];
      ones[n_ones] = others[n_others] = gene.cells[i];
      n_others += !(value == 1), n_ones = i + 1 - n_others;
    }
    ones.segment<ahead>(n_ones).setZero();
    others.segment<ahead>(n_others).setZero();

    slots.setZero(n_slots(), 2);
    const Adder<false> add_one(*this, slots);
    double weight_of_ones = 0;
    int used_ones = 0;
    for (Index i = 0; i < n_ones; ++i) {
      const double weight = add_one.cell(&ones[i], 1);
      weight_of_ones += weight, used_ones += weight > 0;
    }
    slots.col(1) = slots.col(0);
    const Adder<true> add(*this, slots);
    response.value_weights.resize(n_others + 1);
    double *values = response.values.data(), *weights = response.value_weights.data();
    Index kept = 0;
    for (Index i = 0; i < n_others; ++i) {
      values[kept] = values[i];
      weights[kept] = add.cell(&others[i], values[i]);
      kept += weights[kept] > 0;
    }
    values[kept] = 1, weights[kept] = weight_of_ones;
    response.values.resize(kept + 1);
    response.value_weights.resize(kept + 1);
    response.merged_values = used_ones - 1;

    to_nodes(slots.col(0));
    to_nodes(slots.col(1));
    response.within.setZero(response.sum.size());
    for (Index slot = 0, boxed = n_box_slots(); slot < row_of_slot.size(); ++slot)
      if (const int row = row_of_slot[slot]; row >= 0) {
        const double sum = response.sum[row] = slots(slot, 0);
        if (slot < boxed) response.within[row] = slots(slot, 1) - sum * sum / response.weight[row];
      }
  }

  // Turns each box's sums of powers into sums at its nodes.
  void to_nodes(Eigen::Ref<Vector> slots) const {
    for (int box = 0; box < n_boxes(); ++box) to_nodes(box, &slots[box * box_size()]);
  }

  void to_nodes(int box, double* slots) const {
    for (int axis = 0; axis < n_axes; ++axis) along(axis, rule(box, axis).lagrange, slots, slots);
  }

  // Multiplies a box's slots by a matrix along one axis. `result` may be `slots`.
  void along(int axis, const NodeMatrix& matrix, const double* slots, double* result) const {
    if (axis == time_axis) return along<most_nodes>(slots_of(axis), matrix, slots, result);
    if (axis > 0) return along<4>(slots_of(axis), matrix, slots, result);
    const auto column = [&](int j) { return matrix.col(j).head<4>().array(); };
    for (int at = 0; at < box_size(); at += 4) {
      const double* x = slots + at;
      const Four sum = column(0) * x[0] + column(1) * x[1] + column(2) * x[2] + column(3) * x[3];
      Four::Map(result + at) = sum;
    }
  }

  // A smooth function's coefficients by slot, from its value on every row.
  Vector polynomials(const Vector& values) const {
    Vector slots = row_of_slot.unaryExpr([&](int row) { return row < 0 ? 0.0 : values[row]; });
    for (int box = 0; box < n_boxes(); ++box)
      for (int axis = 0; axis < n_axes; ++axis) {
        double* own = &slots[box * box_size()];
        along(axis, rule(box, axis).lagrange.transpose(), own, own);
      }
    return slots;
  }

  double interpolate(int at, const Vector& polynomials) const {
    const double* own = &polynomials[entries[at].slot];
    if (entries[at].slot >= n_box_slots()) return *own;
    Four sum = Four::Zero();
    for_each_power(at, [&](int slot, Four powers) { sum += Four::Map(own + slot) * powers; });
    return sum.sum();
  }

  int n_axes = 2;
  std::vector<Entry> entries;  // Cell i's first is entries[i], with no weight if it is left out.
  std::vector<std::array<float, 2>> covariates;  // Of each entry, if there are such axes.
  std::vector<GaussRule> rules;
  Indices row_of_slot;  // -1 where an axis needs fewer nodes than it may have.
  Vector shares;        // Of each slot in its box, if the axes were independent.

 private:
  static constexpr int ahead = 16;  // How many cells early an entry is fetched from memory.

  // Calls visit(slot, powers) for each four slots of the offset and time.
  template <class Visit>
  static void for_each_plane_power(const Entry& entry, double factor, int first, Visit visit) {
    const double v = entry.offset, u = entry.time;
    // (1, v, v^2, v^3), without the trip through memory that four separate numbers would take.
    Four powers = (Four(1, 0, 1, 0) + v * Four(0, 1, 0, 1)) *
                  (Four(1, 1, 0, 0) + v * v * Four(0, 0, 1, 1)) * factor;
    for (int power = 0; power < most_nodes; ++power, powers *= u) visit(first + 4 * power, powers);
  }

  template <class Visit>
  void for_each_power(int at, Visit visit) const {
    const Entry entry = entries[at];
    const auto [first, second] = n_axes > 2 ? covariates[at] : std::array<float, 2>{};
    double outer = 1;
    for (int slot = 0, end = box_size(); slot < end; outer *= second) {
      double factor = outer;
      for (int i = 0; i < 4 && slot < end; ++i, factor *= first, slot += slots_of(2))
        for_each_plane_power(entry, factor, slot, visit);
    }
  }

  // Adds to the sums and, if asked, to the sums of squares. This is where a gene's time goes.
  template <bool Squares>
  struct Adder {
    Adder(const NodeSums& nodes, Matrix& slots)
        : nodes(nodes),
          entries(nodes.entries.data()),
          sums(slots.col(0).data()),
          squares(slots.col(1).data()),
          boxed(nodes.n_box_slots()),
          plane(nodes.n_axes == 2) {}

    // Returns the cell's weight.
    EIGEN_ALWAYS_INLINE double cell(const int* cell, double value) const {
      __builtin_prefetch(entries + cell[ahead]);
      double weight = 0;
      int at = *cell;
      do {
        weight += entries[at].weight;
        entry(at, value * entries[at].weight, value);
      } while ((at = entries[at].next));
      return weight;
    }

    EIGEN_ALWAYS_INLINE void entry(int at, double weighted, double value) const {
      const int first = entries[at].slot;
      const auto add = [sums = sums, squares = squares, value](int slot, Four terms) {
        Four::Map(sums + slot) += terms;
        if (Squares) Four::Map(squares + slot) += value * terms;
      };
      if (first >= boxed) {
        sums[first] += weighted;
        if (Squares) squares[first] += value * weighted;
      } else if (plane) {
        for_each_plane_power(entries[at], weighted, first, add);
      } else {
        nodes.for_each_power(at,
                             [=](int slot, Four powers) { add(first + slot, weighted * powers); });
      }
    }

    const NodeSums& nodes;
    const Entry* entries;
    double *sums, *squares;
    int boxed;
    bool plane;
  };

  template <int N>
  void along(int stride, const NodeMatrix& matrix, const double* slots, double* result) const {
    for (int outer = 0; outer < box_size(); outer += N * stride)
      for (int at = outer; at < outer + stride; at += 4) {
        Four x[N];
        for (int j = 0; j < N; ++j) x[j] = Four::Map(slots + at + j * stride);
        for (int i = 0; i < N; ++i) {
          Four sum = matrix(i, 0) * x[0];
          for (int j = 1; j < N; ++j) sum += matrix(i, j) * x[j];
          Four::Map(result + at + i * stride) = sum;
        }
      }
  }
};

}  // namespace genecurve
