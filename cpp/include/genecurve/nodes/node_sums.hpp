// Sums over cells, moved onto a few nodes.
//
// Every term of the log-likelihood is a smooth function of a cell's time, offset and covariates,
// times 1 or the cell's value. Within a box of similar cells that function is interpolated on a
// grid of nodes, so a node is a row whose weight and value are the cells', summed with their
// Lagrange weights. A gene costs one pass over its non-zeros, which adds up powers of their
// coordinates. A box with no more cells than nodes keeps its cells as rows.
#pragma once

#include <algorithm>
#include <array>
#include <utility>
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
  // The orthonormal polynomial of the highest degree at the nodes, whose part of a sum measures the
  // error. It is zero if the nodes are the cells' only coordinates.
  NodeVector top = NodeVector::Zero();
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
  // One cell on one curve. Floats halve the memory that every gene reads, and no entry straddles
  // two cache lines.
  struct alignas(16) Entry {
    float offset = 0, time = 0, weight = 0;  // The coordinates are standardised within the box.
    int slot = 0;  // The first of its box, or past the boxes', a kept cell's own.
  };

  bool empty() const { return entries.empty(); }
  // The cell's entry on another curve, if not 0.
  int next(int at) const { return links.empty() ? 0 : links[at]; }
  int box_size() const { return box_sizes[n_axes]; }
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
    Indices ones(gene.size + ahead), others(gene.size + ahead);
    response.values.resize(gene.size + 1);
    const Index n_others = split(gene, ones.data(), others.data(), response.values.data());
    response.value_weights.resize(n_others + 1);
    double *values = response.values.data(), *weights = response.value_weights.data();

    slots.setZero(n_slots(), 2);
    const auto [weight_of_ones, used_ones] = add_ones(ones.data(), gene.size - n_others, slots);
    slots.col(1) = slots.col(0);
    const Index kept = add_others(others.data(), n_others, values, weights, slots);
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
    if (axis == time_axis) return along<most_nodes>(4, matrix, slots, result);
    if (axis > 0) return along<4>(box_sizes[axis], matrix, slots, result);
    const auto column = [&](int j) { return matrix.col(j).head<4>().array(); };
    for (int at = 0; at < box_size(); at += 4) {
      const double* x = slots + at;
      const Four sum = column(0) * x[0] + column(1) * x[1] + column(2) * x[2] + column(3) * x[3];
      Four::Map(result + at) = sum;
    }
  }

  // Calls visit(slot, sums) for each four of a box's slots, with the sum of factors times values on
  // the line through each along an axis.
  template <class Visit>
  void sum_lines(int axis, const NodeVector& factors, const double* slots, Visit visit) const {
    if (axis == time_axis) return sum_lines<most_nodes>(4, factors, slots, visit);
    if (axis > 0) return sum_lines<4>(box_sizes[axis], factors, slots, visit);
    for (int at = 0; at < box_size(); at += 4)
      visit(at, Four::Constant((Four::Map(slots + at) * factors.head<4>().array()).sum()));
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
  std::vector<int> links;      // Of each entry, if any cell has several.
  std::vector<std::array<float, 2>> covariates;  // Of each entry, if there are such axes.
  std::vector<GaussRule> rules;
  Indices row_of_slot;  // -1 where an axis needs fewer nodes than it may have.
  Vector shares;        // Of each slot in its box, if the axes were independent.
  Matrix tops;  // A column per axis: for each slot, its node's weight times the rule's `top`.

 private:
  static constexpr int box_sizes[most_axes + 1] = {1, slots_of(1), slots_of(2), slots_of(3),
                                                   most_slots};
  static constexpr int ahead = 24;  // How many cells early an entry is fetched from memory.

  // Returns how many values are not 1. Each of these three loops needs all the registers.
  [[gnu::noinline]] static Index split(Gene gene, int* ones, int* others, double* values) {
    Index n_others = 0;
    for (Index i = 0; i < gene.size; ++i) {
      const double value = values[n_others] = gene.values[i];
      ones[i - n_others] = others[n_others] = gene.cells[i];
      n_others += !(value == 1);
    }
    std::fill_n(ones + gene.size - n_others, ahead, 0);
    std::fill_n(others + n_others, ahead, 0);
    return n_others;
  }

  // Returns the cells' weight, and how many have any.
  [[gnu::noinline]] std::pair<double, int> add_ones(const int* cells, Index n,
                                                    Matrix& slots) const {
    const Adder<false> add(*this, slots);
    double total = 0;
    int used = 0;
    for (Index i = 0; i < n; ++i) {
      const double weight = add.cell(cells + i, 1);
      total += weight, used += weight > 0;
    }
    return {total, used};
  }

  // Keeps the values of the cells that have a weight, and returns their number.
  [[gnu::noinline]] Index add_others(const int* cells, Index n, double* values, double* weights,
                                     Matrix& slots) const {
    const Adder<true> add(*this, slots);
    Index kept = 0;
    for (Index i = 0; i < n; ++i) {
      const double value = values[kept] = values[i];
      const double weight = weights[kept] = add.cell(cells + i, value);
      kept += weight > 0;
    }
    return kept;
  }

  // Calls visit(slot, powers) for each four slots of the offset and time.
  template <class Visit>
  static void for_each_plane_power(const Entry& entry, double factor, int first, Visit visit) {
    const double v = entry.offset, u = entry.time;
    // (1, v, v^2, v^3), without the trip through memory that four separate numbers would take.
    const Four even = (Four(1, 0, 1, 0) + v * Four(0, 1, 0, 1)) * factor *
                      (Four(1, 1, 0, 0) + v * v * Four(0, 0, 1, 1));
    const Four odd = even * u;
    const double square = u * u, fourth = square * square;
    static_assert(most_nodes == 6);
    visit(first, even), visit(first + 4, odd);
    visit(first + 8, even * square), visit(first + 12, odd * square);
    visit(first + 16, even * fourth), visit(first + 20, odd * fourth);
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
          links(nodes.links.empty() ? nullptr : nodes.links.data()),
          sums(slots.col(0).data()),
          squares(slots.col(1).data()),
          boxed(nodes.n_box_slots()),
          plane(nodes.n_axes == 2) {}

    // Returns the cell's weight.
    EIGEN_ALWAYS_INLINE double cell(const int* cell, double value) const {
      __builtin_prefetch(entries + cell[ahead]);
      if (links) __builtin_prefetch(links + cell[ahead]);
      double weight = 0;
      int at = *cell;
      do {
        const double own = entries[at].weight;
        weight += own;
        entry(at, value * own, value);
      } while (links && (at = links[at]));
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
        with_covariates(nodes, at, weighted, add);
      }
    }

    template <class Add>
    [[gnu::noinline]] static void with_covariates(const NodeSums& nodes, int at, double weighted,
                                                  Add add) {
      const int first = nodes.entries[at].slot;
      nodes.for_each_power(at,
                           [=](int slot, Four powers) { add(first + slot, weighted * powers); });
    }

    const NodeSums& nodes;
    const Entry* entries;
    const int* links;
    double *sums, *squares;
    int boxed;
    bool plane;
  };

  template <int N, class Visit>
  void sum_lines(int stride, const NodeVector& factors, const double* slots, Visit visit) const {
    for (int outer = 0, end = box_size(); outer < end; outer += N * stride)
      for (int at = outer; at < outer + stride; at += 4) {
        Four sum = factors[0] * Four::Map(slots + at);
        for (int j = 1; j < N; ++j) sum += factors[j] * Four::Map(slots + at + j * stride);
        for (int j = 0; j < N; ++j) visit(at + j * stride, sum);
      }
  }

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
