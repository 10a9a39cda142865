#include <random>

#include "check.hpp"
#include "genecurve/curves.hpp"
#include "genecurve/fit/block.hpp"
#include "genecurve/fit/donor_pilot.hpp"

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

void the_association_statistic_has_its_null_mean() {
  constexpr Index n = 120, n_flat = 60;
  std::mt19937 rng(1);
  const Vector time = Vector::LinSpaced(n, 0, 1);
  const Matrix counts = Matrix::NullaryExpr(n, n_flat + 2, [&](Index i, Index gene) {
    if (gene > n_flat) return 0;
    return std::poisson_distribution(gene < n_flat ? 5.0 : 3 + 5 * time[i])(rng);
  });
  const std::vector<CurveFit> fits = Curves(time, Vector::Zero(n), 5).fit(counts);
  double total = 0, mean = 0, variance = 0;
  for (Index gene = 0; gene < n_flat; ++gene) {
    const auto& [statistic, weights, df] = fits[gene].association;
    CHECK(weights.size() == 4 && df > n - 6);
    total += statistic, mean += weights.sum(), variance += 2 * weights.squaredNorm();
  }
  CHECK(std::abs(total - mean) < 3 * std::sqrt(variance));
  CHECK(fits[n_flat].association.statistic > 25);
  CHECK(std::isnan(fits[n_flat + 1].association.statistic));
}

// The other parameters pull lambda up for five rounds and down for one, without end.
void the_smoothing_search_ends_a_cycle() {
  const Smooth smooth{Indices::Zero(1), Vector::Ones(1)};
  SmoothingSearch search(smooth);
  search.reset(1);
  double before = 0;
  for (int round = 0; round < 31; ++round) {
    before = search.log_lambda;
    const Vector variance{{1 / (100 + std::exp(before))}}, beta{{round % 6 ? 0.0 : 10.0}};
    search.drop_anchor();
    search.update(beta, variance, Vector::Zero(1), false);
  }
  CHECK(std::abs(search.log_lambda - before) < 0.1);
}

constexpr int curve_size = 5;

// Every cell is on both of two curves, and has a donor and a continuous covariate.
DesignInput shared_cells(int n, int n_donors) {
  Matrix level_first = Matrix::Identity(curve_size, curve_size);
  level_first.col(0).setOnes();
  const Basis basis = bspline(Vector{{0, 0.5, 1}}, 3).combined(level_first);
  const Vector time = Vector::LinSpaced(n, 0, 1), share = 0.5 + 0.4 * (997 * time).array().sin();
  DesignInput input;
  input.curves = {basis, basis};
  input.cell = Indices::LinSpaced(n, 0, n - 1).replicate(2, 1);
  input.curve = Indices::NullaryExpr(2 * n, [n](Index row) { return row >= n; });
  input.time = time.replicate(2, 1);
  input.weight = (Vector(2 * n) << share, 1 - share.array()).finished();
  input.offset = (1511 * time).array().sin().abs() / 2;
  input.continuous = (2503 * time).array().sin();
  input.stratum = Indices::NullaryExpr(n, [n_donors](Index cell) { return cell % n_donors; });
  for (int donor = 0; donor < n_donors; ++donor) input.levels.push_back({{donor, 1.0}});
  input.donor = Indices::LinSpaced(n_donors, 0, n_donors - 1);
  input.reference = Vector::Zero(n_donors + 1);
  return input;
}

// With few donors the curves are eliminated, and with many the donors' levels.
void the_arrow_is_the_inverse(int n_donors) {
  const Design design(shared_cells(301, n_donors));
  const Index size = design.n_columns();
  Vector right(size), solved(size), penalty = Vector::LinSpaced(size, 1, 2);
  const Fold& fold = design.fold;
  CHECK(fold.n_rows() == (n_donors < 8 ? size : size - n_donors + 1));
  Matrix h = fold.zero();
  const auto terms = [&](Index i) {
    return RowTerms{simd::load(&design.offset[i]), simd::load(&design.weight[i])};
  };
  Products(design).accumulate(terms, right, h);
  ArrowInverse inverse(design);
  CHECK(inverse.compute(h, penalty));
  const Indices all = Indices::LinSpaced(size, 0, static_cast<int>(size) - 1);
  const Matrix dense = fold.block(h, all, all), whole = dense + Matrix(penalty.asDiagonal());
  const Matrix expected = whole.llt().solve(Matrix::Identity(size, size));
  inverse.solve(right, solved);
  CHECK((whole * solved).isApprox(right, 1e-9) && fold.times(h, right).isApprox(dense * right));
  CHECK(inverse.variances().isApprox(expected.diagonal(), 1e-9));
  const Matrix entries = fold.block(inverse.entries(), all, all);
  CHECK(entries.cwiseProduct(dense).isApprox(expected.cwiseProduct(dense), 1e-9));
  CHECK(fold.diagonal_of_product(inverse.full(), h).isApprox((expected * dense).diagonal(), 1e-9));
  CHECK(!fold.is_empty() || inverse.full().isApprox(expected, 1e-9));
  CHECK(!inverse.compute(-h, penalty));
}

// Strata of one to hundreds of cells, so that some share their slices and some span several.
void products_are_those_of_the_model_matrix(int n_continuous) {
  constexpr int n = 1500, n_strata = 23;
  DesignInput input = shared_cells(n, n_strata);
  input.stratum = Indices::NullaryExpr(
      n, [](Index cell) { return cell % 5 ? 0 : static_cast<int>(std::sqrt(cell * 37 % 500)); });
  input.donor.setZero();
  input.continuous = Matrix::NullaryExpr(
      n, n_continuous, [](Index cell, Index j) { return std::sin(cell * (j + 1.3)); });
  input.reference = Vector::Zero(n_strata + n_continuous);
  const Design design(input);
  const Index size = design.n_columns(), n_rows = design.n_rows();
  const auto& slices = design.layout.slices;
  CHECK(std::any_of(slices.begin(), slices.end(), [](const Slice& own) { return own.mixed; }));

  Matrix x = Matrix::Zero(n_rows, size);
  for (Index row = 0; row < n_rows; ++row) {
    const int source = design.layout.sources[row];
    if (source < 0) continue;
    const int cell = input.cell[source], curve = input.curve[source];
    x.row(row).segment(curve * curve_size, curve_size) =
        input.curves[curve].evaluate(input.time.segment(source, 1));
    x(row, 2 * curve_size + input.stratum[cell]) = 1;
    x.row(row).tail(n_continuous) = input.continuous.row(cell);
  }
  const Vector &r = design.offset, &w = design.weight, is_real = (w.array() > 0).cast<double>();
  const auto terms = [&](Index i) { return RowTerms{simd::load(&r[i]), simd::load(&w[i])}; };
  Products products(design);
  Vector first(size), second(size);
  Matrix gram = design.fold.zero();
  products.accumulate(terms, first, gram);
  CHECK(first.isApprox(x.transpose() * r) && gram.isApprox(x.transpose() * w.asDiagonal() * x));
  products.project_both(terms, first, second, [](const Strand&, Range) {});
  CHECK(first.isApprox(x.transpose() * r) && second.isApprox(x.transpose() * w));

  const Vector beta = Vector::LinSpaced(size, 1, 40).array().sin();
  Vector links(n_rows), forms(n_rows);
  Likelihood<Poisson> likelihood(design);
  likelihood.predict(beta, links);
  CHECK(links.cwiseProduct(is_real).isApprox(r + x * beta));
  likelihood.quadratic_forms(gram, forms);
  CHECK(forms.cwiseProduct(is_real).isApprox((x * gram).cwiseProduct(x).rowwise().sum()));
}

// With one donor the same columns are stored whole.
void folding_changes_no_sum() {
  DesignInput input = shared_cells(301, 13);
  const Design folded(input);
  input.donor.setZero();
  const Design whole(input);
  CHECK(!folded.fold.is_empty() && whole.fold.is_empty());
  const Indices cells = Indices::LinSpaced(301, 0, 300);
  const Vector values = cells.unaryExpr([](int cell) { return 1.0 + cell % 5; });
  const Gene gene{cells.data(), values.data(), cells.size()};
  const Index size = whole.n_columns();
  const Indices all = Indices::LinSpaced(size, 0, static_cast<int>(size) - 1);
  const auto sums = [&](const Design& design) {
    Likelihood<NegativeBinomial> likelihood(design);
    likelihood.load(gene);
    likelihood.evaluate(Vector::LinSpaced(size, 0.1, 0.3), 1);
    ScoreVariance scores(design);
    scores.compute(likelihood);
    Vector by_row(design.n_rows()), forms(input.cell.size());
    likelihood.quadratic_forms(scores.information, by_row);
    // The two designs lay their rows out differently.
    for (Index row = 0; row < by_row.size(); ++row)
      if (const int source = design.layout.sources[row]; source >= 0) forms[source] = by_row[row];
    return std::tuple{design.fold.block(likelihood.hessian, all, all),
                      design.fold.block(scores.variance(), all, all), forms};
  };
  const auto [hessian, variance, forms] = sums(folded);
  const auto [whole_hessian, whole_variance, whole_forms] = sums(whole);
  CHECK(hessian.isApprox(whole_hessian) && variance.isApprox(whole_variance));
  CHECK(forms.isApprox(whole_forms));
}

void donors_on_nodes_match_the_cells() {
  constexpr int n = 3001, n_donors = 11, inner = 2 * curve_size, size = inner + n_donors + 1;
  const DesignInput input = shared_cells(n, n_donors);
  std::mt19937 rng(1);
  const Vector counts = Vector::NullaryExpr(n, [&](Index i) {
    const double link = input.offset[i] + input.time[i] + 0.3 * std::sin(input.stratum[i]);
    return std::poisson_distribution(std::exp(link) * std::gamma_distribution(4.0, 0.25)(rng))(rng);
  });
  const DenseStorage storage(false, counts.data(), n, 1);
  // A donor's curves move by a common level, or each by its own bend.
  Matrix loadings = Matrix::Zero(inner + 1, 3);
  loadings(0, 0) = loadings(curve_size, 0) = 0.3,
              loadings(2, 1) = loadings(curve_size + 2, 2) = 0.1;
  const DonorStructure structure{std::vector<Deviations>(n_donors, {loadings, Indices{{0, 1, 1}}}),
                                 2, Vector{{0.25, 1, 4}}, Matrix::Zero(3, 2)};

  const auto fit = [&](Method method, bool pilot) {
    const Vector prior = Vector::Constant(size, 0.1);
    const Model model{ladder_of_nodes(input, method),
                      {},
                      prior,
                      prior,
                      Vector::Ones(size),
                      {{0, 1}, {1, 2}},
                      {inner, inner + n_donors},
                      1,
                      Indices::LinSpaced(inner, 0, inner - 1),
                      {}};
    const Block block{storage,
                      Indices::Zero(1),
                      RowMajor::Zero(1, 2),
                      {},
                      {},
                      pilot,
                      pilot ? nullptr : &structure};
    return detail::fit_block<NegativeBinomial>(model, block);
  };
  const auto named = [](const Arrays& arrays) {
    return std::map<std::string, RowMajor>(arrays.begin(), arrays.end());
  };
  auto nodes = named(fit(Method::nodes, false).arrays),
       cells = named(fit(Method::cells, false).arrays);
  CHECK(nodes["rung"](0) < Ladder::cells && cells["rung"](0) == Ladder::cells);
  for (const char* name : {"kappa", "unsmoothed_mean", "unsmoothed_covariance"})
    CHECK(nodes[name].isApprox(cells[name], 1e-3));

  const Results pilot = fit(Method::nodes, true);
  const TierMoments moments =
      tier_moments(RandomCurves(structure, pilot.evidence.at(0)), Tier(n_donors, {loadings}));
  CHECK(moments.observed.allFinite() && moments.evenness > 0.9 && moments.evenness <= 1);
}

int main() {
  vector_maths_matches_the_standard_library();
  splines_sum_to_one();
  curves_find_the_truth(19, 5);
  curves_find_the_truth(301, 9);
  curves_find_the_truth(1001, 5);
  the_association_statistic_has_its_null_mean();
  the_smoothing_search_ends_a_cycle();
  the_arrow_is_the_inverse(3);
  the_arrow_is_the_inverse(13);
  for (const int n_continuous : {0, 2, 4}) products_are_those_of_the_model_matrix(n_continuous);
  folding_changes_no_sum();
  donors_on_nodes_match_the_cells();
}
