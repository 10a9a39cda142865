// Mean squares of a linear mixed model (Henderson's method III), and its tested coordinates by
// generalised least squares.
#pragma once

#include "genecurve/mixed/factor.hpp"

namespace genecurve::mixed {

// Row 0 is the residual stratum, and then comes that of each random term.
struct Strata {
  ByGene squares, dfs;
  // Row k * n_terms + j: what a unit of term j's variance adds to the squares of term k's stratum.
  ByGene loadings;
  // With the random terms taken as fixed: the coordinates along the tested columns, in turn, and
  // the determinants in the restricted likelihood of the model without those columns.
  ByGene coordinates, log_determinant;
};

inline Strata analyse_variance(const Design& design, const Response& response) {
  const Index n_genes = response.values.cols(), n_terms = design.n_random_terms();
  Strata result{ByGene(1 + n_terms, n_genes), ByGene(1 + n_terms, n_genes),
                ByGene(n_terms * n_terms, n_genes), ByGene(design.n_tested(), n_genes),
                ByGene(1, n_genes)};
  Products products(design);
  std::vector<Factor> factors;
  for (Index k = 0; k <= n_terms; ++k) factors.emplace_back(design, k);
  // What is left with each number of terms: of each term's columns, of the values, and of the df.
  std::vector<Packs> left(1 + n_terms, Packs(n_terms + 2));
  for (Index first = 0; first < n_genes; first += simd::lanes) {
    products.run(response, first);
    for (Index k = 0; k <= n_terms; ++k) {
      Factor& factor = factors[k];
      factor.run(products, [](Index) { return Pack{}; });
      std::fill(left[k].begin(), left[k].end(), Pack{});
      const Packs& squares = factor.squares_left(products);
      for (Index place = factor.plan.n_pivots; place <= design.width(); ++place)
        left[k][design.term_of(factor.plan.columns[place])] += simd::max(squares[place], Pack{});
      left[k].back() = products.n_observed() - factor.rank();
    }
    for (Index k = 0; k <= n_terms; ++k) {
      const auto own = [&](Index j) { return k ? left[k - 1][j] - left[k][j] : left[n_terms][j]; };
      glm::write(result.squares, k, first, simd::max(own(n_terms), Pack{}));
      glm::write(result.dfs, k, first, own(n_terms + 1));
      for (Index j = 0; k > 0 && j < n_terms; ++j)
        glm::write(result.loadings, (k - 1) * n_terms + j, first, own(j));
    }
    const Factor& whole = factors.back();
    for (Index j = 0; j < design.n_tested(); ++j)
      glm::write(result.coordinates, j, first, whole.value(whole.first_tested + j));
    glm::write(result.log_determinant, 0, first,
               products.log_determinant() + whole.null_log_determinant());
  }
  return result;
}

struct Scores {
  ByGene z, is_tested;  // Independent standard normals under the null, one per tested column.
  // Row k * n_tested + j: the share of coordinate j's variance that is component k's.
  ByGene shares;
  // Row j * n_tested + l: how far a unit of tested column l moves z_j. Its square is the
  // information.
  ByGene root;
};

// By Henderson's mixed-model equations. `variances` has the residual scale, and then each random
// term's variance.
inline Scores score(const Design& design, const Response& response, const ByGeneView& variances) {
  const Index n_genes = response.values.cols(), n_tested = design.n_tested();
  const Index n_terms = design.n_random_terms();
  Scores result{ByGene(n_tested, n_genes), ByGene(n_tested, n_genes),
                ByGene((1 + n_terms) * n_tested, n_genes), ByGene(n_tested * n_tested, n_genes)};
  Products products(design);
  Factor factor(design, n_terms);
  std::vector<Index> component(design.width());  // 0 for a fixed column.
  for (Index j = design.ends[1]; j < design.width(); ++j) component[j] = 1 + design.term_of(j);
  Packs ridges(1 + n_terms), squares(1 + n_terms);
  for (Index first = 0; first < n_genes; first += simd::lanes) {
    const Pack scale = glm::read(variances, 0, first), unit = simd::inverse_sqrt(scale);
    for (Index k = 1; k <= n_terms; ++k)
      ridges[k] = scale / simd::max(glm::read(variances, k, first), 1e-30 * scale);
    products.run(response, first);
    factor.run(products, [&](Index column) { return ridges[component[column]]; });
    for (Index j = 0; j < n_tested; ++j) {
      const Index pivot = factor.first_tested + j;
      glm::write(result.z, j, first, unit * factor.value(pivot));
      glm::write(result.is_tested, j, first, factor.is_kept(pivot));
      for (Index l = 0; l < n_tested; ++l)
        glm::write(result.root, j * n_tested + l, first,
                   l < j ? Pack{} : unit * factor.tested(l, j));
      std::fill(squares.begin(), squares.end(), Pack{});
      if (n_terms > 0) {
        const Packs& dual = factor.dual(pivot);
        for (Index place = 0; place < factor.first_tested; ++place)
          squares[component[factor.plan.columns[place]]] += dual[place] * dual[place];
      }
      Pack rest = simd::broadcast(1);
      for (Index k = 1; k <= n_terms; ++k) {
        glm::write(result.shares, k * n_tested + j, first, ridges[k] * squares[k]);
        rest -= ridges[k] * squares[k];
      }
      glm::write(result.shares, j, first, rest);
    }
  }
  return result;
}

}  // namespace genecurve::mixed
