#include <random>

#include "check.hpp"
#include "genecurve/curves.hpp"

using namespace genecurve;

void vector_maths_matches_the_standard_library() {
  for (double x = -40; x < 40; x += 0.37) {
    CHECK(std::abs(simd::exp(simd::broadcast(x))[0] / std::exp(x) - 1) < 1e-13);
    CHECK(std::abs(simd::log(simd::broadcast(std::exp(x)))[simd::lanes - 1] - x) < 1e-12);
  }
}

void splines_sum_to_one() {
  const Vector knots{{0, 0.1, 0.5, 2}}, times = Vector::LinSpaced(31, 0, 2);
  for (int degree = 0; degree <= 3; ++degree)
    CHECK(bspline(knots, degree).evaluate(times).rowwise().sum().isOnes(1e-12));
}

// No size is a multiple of the register width, so that every loop meets its padding.
void curves_find_the_truth(Index n, Index k) {
  std::mt19937 rng(n);
  const Vector time = Vector::LinSpaced(n, 10, 12), offset = (37 * time).array().sin() / 2;
  const Vector truth = 3 + (2 * time).array().sin();
  Matrix counts = Matrix::Zero(n, 4);
  for (Index i = 0; i < n; ++i) {
    const double mean = std::exp(truth[i] + offset[i]) * std::gamma_distribution(8.0, 0.125)(rng);
    counts(i, 0) = std::poisson_distribution(mean)(rng);
    counts(i, 1) = i > n / 2 ? 1e4 * counts(i, 0) : 0;
  }
  counts(n - 1, 2) = 52;

  const Curves curves(time, offset, k);
  const std::vector<CurveFit> fits = curves.fit(counts);
  const auto [link, se] = curves.predict(fits[0], time);
  CHECK(((link - truth).array().abs() < 4 * se.array()).all());
  CHECK(se.maxCoeff() < 3 / std::sqrt(n) &&
        std::abs(fits[0].kappa - std::log(8)) < 8 / std::sqrt(n));
  CHECK(fits[1].status == Status::ok && curves.predict(fits[1], time).link[0] < 0);
  CHECK(fits[3].status == Status::all_zero && curves.predict(fits[3], time).link.hasNaN());
  CHECK(curves.predict(fits[0], Vector{{9.0, 13.0}}).link.array().isNaN().all());

  CHECK(is_refused([&] { curves.fit(-counts); }));
  CHECK(is_refused([&] { curves.fit(counts.topRows(3)); }));
  CHECK(is_refused([&] { Curves(time, offset, n + 1); }));
  CHECK(is_refused([&] { Curves(time / 0.0, offset); }));
  check_embeddable([&] { return curves.fit(counts.leftCols(1))[0].coefficients.mean; });
}

int main() {
  vector_maths_matches_the_standard_library();
  splines_sum_to_one();
  curves_find_the_truth(19, 5);
  curves_find_the_truth(301, 9);
}
