#include <random>

#include "check.hpp"
#include "genecurve/family/negative_binomial.hpp"
#include "genecurve/gam/gam_fitter.hpp"

using namespace genecurve;

// Subjects of unequal size, over several batches.
void check_products() {
  const Indices row_starts{{0, 3, 140, 150, 290, 301}}, column_starts{{3, 5, 7, 9, 11, 13}};
  const Matrix shared = Matrix::Random(301, 3), own = Matrix::Random(301, 2);
  const SampleDesign design(shared, own, row_starts, column_starts);
  Matrix x = Matrix::Zero(301, 13), work;
  x.leftCols(3) = shared;
  for (const auto& [rows, columns] : design.subjects)
    x.block(rows.begin, columns.begin, rows.size(), 2) = own.middleRows(rows.begin, rows.size());

  const Vector weights = Vector::Random(301).cwiseAbs(), r = Vector::Random(301);
  const Vector v = Vector::Random(13);
  const Matrix dense = x.transpose() * weights.asDiagonal() * x;
  SampleGram gram(design);
  Vector projection(13), forms(simd::padded(301));
  design.accumulate(weights, r, work, gram.entries, projection);
  CHECK((gram * v).isApprox(dense * v) && projection.isApprox(x.transpose() * r));
  design.quadratic_forms(gram.entries, work, forms);
  CHECK(forms.head(301).isApprox((x * dense * x.transpose()).diagonal()));
}

// Correlated counts of five subjects, whose levels are eliminated or else are shared columns.
int main() {
  check_products();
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
