// The variance J of the score. A cell shared between curves is one observation, so its rows move
// together: J = sum over cells of r r', where r adds up the cell's rows x * sd(score).
// When no cell is shared and the spread is even, J is the information H.
#pragma once

#include "genecurve/fit/likelihood.hpp"

namespace genecurve {

class ScoreVariance {
 public:
  explicit ScoreVariance(const Design& design)
      : score(design.n_columns()),
        information(design.fold.zero()),
        design_(design),
        roots_(design.n_rows()),
        own_(roots_.size()),
        with_cell_(Vector::Zero(roots_.size())),
        unused_(design.n_columns()),
        variance_(information) {
    if (design.shares_cells) border_ = information;
  }

  // Sums over all cells, as of the likelihood's last evaluation. `spread`, if given, has a factor
  // on each row's variance.
  template <class Family>
  void compute(Likelihood<Family>& likelihood, const Vector* spread = nullptr) {
    prepare(likelihood, spread);
    const auto rows = Eigen::seqN(0, information.rows()), all = Eigen::seqN(0, design_.n_columns());
    clear(rows, all);
    add(likelihood, design_.layout.whole);
    for (const Donor& donor : design_.donors) add_overlaps(donor);
    finish(rows, all, design_.n_curve_columns);
  }

  // Calls visit(donor) for each donor in turn, with that donor's columns holding its own sums.
  template <class Family, class Visit>
  void for_each_donor(Likelihood<Family>& likelihood, const Vector* spread, Visit visit) {
    prepare(likelihood, spread);
    for (std::size_t d = 0; d < design_.donors.size(); ++d) {
      const Donor& donor = design_.donors[d];
      const Indices rows = design_.fold.rows(donor.columns);
      clear(rows, donor.columns);
      add(likelihood, design_.layout.of_donor[d]);
      add_overlaps(donor);
      finish(rows, donor.columns, donor.columns.size() - donor.n_covariates);
      visit(donor);
    }
    information.setZero();
  }

  const Fold& fold() const { return design_.fold; }
  bool is_information() const { return !design_.shares_cells && !spread_; }
  const Matrix& variance() const { return is_information() ? information : variance_; }

  Vector score;
  Matrix information;  // Expected (Fisher).

 private:
  bool has_border() const { return design_.shares_cells && design_.n_covariates() > 0; }

  template <class Family>
  void prepare(const Likelihood<Family>& likelihood, const Vector* spread) {
    spread_ = spread;
    if (is_information()) return;
    const auto at = likelihood.derivatives();
    for (Index i = 0; i < design_.n_rows(); i += simd::lanes)
      simd::store(&own_[i], simd::load(&design_.cell_weight[i]) *
                                simd::load(&likelihood.response().weight[i]) * at(i).expected);
    if (spread_) own_.array() *= spread_->array();
    if (!design_.shares_cells) return;
    if (!design_.nodes.empty()) return prepare_nodes(at);
    roots_ = own_.cwiseSqrt();
    if (design_.n_covariates() == 0) return;
    for (Index cell = 0; cell < design_.n_cells(); ++cell) {
      const int begin = design_.cell_starts[cell], end = design_.cell_starts[cell + 1];
      double total = 0;
      for (int at = begin; at < end; ++at) total += roots_[design_.cell_rows[at]];
      for (int at = begin; at < end; ++at)
        with_cell_[design_.cell_rows[at]] = total * roots_[design_.cell_rows[at]];
    }
  }

  // Here the roots leave out the cells' weights, which are in the overlaps' blocks.
  template <class Derivatives>
  void prepare_nodes(Derivatives at) {
    for (Index i = 0; i < design_.n_rows(); i += simd::lanes)
      simd::store(&roots_[i], at(i).expected);
    if (spread_) roots_.array() *= spread_->array();
    roots_ = roots_.cwiseSqrt();
    scaled_ = design_.powers * roots_.asDiagonal();
    if (design_.n_covariates() == 0) return;
    with_cell_ = own_;
    for (const Donor& donor : design_.donors)
      for (const Overlap& overlap : donor.overlaps)
        for (const auto& [a, b, weights] : overlap.blocks)
          for (Index j = 0; j < weights.cols(); ++j) {
            const auto shared =
                roots_[b + j] * weights.col(j).cwiseProduct(roots_.segment(a, weights.rows()));
            with_cell_.segment(a, weights.rows()) += shared;
            with_cell_[b + j] += shared.sum();
          }
  }

  template <class Rows, class Columns>
  void clear(const Rows& rows, const Columns& columns) {
    score(columns).setZero();
    information(rows, columns).setZero();
    if (is_information()) return;
    variance_(rows, columns).setZero();
    if (has_border()) border_(rows, columns).setZero();
  }

  template <class Family>
  void add(Likelihood<Family>& likelihood, const std::vector<Strand>& strands) {
    const auto at = likelihood.derivatives();
    const double* m = likelihood.response().weight.data();
    Products& products = likelihood.products();
    products.add(
        strands,
        [at, m](Index i) { return RowTerms{at(i).score, simd::load(m + i) * at(i).expected}; },
        score, information);
    if (is_information()) return;
    const auto add_gram = [&](const double* weights, Matrix& gram) {
      products.add(
          strands, [weights](Index i) { return RowTerms{{}, simd::load(weights + i)}; }, unused_,
          gram);
    };
    add_gram(own_.data(), variance_);
    // Covariates are the same on all of a cell's rows, so their entries need no pairs of rows.
    if (has_border()) add_gram(with_cell_.data(), border_);
  }

  void add_overlaps(const Donor& donor) {
    for (const Overlap& overlap : donor.overlaps) add_overlap(overlap);
  }

  void add_overlap(const Overlap& overlap) {
    Eigen::Vector4d m0 = Eigen::Vector4d::Zero(), m1 = m0, m2 = m0, m3 = m0;
    for (const auto& [a, b] : overlap.rows) {
      const Eigen::Vector4d scaled = design_.powers.col(a) * (roots_[a] * roots_[b]);
      m0 += scaled, m1 += scaled * design_.powers(1, b);
      m2 += scaled * design_.powers(2, b), m3 += scaled * design_.powers(3, b);
    }
    for (const auto& [a, b, weights] : overlap.blocks)
      for (Index j = 0; j < weights.cols(); ++j) {
        Eigen::Vector4d sum = Eigen::Vector4d::Zero();
        for (Index i = 0; i < weights.rows(); ++i) sum += scaled_.col(a + i) * weights(i, j);
        m0 += sum * scaled_(0, b + j), m1 += sum * scaled_(1, b + j);
        m2 += sum * scaled_(2, b + j), m3 += sum * scaled_(3, b + j);
      }
    Eigen::Matrix4d moments;
    moments << m0, m1, m2, m3;
    const Curve &a = design_.curves[overlap.curve_a], &b = design_.curves[overlap.curve_b];
    mapped_ = b.basis.pieces[overlap.piece_b].lazyProduct(moments.transpose());
    variance_.block(b.first_column, a.first_column, b.size(), a.size()) +=
        mapped_.lazyProduct(a.basis.pieces[overlap.piece_a].transpose());
  }

  // The first `n_own` of the rows and columns are the curves'.
  template <class Rows, class Columns>
  void finish(const Rows& rows, const Columns& columns, Index n_own) {
    if (!design_.shares_cells) return;
    auto block = variance_(rows, columns);
    for (Index j = 0; has_border() && j < block.cols(); ++j)
      for (Index i = j < n_own ? n_own : 0; i < block.rows(); ++i)
        block(i, j) = border_(rows[i], columns[j]);
    // Rows are sorted by curve, so the overlaps went into the lower triangle.
    for (Index j = 0; j < n_own; ++j)
      for (Index i = 0; i < j; ++i) block(i, j) = block(j, i);
  }

  const Design& design_;
  const Vector* spread_ = nullptr;
  Vector roots_, own_, with_cell_, unused_;
  Matrix variance_, border_;
  Piece mapped_;
  Eigen::Matrix<double, 4, Eigen::Dynamic> scaled_;  // The powers times the roots, for nodes.
};

}  // namespace genecurve
