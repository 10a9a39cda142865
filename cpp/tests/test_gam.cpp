#include <random>

#include "check.hpp"
#include "genecurve/family/negative_binomial.hpp"
#include "genecurve/gam/gam_fitter.hpp"

using namespace genecurve;

// Correlated counts of five subjects, whose levels are eliminated or else are shared columns.
int main() {
  constexpr int n_subjects = 5, n_times = 7, n = n_subjects * n_times;
  Matrix x = Matrix::Zero(n, 2 + n_subjects);
  Vector gaps(n);
  Matrix counts(2, n);
  std::mt19937 random(1);
  for (int i = 0; i < n; ++i) {
    x(i, 0) = x(i, 2 + i / n_times) = 1, x(i, 1) = i % n_times - 3;
    gaps[i] = i % n_times ? 1 : HUGE_VAL;
    counts(0, i) = 0;
    counts(1, i) =
        std::round(std::exp(4 + 0.3 * x(i, 1) + 0.2 * (i / n_times) + random() % 9 / 30.));
  }
  const Indices starts = Indices::LinSpaced(n_subjects + 1, 0, n_subjects);
  const std::vector<Smooth> levels{{starts.head(n_subjects).array() + 2, Vector::Ones(n_subjects)}};

  const auto fit = [&](const SampleDesign& design) {
    const Gam model{design, Vector::Zero(n), levels, Vector::Constant(x.cols(), 1e-3), gaps};
    GamFitter<NegativeBinomial> fitter(model, {{0.5}, false});
    CHECK(fitter.fit(counts.row(0), {}).status == Status::all_zero);
    const GamFit& found = fitter.fit(counts.row(1), {});
    CHECK(found.status == Status::ok && std::abs(found.smoothed.mean[1] - 0.3) < 0.03);
    return found.smoothed.mean;
  };
  const SampleDesign by_subject(x.leftCols(2), Matrix::Ones(n, 1), starts * n_times,
                                starts.array() + 2);
  CHECK(fit(by_subject).isApprox(fit(SampleDesign(x)), 1e-6));
  check_embeddable([&] { return fit(by_subject); });
}
