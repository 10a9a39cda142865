// A sparse Cholesky factor of a mixed model's products. It takes the columns in turn, as an
// analysis of variance does, so its last row holds the values' coordinates and the others each
// column's.
#pragma once

#include "genecurve/mixed/products.hpp"

namespace genecurve::mixed {

class Factor {
 public:
  Factor(const Design& design, Index n_terms)
      : plan(design.eliminations[n_terms]),
        first_tested(plan.n_pivots - design.n_tested()),
        entries_(plan.rows.size()),
        inverses_(plan.n_pivots),
        work_(plan.columns.size()) {}

  // `ridge(column)` is added to its square. A column that earlier ones explain, or that only
  // missing samples have, gets no coordinate.
  template <class Ridge>
  void run(const Products& products, Ridge ridge) {
    const Index* rows = plan.rows.data();
    for (Index j = 0; j < plan.n_pivots; ++j) {
      for (Index at = plan.starts[j]; at < plan.starts[j + 1]; ++at) work_[rows[at]] = Pack{};
      for (const auto& [place, slot] : plan.products[j]) work_[place] = products[slot];
      const Pack least = 1e-9 * work_[j];
      work_[j] += ridge(plan.columns[j]);
      for (const auto& [pivot, begin] : plan.earlier[j]) {
        const Pack multiplier = entries_[begin];
        for (Index at = begin, end = plan.starts[pivot + 1]; at < end; ++at)
          work_[rows[at]] -= multiplier * entries_[at];
      }
      const auto is_new = work_[j] > least;
      inverses_[j] = is_new ? simd::inverse_sqrt(is_new ? work_[j] : simd::broadcast(1)) : Pack{};
      for (Index at = plan.starts[j]; at < plan.starts[j + 1]; ++at)
        entries_[at] = work_[rows[at]] * inverses_[j];
    }
  }

  // 1 if the pivot adds something to those before it, for this gene, and else 0.
  Pack is_kept(Index pivot) const { return inverses_[pivot] > 0.0 ? simd::broadcast(1) : Pack{}; }
  Pack value(Index pivot) const { return entries_[plan.starts[pivot + 1] - 1]; }
  // The coordinate of a tested column along itself, or along an earlier one.
  Pack tested(Index column, Index along) const {
    return entries_[plan.starts[first_tested + along] + column - along];
  }

  Pack rank() const {
    Pack total{};
    for (Index j = 0; j < plan.n_pivots; ++j) total += is_kept(j);
    return total;
  }

  // Of the products of the pivots before the tested ones.
  Pack null_log_determinant() const {
    simd::LogSum total;
    for (Index j = 0; j < first_tested; ++j)
      total.add(inverses_[j] > 0.0 ? inverses_[j] : simd::broadcast(1));
    return -2.0 * total.value();
  }

  // From `n_pivots` on: the square that is left of each place's column, once the pivots are fitted.
  const Packs& squares_left(const Products& products) {
    for (std::size_t place = plan.n_pivots; place < work_.size(); ++place)
      work_[place] = products[plan.columns[place]];
    for (std::size_t at = 0; at < entries_.size(); ++at)
      if (plan.rows[at] >= plan.n_pivots) work_[plan.rows[at]] -= entries_[at] * entries_[at];
    return work_;
  }

  // Up to `pivot`: the combination of the pivots' columns that has a unit coordinate along it
  // alone.
  const Packs& dual(Index pivot) {
    work_[pivot] = inverses_[pivot];
    for (Index j = pivot - 1; j >= 0; --j) {
      Pack total{};
      for (Index at = plan.starts[j] + 1; plan.rows[at] <= pivot; ++at)
        total -= entries_[at] * work_[plan.rows[at]];
      work_[j] = total * inverses_[j];
    }
    return work_;
  }

  const Elimination& plan;
  const Index first_tested;

 private:
  Packs entries_, inverses_, work_;
};

}  // namespace genecurve::mixed
