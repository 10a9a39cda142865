// One gene's log-likelihood and its derivatives: a family on a design. These are the only passes
// over the rows, and nearly all of the time goes here.
#pragma once

#include "genecurve/family/family.hpp"
#include "genecurve/fit/forms.hpp"
#include "genecurve/fit/mixture.hpp"
#include "genecurve/fit/predictor.hpp"
#include "genecurve/fit/products.hpp"
#include "genecurve/fit/start.hpp"
#include "genecurve/matrix/gene_block.hpp"

namespace genecurve {

// A gene's own weight or offset for every cell, on top of the design's. Either may be null.
struct Adjustments {
  const double* weights = nullptr;
  const double* offsets = nullptr;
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
        predictor_(design, Columns::all),
        products_(design),
        forms_(design),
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
    const double kappa = start_.guess<Family>(response_, scale, prior), precision = std::exp(kappa);
    products_.continuous = &design_.continuous;
    const auto fill = [&](const Strand&, Range slices) {
      for (Index at = slices.begin; at < slices.end; ++at) {
        const Guess& guess = start_.guesses[at];
        const Pack weight = Family::information(guess.mean, precision);
        const Range rows = design_.layout.slices[at].rows;
        for (Index i = rows.begin; i < rows.end; i += simd::lanes)
          simd::store(&per_row_[i], weight), simd::store(&state_[i], guess.level - scale.level);
      }
    };
    products_.accumulate(
        [m = response_.weight.data(), w = per_row_.data(), shift = state_.data()](Index i) {
          const Pack weight = simd::load(m + i) * simd::load(w + i);
          return RowTerms{weight * simd::load(shift + i), weight};
        },
        gradient, hessian, fill);
    return kappa;
  }

  // Sets sums, curve_loglik, gradient and the observed hessian.
  void evaluate(const Vector& beta, double kappa) {
    if (mixture_.active()) {
      mixture_.update(beta, response_.offset);
      products_.continuous = &mixture_.continuous;
    }
    predictor_.set(beta);
    evaluate(predictor_, products_, mixture_.active() ? mixture_.offset : response_.offset, kappa,
             gradient, hessian);
  }

  // The same for any of the design's columns.
  void evaluate(const Predictor& predictor, Products& products, const Vector& offset, double kappa,
                Vector& own_gradient, Matrix& own_hessian) {
    ++passes;
    sums = family_.set(kappa);
    curve_loglik.setZero();
    const auto fill = [&](const Strand& strand, Range slices) {
      predictor.fill(strand.curve, slices, *products.continuous, offset.data(), state_.data());
      const Sums part = family_.evaluate(response_, design_.layout.rows(slices), state_.data());
      curve_loglik[strand.curve] += part.loglik;
      sums += part;
    };
    products.accumulate(
        [at = derivatives()](Index i) { return RowTerms{at(i).score, at(i).observed}; },
        own_gradient, own_hessian, fill);
  }

  // eta = offset + X beta.
  void predict(const Vector& beta, Vector& eta) {
    eta.resize(design_.n_rows());
    predictor_.set(beta);
    for (const Strand& strand : design_.layout.whole)
      design_.layout.for_each_band(strand, [&](Range slices) {
        predictor_.fill(strand.curve, slices, design_.continuous, response_.offset.data(),
                        eta.data());
      });
  }

  // The diagonal of X V X'.
  void quadratic_forms(const Matrix& v, Vector& forms) {
    for (const Strand& strand : design_.layout.whole) {
      forms_.begin(strand, v);
      forms_.fill(strand, strand.slices, *products_.continuous, forms.data());
    }
  }

  // A function from a row's index to its derivatives, as of the last evaluation.
  auto derivatives() const {
    return [family = family_.derivatives(), m = response_.weight.data(), s = response_.sum.data(),
            state = state_.data()](Index i) {
      return family(simd::load(m + i), simd::load(s + i), simd::load(state + i));
    };
  }

  // Likewise, to a cell's score as a line in its value: the slope, and the score of a zero.
  auto score_line() const {
    return [family = family_.derivatives(), state = state_.data()](Index i) {
      const Pack one = simd::broadcast(1), at = simd::load(state + i);
      return std::array{family(Pack{}, one, at).score, family(one, Pack{}, at).score};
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
    const auto at = derivatives();
    double* forms = per_row_.data();
    Pack through_kappa{};
    const auto fill = [&](const Strand& strand, Range slices) {
      if (slices.begin == strand.slices.begin) forms_.begin(strand, inverse);
      forms_.fill(strand, slices, *products_.continuous, forms);
      Pack sum{};
      const auto [begin, end] = design_.layout.rows(slices);
      for (Index i = begin; i < end; i += simd::lanes)
        sum += simd::load(forms + i) * at(i).observed_kappa;
      through_kappa += sum;
    };
    products_.project_both(
        [at, forms](Index i) {
          return RowTerms{simd::load(forms + i) * at(i).observed_eta, at(i).score_kappa};
        },
        slopes.beta, slopes.score_kappa, fill);
    slopes.kappa = simd::sum(through_kappa);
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
  Predictor predictor_;
  Products products_;
  QuadraticForms forms_;
  MixtureTangent mixture_;
  Start start_;
  Family family_;
  Response response_;
  Vector state_, per_row_;
};

}  // namespace genecurve
