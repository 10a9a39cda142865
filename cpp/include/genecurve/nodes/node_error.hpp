// How far a fit on nodes may be from the fit on cells.
//
// Dropping the highest degree of the interpolation would change the sums by an amount that the
// gene's own data show. That change is several times the error with the degree kept.
#pragma once

#include "genecurve/fit/solver.hpp"

namespace genecurve {

struct NodeError {
  double coefficients;  // In standard errors, for the worst contrast.
  double kappa_slope;
  double scale;  // Relative; see residual_scale.hpp.

  bool suits_curves() const { return coefficients < 0.025; }

  // The floor is for a kappa that the data say next to nothing about.
  bool suits_dispersion(double kappa_precision) const {
    return kappa_slope < 0.006 * (kappa_precision + 1e-3) && scale < 0.01;
  }
};

class NodeCheck {
 public:
  explicit NodeCheck(const Design& design)
      : design_(design),
        nodes_(design.nodes),
        top_sums_(Vector::Zero(nodes_.empty() ? 0 : design.n_rows())),
        top_squares_(top_sums_),
        information_(top_sums_),
        score_(design.n_columns()),
        step_(design.n_columns()),
        box_weights_(Vector::Zero(nodes_.n_boxes())) {
    for (int slot = 0; slot < nodes_.n_box_slots(); ++slot)
      if (const int row = nodes_.row_of_slot[slot]; row >= 0)
        box_weights_[slot / nodes_.box_size()] += design.weight[row];
  }

  // `slots` holds the gene's sums and its sums of squares. Returns false if the values vary so
  // little that rounding could hide whether they vary at all.
  bool load(const Matrix& slots) {
    take_top(slots.col(0).data(), top_sums_);
    take_top(slots.col(1).data(), top_squares_);
    squares_ = slots.col(1).sum();
    return squares_ - std::pow(slots.col(0).sum(), 2) / design_.weight.sum() > 1e-9 * squares_;
  }

  // As of the solver's last evaluation and inverse.
  template <class Family>
  NodeError measure(Solver<Likelihood<Family>>& solver) {
    auto& likelihood = solver.likelihood;
    const auto at = likelihood.derivatives();
    const auto line = likelihood.score_line();
    simd::Pack slope{}, squares{}, expected{}, steepest{};
    likelihood.products().project(
        [&](Index i) {
          const auto [per_value, at_zero] = line(i);
          const simd::Pack score = simd::load(&top_sums_[i]) * per_value;
          const simd::Pack m = simd::load(&design_.weight[i]);
          slope += score;
          squares += simd::load(&top_squares_[i]) * per_value * per_value + 2.0 * score * at_zero;
          expected += m * at(i).expected;
          steepest = simd::max(steepest, per_value);
          simd::store(&information_[i], at(i).expected);
          return score;
        },
        score_);
    solver.inverse.solve(score_, step_);
    // Values that are far from zero, for their spread, lose their squares to rounding.
    const double rounding = Family::counts ? 0 : 1e-12 * squares_ * steepest[0] * steepest[0];
    return {std::sqrt(score_.dot(step_) + quadrature_error()),
            Family::has_kappa ? std::abs(simd::sum(slope)) : 0,
            (std::abs(simd::sum(squares)) + rounding) / simd::sum(expected)};
  }

 private:
  using Four = Eigen::Array4d;

  // The part of the sums at the nodes that the highest degree on each axis alone sees.
  void take_top(const double* slots, Vector& result) const {
    const int size = nodes_.box_size();
    double total[most_slots];
    for (int box = 0, first = 0; first < nodes_.shares.size(); ++box, first += size) {
      for (int axis = 0; axis < nodes_.n_axes; ++axis) {
        const double* tops = &nodes_.tops(first, axis);
        nodes_.sum_lines(axis, nodes_.rule(box, axis).top, slots + first, [&](int at, Four sums) {
          sums *= Four::Map(tops + at);
          Four::Map(total + at) = axis == 0 ? sums : Four(Four::Map(total + at) + sums);
        });
      }
      for (int slot = 0; slot < size; ++slot)
        if (const int row = nodes_.row_of_slot[first + slot]; row >= 0) result[row] = total[slot];
    }
  }

  // The terms that do not involve the counts are summed to twice the degree, so their relative
  // error goes as the square of the top degree's share of the information. In squared SEs.
  double quadrature_error() const {
    const int size = nodes_.box_size();
    // The link is a cubic in time, but a line along the other axes, where the terms fall off
    // faster.
    constexpr double factors[most_axes] = {0.005, 2, 0.05, 0.05};
    double values[most_slots], error = 0;
    for (int box = 0; box < box_weights_.size(); ++box) {
      const double* shares = &nodes_.shares[box * size];
      const int* rows = &nodes_.row_of_slot[box * size];
      // A slot with no row has no share either.
      for (int slot = 0; slot < size; ++slot) values[slot] = information_[std::max(rows[slot], 0)];
      Four means = Four::Zero(), tops = Four::Zero();
      for (int at = 0; at < size; at += 4) means += Four::Map(shares + at) * Four::Map(values + at);
      for (int axis = 0; axis < nodes_.n_axes; ++axis) {
        const GaussRule& rule = nodes_.rule(box, axis);
        nodes_.sum_lines(axis, rule.weights.cwiseProduct(rule.top), values, [&](int at, Four sums) {
          tops += factors[axis] * sums.square() * Four::Map(shares + at);
        });
      }
      const double mean = means.sum(), relative = tops.sum() / (mean * mean + 1e-300);
      error += box_weights_[box] * mean * relative * relative;
    }
    return error;
  }

  const Design& design_;
  const NodeSums& nodes_;
  Vector top_sums_, top_squares_, information_, score_, step_, box_weights_;
  double squares_ = 0;
};

}  // namespace genecurve
