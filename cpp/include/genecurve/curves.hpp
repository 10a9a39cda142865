// The short way in from C++: a smooth curve along one time for each gene.
#pragma once

#include <Eigen/Eigenvalues>

#include "genecurve/family/by_name.hpp"
#include "genecurve/fit/ladder_fitter.hpp"
#include "genecurve/matrix/gene_block.hpp"
#include "genecurve/nodes/node_design.hpp"
#include "genecurve/spline/bspline.hpp"

namespace genecurve {

// The test that a curve is flat. If it is, `statistic` is distributed as the sum of `null_weights`
// times independent chi-squares on one degree of freedom, over a chi-square on `residual_df` that
// is divided by its degrees of freedom.
struct Association {
  double statistic = std::nan("");
  Vector null_weights;
  double residual_df = std::nan("");
};

// Only `status` is set unless it is ok.
struct CurveFit {
  Status status = Status::ok;
  double kappa = 0;  // log theta for the negative binomial; -log variance for the Gaussian.
  double edf = 0;
  Posterior coefficients;
  Association association;
};

// On the link scale, at offset 0.
struct Prediction {
  Vector link, se;
};

// What the genes share. It does not change once made, so any number of threads may use one.
class Curves {
 public:
  // Natural cubic splines on `k` quantiles of the distinct times, smoothed by REML. `offset` has a
  // natural log per observation.
  Curves(const Vector& time, const Vector& offset, Index k = 8)
      : model_(make_model(time, offset, k)) {}

  // `values` has a row per observation and a column per gene.
  template <class Family = NegativeBinomial>
  std::vector<CurveFit> fit(const Eigen::Ref<const Matrix>& values) const {
    if (values.rows() != model_.designs.n_cells())
      throw std::invalid_argument("values need a row per time");
    // A NaN or an infinity shows in the sum.
    if (!std::isfinite(values.sum()) || (Family::counts && values.size() && values.minCoeff() < 0))
      throw std::invalid_argument("values must be finite, and counts must not be negative");
    const DenseStorage storage(false, values.data(), values.outerStride(), 1);
    const Indices genes = Indices::LinSpaced(values.cols(), 0, static_cast<int>(values.cols()) - 1);
    LadderFitter<Family> fitter(model_);
    std::vector<CurveFit> fits;
    for_each_gene(storage, values.rows(), genes, [&](Index, const Gene& gene) {
      const GeneFit fit = fitter.fit(gene);
      fits.push_back(
          {fit.status, fit.estimate.kappa, fit.edf.sum(), fit.smoothed, association(fit)});
    });
    return fits;
  }

  // NaN outside the observed times, and for a gene that is not ok.
  Prediction predict(const CurveFit& fit, const Vector& times) const {
    const Vector missing = Vector::Constant(times.size(), std::nan(""));
    if (fit.status != Status::ok) return {missing, missing};
    const Basis& basis = model_.design().curves[0].basis;
    const Matrix x = basis.evaluate(times);
    const auto inside =
        times.array() >= basis.knots.minCoeff() && times.array() <= basis.knots.maxCoeff();
    const Vector variance = (x * fit.coefficients.covariance).cwiseProduct(x).rowwise().sum();
    return {inside.select(x * fit.coefficients.mean, missing),
            inside.select(variance.cwiseSqrt(), missing)};
  }

 private:
  Association association(const GeneFit& fit) const {
    if (fit.status != Status::ok) return {};
    return {fit.flatness.statistics[0] / fit.scale,
            null_weights(fit.flatness, model_.design(), model_.curve_sets),
            std::max(fit.effective_cells - fit.parameters, 1.0)};
  }

  static Vector place_knots(const Vector& time, Index k) {
    std::vector<double> distinct(time.begin(), time.end());
    std::sort(distinct.begin(), distinct.end());
    const Index n = std::unique(distinct.begin(), distinct.end()) - distinct.begin();
    if (k < 3 || k > n) throw std::invalid_argument("k must be from 3 to the distinct times");
    return Vector::NullaryExpr(k, [&](Index i) { return distinct[i * (n - 1) / (k - 1)]; });
  }

  static Model make_model(const Vector& time, const Vector& offset, Index k) {
    const Index n = time.size();
    if (offset.size() != n || !time.allFinite() || !offset.allFinite())
      throw std::invalid_argument("time and offset need a finite entry per observation");
    const Basis natural = natural_spline(place_knots(time, k));

    // The solver wants a diagonal penalty: a constant, a line, then orthonormal bends.
    const Matrix x = natural.evaluate(time), gram = x.transpose() * x / n;
    const double span = time.maxCoeff() - time.minCoeff();
    const Eigen::GeneralizedSelfAdjointEigenSolver<Matrix> bends(
        natural.penalty(2) * std::pow(span, 3), gram);
    Matrix line(n, 2), mixture = bends.eigenvectors();
    line << Vector::Ones(n), (time.array() - time.mean()).matrix().normalized() * std::sqrt(n);
    mixture.leftCols(2) = simd::inverse(gram) * (x.transpose() * line) / n;

    DesignInput input;
    input.curves = {natural.combined(mixture)};
    input.cell = Indices::LinSpaced(n, 0, static_cast<int>(n) - 1);
    input.curve = input.stratum = Indices::Zero(n);
    input.time = time, input.offset = offset, input.weight = Vector::Ones(n);
    input.continuous.resize(n, 0), input.levels.resize(1), input.donor = Indices::Zero(1);
    const Smooth smooth{Indices::LinSpaced(k - 2, 2, static_cast<int>(k) - 1),
                        bends.eigenvalues().tail(k - 2)};
    // A prior SD of 16 on the link scale only keeps a gene that is partly off finite.
    const Vector ridge = Vector::Constant(k, 1.0 / (16 * 16));
    // The test's prior and emphasis are those of design/lineages.py, so that the two agree.
    Vector weak(k);
    weak << 1.0 / (5 * 5), 1.0 / (3 * 3), (smooth.shape / smooth.shape[0]).cwiseSqrt() / (3 * 3);
    const Vector emphasis = 1 / (1 + (Eigen::ArrayXd::LinSpaced(k, 0, k - 1) / 2.25).pow(3.5));
    return {ladder_of_nodes(input),
            {smooth},
            ridge,
            weak,
            emphasis,
            {{0, 1}},
            {},
            1,
            Indices::LinSpaced(k, 0, static_cast<int>(k) - 1),
            std::nullopt};
  }

  Model model_;
};

}  // namespace genecurve
