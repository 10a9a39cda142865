// One gene's log-likelihood and its derivatives: a family on a design. These are the only passes
// over the rows, and nearly all of the time goes here.
#pragma once

#include "genecurve/family/family.hpp"
#include "genecurve/fit/mixture.hpp"
#include "genecurve/fit/products.hpp"
#include "genecurve/fit/start.hpp"
#include "genecurve/matrix/gene_block.hpp"

namespace genecurve {

// A gene's own weight or offset for every cell, on top of the design's. Either may be null.
struct Adjustments {
  const double* weights = nullptr;
  const double* offsets = nullptr;
};

// A normal prior on kappa. With precision 0 there is none.
struct KappaPrior {
  double mean = 0, precision = 0;
};

// The derivatives of log|H + S| through H, which Laplace's approximation needs.
struct DeterminantSlopes {
  Vector beta;
  double kappa = 0;
  Vector score_kappa;  // How the gradient moves with kappa.
};

template <class Family>
class Likelihood {
  using Pack = simd::Pack;

 public:
  static constexpr bool has_kappa = Family::has_kappa;

  explicit Likelihood(const Design& design)
      : gradient(design.n_columns()),
        hessian(design.fold.zero()),
        curve_loglik(design.curves.size()),
        design_(design),
        products_(design),
        mixture_(design),
        start_(design),
        response_{design.weight, design.weight, design.offset, design.offset.array().exp(), {}, {}},
        state_(design.n_rows()),
        per_row_(design.n_rows()) {}

  void load(const Gene& gene, Adjustments adjustments = {}) {
    if (design_.nodes.empty())
      load_cells(gene, adjustments);
    else
      design_.nodes.load(gene, response_, node_sums);
    scale = family_.load(response_);
  }

  // Adds this many counts per unit of size to every row; a negative rate takes them back.
  void add_counts(double rate) {
    response_.sum += rate * response_.weight.cwiseProduct(response_.size);
  }

  // A start: sets gradient and hessian, at the gene's constant level, to those of a least-squares
  // curve through a constant fit to each segment. Returns a first kappa.
  double approximate() {
    start_.guess<Family>(response_, scale);
    products_.continuous = &design_.continuous;
    double signal = 0, noise = response_.within.sum();
    for (const Guess& guess : start_.guesses) signal += guess.signal, noise += guess.noise;
    if (Family::counts && prior.precision > 0) noise = signal * with_prior(noise / signal);
    const double kappa = std::clamp(std::log(signal / std::max(noise, 1e-300)),
                                    scale.first_kappa_low, scale.first_kappa_high);
    const double precision = std::exp(kappa);
    std::size_t next = 0;
    Index end = 0;
    double weight = 0, residual = 0;
    products_.accumulate(
        [&](Index i) {
          if (i == end) {
            weight = Family::information(start_.guesses[next].mean, precision);
            residual = weight * (start_.guesses[next].level - scale.level);
            end = start_.rows(next++).end;
          }
          const Pack m = simd::load(&response_.weight[i]);
          return RowTerms{m * residual, m * weight};
        },
        gradient, hessian);
    return kappa;
  }

  // Sets sums, curve_loglik, gradient and the observed hessian.
  void evaluate(const Vector& beta, double kappa) {
    ++passes;
    if (mixture_.active()) {
      mixture_.update(beta, response_.offset);
      products_.continuous = &mixture_.continuous;
    }
    products_.predict(beta, mixture_.active() ? mixture_.offset : response_.offset, state_);
    sums = family_.set(kappa);
    curve_loglik.setZero();
    for (Index curve = 0; curve < curve_loglik.size(); ++curve) {
      const Sums part = family_.evaluate(response_, design_.curves[curve].rows, state_.data());
      curve_loglik[curve] = part.loglik;
      sums += part;
    }
    const auto at = derivatives();
    products_.accumulate([at](Index i) { return RowTerms{at(i).score, at(i).observed}; }, gradient,
                         hessian);
  }

  // A function from a row's index to its derivatives, as of the last evaluation.
  auto derivatives() const {
    return [&family = family_, m = response_.weight.data(), s = response_.sum.data(),
            state = state_.data()](Index i) {
      return family.derivatives(simd::load(m + i), simd::load(s + i), simd::load(state + i));
    };
  }

  // Likewise, to a cell's score as a line in its value: the slope, and the score of a zero.
  auto score_line() const {
    return [&family = family_, state = state_.data()](Index i) {
      const Pack one = simd::broadcast(1), at = simd::load(state + i);
      return std::array{family.derivatives(Pack{}, one, at).score,
                        family.derivatives(one, Pack{}, at).score};
    };
  }

  // Likewise, to the weighted sum of the squares of its cells' scores.
  auto squared_scores() const {
    return [at = derivatives(), line = score_line(), m = response_.weight.data(),
            within = response_.within.size() ? response_.within.data() : nullptr](Index i) {
      const Pack squares = at(i).score * at(i).score / (simd::load(m + i) + 1e-300);
      return within ? squares + simd::load(within + i) * line(i)[0] * line(i)[0] : squares;
    };
  }

  // Each row's weight or, for a node, the typical weight of its cells.
  const Vector& cell_weights() const {
    return design_.nodes.empty() ? response_.weight : design_.cell_weight;
  }

  // `inverse` is the inverse of H + S.
  void determinant_slopes(const Matrix& inverse, DeterminantSlopes& slopes) {
    products_.quadratic_forms(inverse, per_row_);
    const auto at = derivatives();
    const double* forms = per_row_.data();
    Pack through_kappa{};
    products_.project(
        [&](Index i) {
          through_kappa += simd::load(forms + i) * at(i).observed_kappa;
          return simd::load(forms + i) * at(i).observed_eta;
        },
        slopes.beta);
    slopes.kappa = simd::sum(through_kappa);
    products_.project([at](Index i) { return at(i).score_kappa; }, slopes.score_kappa);
  }

  Vector hessian_times(const Vector& v) const { return design_.fold.times(hessian, v); }
  const Response& response() const { return response_; }
  Products& products() { return products_; }

  KappaPrior prior;  // For the start alone.
  Scale scale{};
  Sums sums;
  Vector gradient;
  Matrix hessian;
  Vector curve_loglik;  // Without the terms that do not involve the mean.
  int passes = 0;
  Matrix node_sums;  // By slot: of the gene's values, and of their squares.

 private:
  // A dispersion by moments, drawn toward the prior's. From too high a kappa, steps are short.
  double with_prior(double dispersion) const {
    const double expected = std::exp(-prior.mean);
    double information = 0;
    for (const Guess& guess : start_.guesses)
      information +=
          guess.weight * std::pow(expected * guess.mean / (1 + expected * guess.mean), 2);
    return expected + (dispersion - expected) * information / (information + 2 * prior.precision);
  }

  void load_cells(const Gene& gene, Adjustments adjustments) {
    adjust(adjustments);
    response_.sum.setZero();
    response_.values.clear();
    response_.value_weights.clear();
    for (Index i = 0; i < gene.size; ++i) {
      const int cell = gene.cells[i];
      double weight = 0;
      for (int at = design_.cell_starts[cell]; at < design_.cell_starts[cell + 1]; ++at) {
        const int row = design_.cell_rows[at];
        response_.sum[row] = response_.weight[row] * gene.values[i];
        weight += response_.weight[row];
      }
      if (weight == 0) continue;
      response_.values.push_back(gene.values[i]);
      response_.value_weights.push_back(weight);
    }
  }

  void adjust(Adjustments adjustments) {
    const auto of_row = [&](const double* of_cell) {
      return design_.cell.unaryExpr([of_cell](int cell) { return cell < 0 ? 0.0 : of_cell[cell]; });
    };
    if (adjustments.weights)
      response_.weight = design_.weight.cwiseProduct(of_row(adjustments.weights));
    if (adjustments.offsets) {
      response_.offset = design_.offset + of_row(adjustments.offsets);
      response_.size = response_.offset.array().exp();
    }
  }

  const Design& design_;
  Products products_;
  MixtureTangent mixture_;
  Start start_;
  Family family_;
  Response response_;
  Vector state_, per_row_;
};

}  // namespace genecurve
