// Marginal likelihoods of Gaussian processes, each at every strength. Genes are given by their
// coordinates in a space that holds all the curves.
#pragma once

#include "genecurve/judge/marginal.hpp"

namespace genecurve::judge {

struct Process {
  static constexpr Index most_directions = 24;

  // From the shares of its variance along orthonormal directions, which are the columns.
  Process(const Likelihoods& likelihoods, const Vector& shares, RowMajor own_directions,
          double log_prior)
      : directions(std::move(own_directions)), kept(shares.size(), n_strengths) {
    for (Index j = 0; j < n_strengths; ++j) {
      // Each of these is below 1e13, and they fall quickly, so their product is in range.
      double determinant = 1;
      for (Index i = 0; i < shares.size(); ++i) {
        const double signal = shares[i] * strengths[j];
        kept(i, j) = signal / (1 + signal);
        determinant *= 1 + signal;
      }
      factors[j] = std::exp((std::log(determinant) - 2 * log_prior) / likelihoods.df());
    }
  }

  // By strength, how much of the product of two vectors with these parts the process takes away.
  void explain(const Wide* a, const Wide* b, Wide* explained) const {
    Wide products[most_directions];
    for (Index i = 0; i < kept.rows(); ++i) products[i] = a[i] * b[i];
    simd::multiply(products, kept, explained);
  }

  RowMajor directions;
  RowMajor kept;  // Directions by strengths: the share of a gene's part there that is signal.
  std::array<double, n_strengths> factors;  // Of the misfit, for the prior and the determinant.
};

// The evidence of all the processes together. Also sets each one's weight in the gene's own
// covariance: its typical strength times the square of its probability, since plain means would be
// ruled by the unlikely rough and strong curves. `misfits` is room to work in.
inline Wide weigh(const std::vector<Process>& processes, const Likelihoods& likelihoods,
                  const Wide* coordinates, Wide* weights, Wides& misfits) {
  const Index count = processes.size();
  misfits.resize(count * n_strengths);
  Wide least = simd::widened(HUGE_VAL), parts[Process::most_directions];
  for (Index p = 0; p < count; ++p) {
    Wide* own = &misfits[p * n_strengths];
    simd::multiply(coordinates, processes[p].directions, parts);
    processes[p].explain(parts, parts, own);
    for (Index j = 0; j < n_strengths; ++j) {
      own[j] = processes[p].factors[j] * floored(1.0 - own[j]);
      least = simd::min(least, own[j]);
    }
  }

  double log_strengths[n_strengths];
  for (Index j = 0; j < n_strengths; ++j) log_strengths[j] = std::log(strengths[j]);
  const Wide limit = likelihoods.limit(least);
  Wide total{}, squares{};
  for (Index p = 0; p < count; ++p) {
    const Wide* own = &misfits[p * n_strengths];
    Wide sum{}, moment{};
    for (Index j = 0; j < n_strengths; ++j) {
      if (!simd::any_below(own[j], limit)) continue;
      const Wide share = likelihoods.relative(own[j], least, limit);
      sum += share;
      moment += share * log_strengths[j];
    }
    total += sum;
    squares += sum * sum;
    weights[p] = sum * sum * simd::exp(moment / (sum + 1e-300));
  }
  const Wide scale = 1.0 / squares;
  for (Index p = 0; p < count; ++p) weights[p] = weights[p] * scale;
  return likelihoods.log_of(least) + simd::log(total);
}

// The evidence for one of the first `count` processes plus each gene's own jump, at the jump's best
// strength. `products` are those of the genes with their jumps, which have length 1.
template <Index count>
Wide with_jump(const std::vector<Process>& processes, Index df, const Wide* coordinates,
               const Wide* jumps, const Wide& products) {
  // A strong jump's own determinant can outweigh a great difference in misfit.
  const Likelihoods likelihoods(df, 60);
  Wide misfits[count * n_strengths], spreads[count * n_strengths];
  Wide y[Process::most_directions], x[Process::most_directions];
  Wide of_yy[n_strengths], of_xx[n_strengths], of_xy[n_strengths];
  for (Index p = 0; p < count; ++p) {
    const Process& process = processes[p];
    simd::multiply(coordinates, process.directions, y);
    simd::multiply(jumps, process.directions, x);
    process.explain(y, y, of_yy);
    process.explain(x, x, of_xx);
    process.explain(x, y, of_xy);
    for (Index j = 0; j < n_strengths; ++j) {
      // The products of a gene y and its jump x, in the metric of the noise plus the process.
      const Wide yy = floored(1.0 - of_yy[j]), xx = floored(1.0 - of_xx[j]);
      const Wide xy = products - of_xy[j], height = xy / xx;
      const Wide strength =
          simd::max(likelihoods.df() * height * height / floored(yy - height * xy), strengths[0]);
      const Wide spread = spreads[p * n_strengths + j] = 1.0 + strength * xx;
      misfits[p * n_strengths + j] = process.factors[j] * floored(yy - xy * xy * strength / spread);
    }
  }
  const Wide least = Likelihoods::least_of(misfits, count * n_strengths);
  const Wide limit = likelihoods.limit(least);
  Wide total{};
  for (Index j = 0; j < count * n_strengths; ++j)
    if (simd::any_below(misfits[j], limit))
      total +=
          likelihoods.relative(misfits[j], least, limit) * simd::each(inverse_root, spreads[j]);
  return likelihoods.log_of(least) + simd::log(total);
}

}  // namespace genecurve::judge
