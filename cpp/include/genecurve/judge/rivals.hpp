// The rivals of every step and bend that need no search, under one drift: a Gaussian process,
// averaged over its scales, and one bend, summed over a grid. The genes share their algebra.
#pragma once

#include "genecurve/judge/knots.hpp"
#include "genecurve/judge/places.hpp"
#include "genecurve/judge/random_curves.hpp"

namespace genecurve::judge {

// Hinges at a grid of places. At the knots, each is a mixture of the hinges at the two beside it.
class HingeGrid {
 public:
  static constexpr Index size = 96;

  HingeGrid() = default;

  // The hinge at each knot is a column of coordinates.
  explicit HingeGrid(RowMajor at_knots) : at_knots_(std::move(at_knots)) {
    for (Index j = 0; j < size; ++j) {
      const double position = (j + 0.5) / size * (at_knots_.cols() - 1);
      const Index knot = static_cast<Index>(position);
      const double right = position - knot;
      const double length =
          ((1 - right) * at_knots_.col(knot) + right * at_knots_.col(knot + 1)).norm();
      const double scale = length > 0 ? 1 / length : 0;
      mixtures_[j] = {knot, (1 - right) * scale, right * scale};
    }
  }

  // What each hinge leaves, if it is added to a fit that leaves `before` and is orthogonal to it.
  void leave(const Wide* coordinates, const Wide& before, Wide* left, Wide* at_knots) const {
    simd::multiply(coordinates, at_knots_, at_knots);
    for (const auto& [knot, own, next] : mixtures_) {
      const Wide product = own * at_knots[knot] + next * at_knots[knot + 1];
      *left++ = floored(before - product * product);
    }
  }

 private:
  struct Mixture {
    Index knot;
    double own, next;
  };

  RowMajor at_knots_;
  std::array<Mixture, size> mixtures_{};
};

struct BendEvidence {
  Wide free, plateau;  // The second is level on one side.
};

class Rivals {
 public:
  Rivals(const Observations& observations, const Knots& knots, Drift drift)
      : knots(knots),
        whitener(observations, drift),
        steps(whitener),
        likelihoods(observations.df()),
        one_column(likelihoods, simd::widened(1)),
        two_columns(likelihoods, simd::widened(2)) {
    const Matrix from_knots = choose_coordinates();
    make_processes(from_knots);
    make_hinges(from_knots);
  }

  Index n_coordinates() const { return from_sums.cols(); }

  // Of whitened curves. The products are those of `Whitener::back`.
  void knot_sums(const Packs& whitened, Packs& products, Pack* sums) const {
    whitener.back(whitened, products);
    knots.add_up([&](int i) { return products[i]; }, sums);
  }

  // `work` is room to work in.
  BendEvidence bends(const Wide* coordinates, const Wide& after_line, Wides& work) const {
    constexpr Index size = HingeGrid::size;
    if (const std::size_t needed = 2 * size + knots.size(); work.size() < needed)
      work.resize(needed);
    Wide *left = work.data(), *at_knots = left + 2 * size;
    beyond_line_.leave(coordinates, after_line, left, at_knots);
    const Wide free = two_columns.over_places(left, size);
    late_.leave(coordinates, simd::widened(1), left, at_knots);
    early_.leave(coordinates, simd::widened(1), left + size, at_knots);
    return {free, one_column.over_places(left, 2 * size)};
  }

  const Knots& knots;
  const Whitener whitener;
  const StepFinder steps;
  const Likelihoods likelihoods;
  const Columns one_column, two_columns;
  // From a curve's `knot_sums` to the coordinates of the part of it that curves through the knots
  // can fit. There, lengths and angles are those of the whitened curves.
  RowMajor from_sums;
  std::vector<Process> processes;
  Vector kernel_scales;  // These bring each kernel to a strength of 1.

 private:
  // Returns the map from a curve's values at the knots to its coordinates.
  Matrix choose_coordinates() {
    const Index size = knots.size();
    RowMajor gram(size, size);
    Packs curves, whitened, sums(size);
    for_each_tile<Pack>(size, [&](const Tile<Pack>& tile) {
      knots.tents(tile.of([](Index knot) { return knot; }), curves);
      whitener.whiten([&](int i) { return curves[i]; }, whitened);
      knot_sums(whitened, curves, sums.data());
      tile.put(sums.data(), gram);
    });
    simd::SymmetricEigen eigen(size);
    for (Index i = 0; i < size; ++i)
      for (Index j = 0; j <= i; ++j) eigen.set(i, j, simd::broadcast(gram(i, j)));
    eigen.solve();
    const Genes order = largest_first(eigen, size, 0);
    const auto [sizes, axes] = leading(eigen, order, 0, 1e-10 * eigen.value(order[0])[0], size);
    from_sums = axes * sizes.cwiseSqrt().cwiseInverse().asDiagonal();
    return axes * sizes.cwiseSqrt().asDiagonal();
  }

  void make_processes(const Matrix& from_knots) {
    const Index size = knots.size(), count = n_coordinates();
    simd::SymmetricEigen eigen(count);
    Packs kernel(size * size), column(size);
    kernel_scales.resize(knots.kernels.rows());
    for_each_tile<Pack>(knots.kernels.rows(), [&](const Tile<Pack>& tile) {
      for (Index i = 0, entry = 0; i < size; ++i)
        for (Index j = 0; j <= i; ++j)
          kernel[i * size + j] = kernel[j * size + i] = tile.column(knots.kernels, entry++);
      Pack trace{};
      for (Index j = 0; j < count; ++j) {
        for (Index i = 0; i < size; ++i)
          column[i] = dot(&kernel[i * size], &from_knots(0, j), size);
        for (Index i = 0; i < j; ++i) eigen.set(i, j, dot(column.data(), &from_knots(0, i), size));
        const Pack diagonal = dot(column.data(), &from_knots(0, j), size);
        eigen.set(j, j, diagonal);
        trace += diagonal;
      }
      eigen.solve();
      tile.put(1.0 / trace, kernel_scales, 0);
      for (Index lane = 0; lane < tile.count; ++lane) {
        // An eigenvalue with a smaller share of the sum than this is rounding.
        auto [variances, directions] = leading(eigen, largest_first(eigen, count, lane), lane,
                                               1e-15 * trace[lane], Process::most_directions);
        const double log_prior = knots.log_priors[tile.genes[lane]] - std::log(n_strengths);
        processes.emplace_back(likelihoods, variances / trace[lane], std::move(directions),
                               log_prior);
      }
    });
  }

  void make_hinges(const Matrix& from_knots) {
    const Vector line = from_knots.transpose().lazyProduct(knots.unit).normalized();
    const Matrix after = knots.unit.replicate(1, knots.size()).rowwise() - knots.unit.transpose();
    const Matrix rising = after.cwiseMax(0), falling = (-after).cwiseMax(0);
    RowMajor late = from_knots.transpose().lazyProduct(rising);
    late_ = HingeGrid(late);
    early_ = HingeGrid(from_knots.transpose().lazyProduct(falling));
    for (Index j = 0; j < late.cols(); ++j) late.col(j) -= line.dot(late.col(j)) * line;
    beyond_line_ = HingeGrid(std::move(late));
  }

  static Genes largest_first(const simd::SymmetricEigen& eigen, Index size, Index lane) {
    Genes order(size);
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(),
              [&](Index a, Index b) { return eigen.value(a)[lane] > eigen.value(b)[lane]; });
    return order;
  }

  // Up to `most` of a lane's eigenvalues that are above `least`, and their vectors as columns.
  static std::pair<Vector, RowMajor> leading(const simd::SymmetricEigen& eigen, const Genes& order,
                                             Index lane, double least, Index most) {
    const Index size = order.size();
    Index count = 0;
    while (count < std::min(most, size) && eigen.value(order[count])[lane] > least) ++count;
    Vector values(count);
    RowMajor vectors(size, count);
    for (Index j = 0; j < count; ++j) {
      values[j] = eigen.value(order[j])[lane];
      for (Index i = 0; i < size; ++i) vectors(i, j) = eigen.vector(order[j])[i][lane];
    }
    return {std::move(values), std::move(vectors)};
  }

  HingeGrid beyond_line_, late_, early_;
};

}  // namespace genecurve::judge
