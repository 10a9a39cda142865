// Changes in mean and covariance: a segment's size times the log determinant of its covariance.
#pragma once

#include <algorithm>

#include "genecurve/changepoint/cost.hpp"

namespace genecurve::changepoint {

class NormalCost final : public Cost {
 public:
  using Cost::Cost;

  void load(const Series& series) override {
    const Index genes = series.cols();
    Matrix y = series;
    sums_.resize(line.end + 1, genes), products_.resize(line.end + 1, genes * (genes + 1) / 2);
    floors_.resize(genes), factor_.resize(genes, genes);
    for (Index a = 0, pair = 0; a < genes; ++a) {
      y.col(a).array() -= centre(y.col(a));
      // Keeps a constant stretch finite: too small to matter beside the data, but above rounding.
      const double variance = y.col(a).squaredNorm() / y.rows();
      floors_[a] = variance > 0 ? std::clamp(1e-6, 1e-12 * variance, 1e-6 * variance) : 1;
      line.accumulate(&sums_(0, a), [&](int i) { return y(i, a); });
      for (Index b = 0; b <= a; ++b)
        line.accumulate(&products_(0, pair++), [&](int i) { return y(i, a) * y(i, b); });
    }
  }

  double segment(int from, int to) const override {
    const double size = static_cast<double>(line.size(from, to)), share = 1 / size;
    const auto mean = [&](const Matrix& sums, Index j) {
      return (sums(to, j) - sums(from, j)) * share;
    };
    if (sums_.cols() == 1) {
      const double variance = mean(products_, 0) - mean(sums_, 0) * mean(sums_, 0);
      return size * std::log(std::max(variance, 0.0) + floors_[0]);
    }
    // An LDL' factorisation, with L below the diagonal and LD above it.
    double log_determinant = 0;
    for (Index a = 0, pair = 0; a < sums_.cols(); ++a)
      for (Index b = 0; b <= a; ++b) {
        double rest = mean(products_, pair++) - mean(sums_, a) * mean(sums_, b);
        for (Index c = 0; c < b; ++c) rest -= factor_(c, a) * factor_(b, c);
        if (b < a)
          factor_(b, a) = rest, factor_(a, b) = rest / factor_(b, b);
        else
          log_determinant += std::log(factor_(a, a) = std::max(rest, 0.0) + floors_[a]);
      }
    return size * log_determinant;
  }

  // A few values can have almost no variance.
  void run(const Pass& pass) override {
    TreeFrontier<NormalCost> frontier(*this, 2 + static_cast<int>(sums_.cols()));
    sweep(frontier, line, pass);
  }

  double unit(double) const override { return 1; }

 private:
  Matrix sums_, products_;
  Vector floors_;
  mutable Matrix factor_;
};

}  // namespace genecurve::changepoint
