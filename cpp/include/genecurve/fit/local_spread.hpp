// Where along each curve the scores vary more than the gene's one scale says. Real genes are
// noisiest where they switch on, and a contrast that rests on that stretch must allow for it.
// Otherwise the trial's "paul2015, cells split, logs" is liberal.
#pragma once

#include "genecurve/fit/likelihood.hpp"

namespace genecurve {

class LocalSpread {
  using Pack = simd::Pack;

 public:
  explicit LocalSpread(const Design& design) : factors_(design.n_rows()), design_(design) {
    Index n_knots = 0;
    for (const Curve& curve : design.curves)
      first_knot_.push_back(n_knots), n_knots += curve.n_pieces() + 1;
    first_knot_.push_back(n_knots), knots_.resize(n_knots);
  }

  // As of the likelihood's last evaluation, with `forms` as in residual_scale. Returns a factor on
  // each row's variance, or null if all are 1. They are measured at the knots, and are linear in
  // between.
  template <class Family>
  const Vector* measure(const Likelihood<Family>& likelihood, const Vector& forms, double scale) {
    const auto at = likelihood.derivatives();
    const auto squares = likelihood.squared_scores();
    std::fill(knots_.begin(), knots_.end(), Knot{});
    for_each_slice([&](Range rows, Knot& left, Knot& right) {
      Knot before = left, after = right;
      for (Index i = rows.begin; i < rows.end; i += simd::lanes) {
        const Pack u = simd::load(&design_.position[i]), one = at(i).expected;
        const Pack weight = simd::load(&likelihood.cell_weights()[i]), observed = squares(i);
        const Pack left_over =
            simd::max(1.0 - weight * one * simd::load(&forms[i]), simd::broadcast(0.1));
        const Pack expected = one * left_over * simd::load(&likelihood.response().weight[i]);
        // The variance of a squared score. Counts have a longer tail the less they tell.
        const Pack noise = 2.0 * expected * weight * (one + 1.0 * Family::counts);
        before.add((1.0 - u) * (1.0 - u), observed, expected, noise);
        after.add((1.0 + u) * (1.0 + u), observed, expected, noise);
      }
      left = before, right = after;
    });
    // Skewed counts vary least where their mean errs low, so their variance is only ever raised.
    if (!set_factors(scale, Family::counts ? 1 : 0.3)) return nullptr;
    for_each_slice([&](Range rows, const Knot& left, const Knot& right) {
      factors_.segment(rows.begin, rows.size()) =
          (left.factor + right.factor) / 2 +
          (right.factor - left.factor) / 2 *
              design_.position.segment(rows.begin, rows.size()).array();
    });
    return &factors_;
  }

  // The mean of the last factors on these curves.
  double mean_factor(Range curves) const {
    double sum = 0, total = 0;
    for (Index j = first_knot_[curves.begin]; j < first_knot_[curves.end]; ++j)
      sum += simd::sum(knots_[j].expected) * knots_[j].factor,
          total += simd::sum(knots_[j].expected);
    return total > 0 ? sum / total : 1;
  }

 private:
  struct Knot {
    Pack observed{}, expected{}, noise{};
    double factor = 1;

    void add(Pack near, Pack own_observed, Pack own_expected, Pack own_noise) {
      observed += near * own_observed, expected += near * own_expected;
      noise += near * near * own_noise;
    }
  };

  // Each is a common base plus the knot's excess over it. An excess within chance is dropped, so
  // that an even spread costs no power, and a clear one is kept almost whole (Breiman's garrote).
  // The base then gives way, so that the factors still average 1, or that row is conservative.
  bool set_factors(double scale, double least_base) {
    double base = 1;
    for (int round = 0; round < 5; ++round) {
      double excesses = 0, total = 0;
      for (Knot& knot : knots_) {
        const double expected = simd::sum(knot.expected);
        const double raw = simd::sum(knot.observed) / (scale * expected) - base;
        const double chance = 2 * std::abs(simd::sum(knot.noise)) / (expected * expected);
        const double excess = expected > 0 && raw > std::sqrt(chance) ? raw - chance / raw : 0;
        knot.factor = base + excess, excesses += expected * excess, total += expected;
      }
      if (excesses == 0) return false;
      if (least_base == 1) break;
      base = std::max(1 - excesses / total, least_base);
    }
    return true;
  }

  template <class Visit>
  void for_each_slice(Visit visit) {
    for (const Strand& strand : design_.layout.whole)
      for (Index at = strand.slices.begin; at < strand.slices.end; ++at) {
        const Slice& slice = design_.layout.slices[at];
        Knot* left = &knots_[first_knot_[strand.curve] + slice.piece];
        visit(slice.rows, left[0], left[1]);
      }
  }

  Vector factors_;
  const Design& design_;
  std::vector<Index> first_knot_;  // Of each curve, and then their number.
  std::vector<Knot> knots_;
};

}  // namespace genecurve
