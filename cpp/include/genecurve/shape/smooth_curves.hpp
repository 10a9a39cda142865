// The best smooth curve through a gene, which a step or a bend has to match.
//
// Polynomials suit any slow change. A decay, a sigmoid or a peak would cost them many terms, and a
// staircase would win by default, so those three have families of their own.
#pragma once

#include <algorithm>
#include <array>

#include "genecurve/shape/criterion.hpp"

namespace genecurve::shape {

class SmoothCurves {
 public:
  // What a smooth curve would take the place of.
  struct Rival {
    double first, last;  // Its first and last breaks, on a scale of 0 to 1.
    Complexity least;    // No curve is charged less, so that none wins on its charge alone.
    Complexity decay;    // The exception: what a curve that levels off exponentially is charged.
  };

  SmoothCurves(const Samples& samples, Index n_times)
      : time_(samples.unit_time()),
        degree_(std::min<Index>({n_times - 2, n_times / 2 + 1, 24})),
        narrowest_(std::max(1.2 / n_times, 0.005)),
        polynomial_(samples, std::max<Index>(degree_, 0)),
        curve_(samples, 3),
        criterion_(curve_, samples.size()) {
    const Eigen::ArrayXd x = 2 * time_ - 1;
    Eigen::ArrayXd before = Eigen::ArrayXd::Ones(x.size()), chebyshev = x;
    for (Index j = 0; j < degree_; ++j) {
      polynomial_.set_column(polynomial_.n_base + j, chebyshev);
      before = 2 * x * chebyshev - before, before.swap(chebyshev);
    }
  }

  const Contender& fit(const Eigen::Ref<const Vector>& y, const KappaPrior& prior,
                       const Rival& rival) {
    best_.criterion = HUGE_VAL, least_ = rival.least;
    if (degree_ < 2) return best_;
    polynomial_.load(y, prior), curve_.load(y, prior);
    fit_polynomial();
    if (degree_ < 3) return best_;
    const double middle = (rival.first + rival.last) / 2, span = rival.last - rival.first;
    // A slow exponential is all but a quadratic, so it matters only if it is the cheaper.
    if (rival.first < 0.3 || rival.decay.charge < charged(2).charge)
      fit_family(Family::exponential, 0, rival.first / 2, rival.decay);
    if (rival.last > 0.7) fit_family(Family::exponential, 1, (1 - rival.last) / 2, charged(2));
    fit_family(Family::sigmoid, middle, std::max(span / 4, 1.25 * narrowest_), charged(3));
    if (span > 0) fit_family(Family::peak, middle, span / 2.5, charged(3));
    return best_;
  }

 private:
  enum class Family { exponential, sigmoid, peak };

  Complexity charged(Index parameters) const {
    const Complexity own = criterion_.plain(parameters);
    return own.charge > least_.charge ? own : least_;
  }

  void offer(Regression& regression, Index parameters, Complexity charge) {
    const double value = criterion_(regression.fit(regression.n_base + parameters), charge);
    if (!(value < best_.criterion)) return;
    best_.criterion = value, best_.noise = regression.estimate(regression.n_base + parameters);
    best_.link = regression.fitted(regression.n_base + parameters);
  }

  // The degree is chosen in the working model, where the fits are nested.
  void fit_polynomial() {
    polynomial_.start();
    double squares = polynomial_.project(polynomial_.n_base + degree_), least = HUGE_VAL;
    Index best = 2;
    for (Index degree = degree_; degree >= 2; --degree) {
      const double value = criterion_(polynomial_.deviance_of(squares), charged(degree));
      if (value < least) least = value, best = degree;
      squares += std::pow(polynomial_.working.scores[polynomial_.n_base + degree - 1], 2);
    }
    offer(polynomial_, best, charged(best));
  }

  // Gauss-Newton on the width and the centre. The curve with its derivatives in them is itself a
  // smooth curve with as many parameters, so the last step needs no check.
  void fit_family(Family family, double centre, double width, Complexity charge) {
    const Index base = curve_.n_base, moves = family != Family::exponential;
    const double narrowest = narrowest_ * (family == Family::peak      ? 1.25
                                           : family == Family::sigmoid ? 1
                                                                       : 0.25);
    curve_.start();
    width = std::max(width, narrowest);
    for (int iteration = 0;; ++iteration) {
      set_columns(family, centre, width);
      curve_.project(base + 2 + moves);
      curve_.working.coefficients(base + 2 + moves, curve_.coefficients);
      const double height = curve_.coefficients[base];
      const auto step = [&](Index j) {
        return std::clamp(curve_.coefficients[j] / height, -1., 1.);
      };
      const double shift = moves ? step(base + 1) : 0, stretch = step(base + 1 + moves);
      const double next = std::clamp(width * std::exp(stretch), narrowest, 2.0);
      if (iteration == 5 || !(std::abs(shift) + std::abs(std::log(next / width)) > 0.1)) {
        // Far from its optimum the derivative is no longer a change of width, but another shape.
        if (std::abs(stretch) > 0.2)
          curve_.set_column(base + 1 + moves, Vector::Zero(time_.size()));
        break;
      }
      centre = std::clamp(centre + shift * width, 0.0, 1.0), width = next;
    }
    offer(curve_, 2 + moves, charge);
  }

  void set_columns(Family family, double centre, double width) {
    const Index base = curve_.n_base;
    z_ = (time_ - centre) / width;
    if (family == Family::exponential) {
      value_ = (-z_.abs().min(40.0)).exp();
      curve_.set_column(base, value_), curve_.set_column(base + 1, value_ * z_.abs());
      return;
    }
    if (family == Family::sigmoid)
      value_ = 1 / (1 + (-z_.max(-40.0).min(40.0)).exp()), slope_ = value_ * (value_ - 1);
    else
      value_ = (-(z_.square() / 2).min(40.0)).exp(), slope_ = value_ * z_;
    curve_.set_column(base, value_), curve_.set_column(base + 1, slope_);
    curve_.set_column(base + 2, slope_ * z_);
  }

  Eigen::ArrayXd time_, z_, value_, slope_;
  Index degree_;
  double narrowest_;
  Regression polynomial_, curve_;
  Criterion criterion_;
  Complexity least_{};
  Contender best_;
};

}  // namespace genecurve::shape
