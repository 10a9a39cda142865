// Each gene's log marginal likelihood under every drift, for every kind of curve at every strength.
// Random polynomials stand for the smooth curves, because their algebra is quick for any drift.
#pragma once

#include "genecurve/judge/drift_gram.hpp"
#include "genecurve/judge/ruling.hpp"

namespace genecurve::judge {

// How the variance of a random polynomial's terms falls from one degree to the next.
inline constexpr std::array<double, 3> decays{0.25, 0.55, 0.85};
// A constant, and then each polynomial, steps, a line, one step and a broken line at each strength.
inline constexpr Index n_drift_curves = 1 + (decays.size() + 4) * n_strengths;

// Orthonormal, in the ranks of the times, without the constant.
inline Matrix polynomial_basis(const Observations& observations, Index highest) {
  const Index last = observations.line.end - 1;
  const Index degree = std::max<Index>(std::min({last, observations.size() / 2, highest}), 1);
  Matrix chebyshev = Matrix::Ones(observations.size(), degree + 1);
  chebyshev.col(1) = 2 * observations.ranks.array() / last - 1;
  for (Index j = 2; j <= degree; ++j)
    chebyshev.col(j) =
        2 * chebyshev.col(1).cwiseProduct(chebyshev.col(j - 1)) - chebyshev.col(j - 2);
  make_orthonormal(chebyshev);
  return chebyshev.rightCols(degree);
}

// For a drift in each lane.
class RandomPolynomial {
 public:
  static constexpr Index highest_degree = 12;

  RandomPolynomial(const DriftGram& gram, Index degree, double decay) : degree_(degree) {
    double sds[highest_degree];
    for (Index j = 0; j < degree; ++j) sds[j] = j ? sds[j - 1] * std::sqrt(decay) : 1;
    simd::SymmetricEigen eigen(degree);
    for (Index j = 0; j < degree; ++j)
      for (Index k = 0; k <= j; ++k) eigen.set(j, k, sds[j] * sds[k] * gram.of_shared(j, k));
    eigen.solve();
    Pack largest{}, total{}, variances[highest_degree];
    for (Index i = 0; i < degree; ++i) largest = simd::max(largest, eigen.value(i));
    for (Index i = 0; i < degree; ++i)
      total += variances[i] = simd::max(eigen.value(i), 1e-12 * largest);
    // A term's products with the gene are not orthonormal coordinates, so the directions undo that.
    for (Index i = 0; i < degree; ++i) {
      const Pack scale = inverse_length(variances[i]);
      for (Index j = 0; j < degree; ++j) directions_[i][j] = sds[j] * scale * eigen.vector(i)[j];
      variances[i] /= total;
    }
    for (Index j = 0; j < n_strengths; ++j) {
      Pack determinant = simd::broadcast(1);
      for (Index i = 0; i < degree; ++i) {
        const Pack signal = variances[i] * strengths[j];
        kept_[j][i] = signal / (1.0 + signal);
        determinant *= 1.0 + signal;
      }
      log_determinants_[j] = simd::log(determinant);
    }
  }

  // By strength, from the products of the values, at length 1, with each term.
  void evidence(const Pack* products, double df, Pack* logs) const {
    Pack squares[highest_degree];
    for (Index i = 0; i < degree_; ++i) {
      const Pack part = simd::dot(directions_[i], products, degree_);
      squares[i] = part * part;
    }
    for (Index j = 0; j < n_strengths; ++j) logs[j] = 1.0 - simd::dot(kept_[j], squares, degree_);
    for (Index j = 0; j < n_strengths; ++j)
      logs[j] = -0.5 * (log_determinants_[j] + df * simd::log(floored(logs[j])));
  }

 private:
  Index degree_;
  Pack directions_[highest_degree][highest_degree];
  Pack kept_[n_strengths][highest_degree], log_determinants_[n_strengths];
};

// Zellner's prior on a number of columns, by strength.
class ColumnPrior {
 public:
  ColumnPrior(double n_columns, double df) : columns_(std::max(n_columns, 1.0)), df_(df) {
    for (Index j = 0; j < n_strengths; ++j) {
      g_[j] = strengths[j] / columns_;
      constants_[j] = (df - columns_) / 2 * std::log1p(g_[j]);
    }
  }

  // Raises each of the `logs` to the evidence of a fit that leaves this share, if that is higher.
  void offer(Pack left, double log_prior, Pack* logs) const {
    if (log_prior == -HUGE_VAL) return;
    for (Index j = 0; j < n_strengths; ++j)
      logs[j] =
          simd::max(logs[j], log_prior + constants_[j] - df_ / 2 * simd::log(1.0 + g_[j] * left));
  }

 private:
  double columns_, df_, g_[n_strengths], constants_[n_strengths];
};

class DriftEvidence {
 public:
  DriftEvidence(const Observations& observations, const std::vector<Drift>& drifts,
                const Searched& searched, Index highest_degree)
      : observations_(observations),
        drifts_(drifts),
        searched_(searched),
        df_(observations.df()),
        n_nuisance_(1 + observations.samples.covariates.cols()) {
    Matrix nuisance(observations.size(), n_nuisance_);
    nuisance << Vector::Ones(observations.size()), observations.samples.covariates;
    make_orthonormal(nuisance);
    const Matrix polynomials = polynomial_basis(observations, highest_degree);
    shared_.resize(observations.size(), n_nuisance_ + polynomials.cols());
    shared_ << nuisance, polynomials;
  }

  // A row per gene, with `n_drift_curves` entries for each drift in turn.
  RowMajor logs() {
    const Index n_genes = searched_.working.rows();
    RowMajor result(n_genes, drifts_.size() * n_drift_curves);
    for_each_tile<Pack>(drifts_.size(), [&](const Tile<Pack>& tile) {
      const Pack rho = tile.of([&](Index j) { return drifts_[j].rho; });
      const Pack share = tile.of([&](Index j) { return drifts_[j].share; });
      std::vector<RandomPolynomial> polynomials;
      polynomials.reserve(decays.size());
      // So few genes' sums stay in the cache.
      for (Index first = 0; first < n_genes; first += 64) {
        const std::vector<OwnCurves> genes = curves_of(first, std::min(first + 64, n_genes));
        const DriftGram gram(observations_, shared_, n_nuisance_, rho, share, genes);
        for (std::size_t j = polynomials.size(); j < decays.size(); ++j)
          polynomials.emplace_back(gram, degree(), decays[j]);
        for (std::size_t gene = 0; gene < genes.size(); ++gene) {
          Pack logs[n_drift_curves];
          weigh(gram, polynomials, gene, first + gene, logs);
          Eigen::Map<RowMajor> own(&result(first + gene, 0), drifts_.size(), n_drift_curves);
          tile.put(logs, own);
        }
      }
    });
    return result;
  }

 private:
  enum Curve { values, staircase, trial, line, single, broken };

  Index degree() const { return shared_.cols() - n_nuisance_; }

  std::vector<OwnCurves> curves_of(Index first, Index stop) const {
    std::vector<OwnCurves> genes;
    for (Index row = first; row < stop; ++row) {
      const auto curve = [&](const Candidate* own) {
        return own && own->terms(row, Candidate::log_prior) > -HUGE_VAL
                   ? own->curves.row(row).data()
                   : nullptr;
      };
      const double* straight = searched_.straight.cols() ? searched_.straight.row(row).data()
                                                         : observations_.unit_time.data();
      genes.emplace_back(std::array{searched_.working.row(row).data(), curve(candidate(staircase)),
                                    curve(candidate(trial)), straight, curve(candidate(single)),
                                    curve(candidate(broken))},
                         observations_.size());
    }
    return genes;
  }

  const Candidate* candidate(Curve curve) const {
    if (curve == trial) return searched_.trial ? &*searched_.trial : nullptr;
    if (curve == broken) return searched_.broken ? &*searched_.broken : nullptr;
    if (curve == single) return searched_.single ? &*searched_.single : nullptr;
    return &searched_.staircase;
  }

  void weigh(const DriftGram& gram, const std::vector<RandomPolynomial>& polynomials, Index gene,
             Index row, Pack* logs) {
    const Pack squares = gram.squares(gene, values), scale = inverse_length(squares);
    Pack products[RandomPolynomial::highest_degree], *next = logs + 1;
    for (Index j = 0; j < degree(); ++j) products[j] = gram.with_shared(gene, j) * scale;
    logs[0] = Pack{};
    for (const RandomPolynomial& polynomial : polynomials) {
      polynomial.evidence(products, df_, next);
      next += n_strengths;
    }

    std::fill(next, logs + n_drift_curves, simd::broadcast(-HUGE_VAL));
    const auto left = [&](Curve curve) {
      return left_by(gram.with_values(gene, curve) * scale *
                     inverse_length(gram.squares(gene, curve)));
    };
    const auto offer = [&](Curve curve, Index kind) {
      if (const Candidate* own = candidate(curve))
        prior(own->terms(row, Candidate::n_columns))
            .offer(left(curve), own->terms(row, Candidate::log_prior), next + kind * n_strengths);
    };
    offer(staircase, 0);
    offer(trial, 0);
    prior(1).offer(left(line), 0, next + n_strengths);
    offer(single, 2);
    offer(broken, 3);

    const Pack flat =
        gram.log_volume - df_ / 2 * simd::log(simd::max(squares, simd::broadcast(1e-300)));
    for (Index j = 0; j < n_drift_curves; ++j) logs[j] += flat;
  }

  const ColumnPrior& prior(double n_columns) {
    while (priors_.size() <= n_columns) priors_.emplace_back(priors_.size(), df_);
    return priors_[static_cast<std::size_t>(n_columns)];
  }

  const Observations& observations_;
  const std::vector<Drift>& drifts_;
  const Searched& searched_;
  double df_;
  Index n_nuisance_;
  Matrix shared_;                    // The nuisance, and then the polynomials.
  std::vector<ColumnPrior> priors_;  // By the number of columns.
};

}  // namespace genecurve::judge
