// Products with the model matrix X, which is never formed.
//
// On a segment the curve is one cubic in u, so X b is a Horner step, X'r is 4 power moments of r,
// and X'WX is 7 power moments of w. The cost per row does not grow with the size of the basis.
// Factor levels only shift a cubic, so the strata of a piece share one cubic and one set of
// moments.
#pragma once

#include "genecurve/fit/continuous.hpp"
#include "genecurve/simd/small_matrix.hpp"

namespace genecurve {

// What a row adds to X'r and to X'WX.
struct RowTerms {
  simd::Pack residual, weight;
};

class Products {
  using Pack = simd::Pack;

 public:
  explicit Products(const Design& design)
      : continuous(&design.continuous),
        design_(design),
        all_groups_(design.groups.size()),
        covariates_(design, most_pieces(design)) {
    std::iota(all_groups_.begin(), all_groups_.end(), 0);
    Index longest = 0;
    for (const Group& group : design.groups)
      for (const Segment& segment : group.segments)
        longest = std::max(longest, segment.rows.size());
    const Index n_continuous = design.n_continuous();
    const Index features = simd::padded(design.widest + n_continuous);
    local_.setZero(features, design.widest + n_continuous);
    local_vector_.setZero(features);
    with_level_.setZero(features);
    cubics_.resize(most_pieces(design));
    by_piece_.resize(n_moments * simd::lanes, most_pieces(design));
    scratch_.resize(longest, 2);
  }

  // eta = offset + X beta.
  void predict(const Vector& beta, const Vector& offset, Vector& eta) {
    const double* position = design_.position.data();
    for_each_curve(all_groups_, [&](const Curve& curve, auto first, auto last) {
      for (std::size_t piece = 0; piece < curve.padded.size(); ++piece)
        multiply(curve.transposed[piece], &beta[curve.first_column], &by_piece_(0, piece));
      for (; first != last; ++first) {
        const Group& group = design_.groups[*first];
        double shift = 0;
        for (const Level& level : design_.levels[group.stratum])
          shift += level.value * beta[level.column];
        for (const auto& [rows, piece] : group.segments) {
          const double* c = &by_piece_(0, piece);
          const double c0 = c[0] + shift, c1 = c[1], c2 = c[2], c3 = c[3];
          for (Index i = rows.begin; i < rows.end; i += simd::lanes) {
            const Pack u = simd::load(position + i);
            simd::store(&eta[i], simd::load(&offset[i]) + (c0 + u * (c1 + u * (c2 + u * c3))));
          }
        }
      }
    });
    if (design_.n_continuous() > 0)
      eta.noalias() += *continuous * beta.tail(design_.n_continuous());
  }

  // projection = X'r and gram = X'WX, where terms(i) gives r and w for the rows from i on.
  // Entries of `gram` between two curves are zero by design, and are not written.
  template <class Terms>
  void accumulate(Terms terms, Vector& projection, Matrix& gram) {
    projection.setZero();
    for (const Curve& curve : design_.curves)
      gram.block(curve.first_column, curve.first_column, curve.size(), curve.size()).setZero();
    gram.rightCols(design_.n_covariates()).setZero();
    gram.bottomLeftCorner(gram.rows() - design_.n_curve_columns, design_.n_curve_columns).setZero();
    add(all_groups_, terms, projection, gram);
  }

  // Adds some groups' shares of the same.
  template <class Terms>
  void add(const std::vector<int>& groups, Terms terms, Vector& projection, Matrix& gram) {
    sweep<true>(groups, terms, projection, &gram);
  }

  // projection = X'r, where residual(i) gives r for the rows from i on.
  template <class Residual>
  void project(Residual residual, Vector& projection) {
    projection.setZero();
    sweep<false>(
        all_groups_, [&](Index i) { return RowTerms{residual(i), Pack{}}; }, projection, nullptr);
  }

  // The diagonal of X V X'. Entries of V between two curves are not read.
  void quadratic_forms(const Matrix& v, Vector& forms) {
    const double* position = design_.position.data();
    for_each_curve(all_groups_, [&](const Curve& curve, auto first, auto last) {
      gather(curve, v);
      for (std::size_t piece = 0; piece < curve.padded.size(); ++piece)
        simd::quadratic_form(local_, curve.padded[piece], curve.size(), &by_piece_(0, piece));
      const Index n = design_.n_continuous();
      for (std::size_t piece = 0; n > 0 && piece < curve.padded.size(); ++piece)
        cubics_[piece] =
            curve.transposed[piece].lazyProduct(local_.block(0, curve.size(), curve.size(), n));
      between_ = local_.block(curve.size(), curve.size(), n, n);
      for (; first != last; ++first) {
        const Group& group = design_.groups[*first];
        const double own = gather_levels(group, v);
        for (const auto& [rows, piece] : group.segments) {
          double c[7], shift[4] = {};
          std::copy_n(&by_piece_(0, piece), 7, c);
          if (!design_.levels[group.stratum].empty())
            multiply(curve.transposed[piece], with_level_.data(), shift);
          for (int power = 0; power < 4; ++power) c[power] += 2 * shift[power];
          c[0] += own;
          for (Index i = rows.begin; i < rows.end; i += simd::lanes) {
            const Pack u = simd::load(position + i);
            const Pack high = c[3] + u * (c[4] + u * (c[5] + u * c[6]));
            simd::store(&forms[i], c[0] + u * (c[1] + u * (c[2] + u * high)));
          }
          if (n == 0) continue;
          cross_ = cubics_[piece];
          cross_.row(0) += with_level_.segment(curve.size(), n).transpose();
          covariates_.add_forms(*continuous, rows, cross_, between_, forms);
        }
      }
    });
  }

  const Matrix* continuous;  // The design's, unless a mixture has replaced them.

 private:
  static constexpr int n_moments = 4 + 7;

  static Index most_pieces(const Design& design) {
    std::size_t most = 0;
    for (const Curve& curve : design.curves) most = std::max(most, curve.padded.size());
    return most;
  }

  // Calls visit(curve, first, last) for each run of these groups that is on one curve.
  template <class Visit>
  void for_each_curve(const std::vector<int>& groups, Visit visit) const {
    for (auto first = groups.begin(), last = first; first != groups.end(); first = last) {
      const int curve = design_.groups[*first].curve;
      while (last != groups.end() && design_.groups[*last].curve == curve) ++last;
      visit(design_.curves[curve], first, last);
    }
  }

  // The cubic that these coefficients make on a piece.
  static void multiply(const Eigen::Matrix4Xd& map, const double* coefficients, double* cubic) {
    Eigen::Vector4d sum = Eigen::Vector4d::Zero();
    for (Index j = 0; j < map.cols(); ++j) sum += coefficients[j] * map.col(j);
    Eigen::Vector4d::Map(cubic) = sum;
  }

  template <bool WithGram, class Terms>
  void sweep(const std::vector<int>& groups, Terms terms, Vector& projection, Matrix* gram) {
    for_each_curve(groups, [&](const Curve& curve, auto first, auto last) {
      local_vector_.setZero();
      if (WithGram) local_.setZero();
      by_piece_.setZero();
      if (design_.n_continuous() > 0) covariates_.begin_curve();
      for (; first != last; ++first)
        sweep_group<WithGram>(design_.groups[*first], terms, projection, gram);
      finish_curve(curve, projection, gram);
    });
  }

  template <bool WithGram, class Terms>
  void sweep_group(const Group& group, Terms& terms, Vector& projection, Matrix* gram) {
    const double* position = design_.position.data();
    const bool has_continuous = design_.n_continuous() > 0;
    const bool with_levels = WithGram && !design_.levels[group.stratum].empty();
    double *residuals = scratch_.col(0).data(), *weights = scratch_.col(1).data();
    const Curve& curve = design_.curves[group.curve];
    if (with_levels) with_level_.setZero();
    Pack total{};
    for (const auto& [rows, piece] : group.segments) {
      Pack r0{}, r1{}, r2{}, r3{}, w0{}, w1{}, w2{}, w3{}, w4{}, w5{}, w6{};
      for (Index i = rows.begin; i < rows.end; i += simd::lanes) {
        const auto [r, w] = terms(i);
        const Pack u = simd::load(position + i), u2 = u * u, u3 = u2 * u, wu3 = w * u3;
        r0 += r, r1 += r * u, r2 += r * u2, r3 += r * u3;
        w0 += w, w1 += w * u, w2 += w * u2, w3 += wu3;
        w4 += wu3 * u, w5 += wu3 * u2, w6 += wu3 * u3;
        if (has_continuous) {
          simd::store(residuals + (i - rows.begin), r);
          simd::store(weights + (i - rows.begin), w);
        }
      }
      total += r0;
      double* target = &by_piece_(0, piece);
      const auto keep = [&](Pack sum) {
        simd::store(target, simd::load(target) + sum);
        target += simd::lanes;
      };
      keep(r0), keep(r1), keep(r2), keep(r3);
      if (WithGram) keep(w0), keep(w1), keep(w2), keep(w3), keep(w4), keep(w5), keep(w6);
      using simd::sum;
      const Piece& map = curve.padded[piece];
      if (with_levels)
        simd::add_product(with_level_.data(), map, sum(w0), sum(w1), sum(w2), sum(w3));
      if (has_continuous) covariates_.add<WithGram>(*continuous, rows, piece, residuals, weights);
    }
    for (Index j = 0; WithGram && j < design_.n_continuous(); ++j)
      with_level_[curve.size() + j] = covariates_.take_weighted(j);
    for (const Level& level : design_.levels[group.stratum])
      projection[level.column] += level.value * simd::sum(total);
    if (with_levels) scatter_levels(group, *gram);
  }

  // A curve's local features are its functions, then the continuous covariates.
  Index column(const Curve& curve, Index feature) const {
    return feature < curve.size() ? curve.first_column + feature
                                  : design_.first_continuous() + feature - curve.size();
  }

  void finish_curve(const Curve& curve, Vector& projection, Matrix* gram) {
    const Index width = curve.size(), n = design_.n_continuous();
    for (std::size_t piece = 0; piece < curve.padded.size(); ++piece) {
      double m[n_moments];
      for (int i = 0; i < (gram ? n_moments : 4); ++i)
        m[i] = simd::sum(simd::load(&by_piece_(i * simd::lanes, piece)));
      simd::add_product(local_vector_.data(), curve.padded[piece], m[0], m[1], m[2], m[3]);
      if (gram) simd::add_hankel_form(local_, curve.padded[piece], width, m + 4);
      for (Index j = 0; gram && j < n; ++j) {
        for (int power = 0; power < 4; ++power) m[power] = covariates_.moment(j, power, piece);
        simd::add_product(&local_(0, width + j), curve.padded[piece], m[0], m[1], m[2], m[3]);
      }
    }
    for (Index b = 0; b < n; ++b) {
      local_vector_[width + b] = covariates_.projection(b);
      for (Index a = 0; gram && a <= b; ++a) local_(width + a, width + b) = covariates_.pair(a, b);
    }
    projection.segment(curve.first_column, width) += local_vector_.head(width);
    projection.tail(n) += local_vector_.segment(width, n);
    if (!gram) return;
    gram->block(curve.first_column, curve.first_column, width, width) +=
        local_.topLeftCorner(width, width);
    for (Index b = width; b < width + n; ++b)
      for (Index a = 0; a <= b; ++a)
        add_both(*gram, column(curve, a), column(curve, b), local_(a, b));
  }

  void add_both(Matrix& gram, Index a, Index b, double value) const {
    gram(design_.fold.row(a), b) += value;
    if (a != b) gram(design_.fold.row(b), a) += value;
  }

  // A level is constant on a group, as feature 0 is.
  void scatter_levels(const Group& group, Matrix& gram) const {
    const Curve& curve = design_.curves[group.curve];
    const auto& levels = design_.levels[group.stratum];
    for (const Level& level : levels) {
      for (Index a = 0; a < curve.size() + design_.n_continuous(); ++a)
        add_both(gram, column(curve, a), level.column, level.value * with_level_[a]);
      for (const Level& other : levels)
        gram(design_.fold.row(other.column), level.column) +=
            level.value * other.value * with_level_[0];
    }
  }

  void gather(const Curve& curve, const Matrix& v) {
    const Index width = curve.size(), size = width + design_.n_continuous();
    local_.setZero();
    local_.topLeftCorner(width, width) =
        v.block(curve.first_column, curve.first_column, width, width);
    for (Index b = width; b < size; ++b)
      for (Index a = 0; a <= b; ++a)
        local_(a, b) = v(design_.fold.row(column(curve, a)), column(curve, b));
  }

  // Sets the covariances of a group's shift with the features, and returns its variance.
  double gather_levels(const Group& group, const Matrix& v) {
    const Curve& curve = design_.curves[group.curve];
    const auto& levels = design_.levels[group.stratum];
    with_level_.setZero();
    double variance = 0;
    for (const Level& level : levels) {
      for (Index a = 0; a < curve.size() + design_.n_continuous(); ++a)
        with_level_[a] += level.value * v(design_.fold.row(column(curve, a)), level.column);
      for (const Level& other : levels)
        variance += level.value * other.value * design_.fold.at(v, other.column, level.column);
    }
    return variance;
  }

  const Design& design_;
  std::vector<int> all_groups_;
  Matrix local_, scratch_;
  Matrix by_piece_;  // For the curve in hand, a column per piece: a polynomial, or moments.
  Vector local_vector_, with_level_;
  ContinuousProducts covariates_;
  // For forms: the covariates' covariances with each piece, with a segment, and with each other.
  std::vector<Eigen::Matrix4Xd> cubics_;
  Eigen::Matrix4Xd cross_;
  Matrix between_;
};

}  // namespace genecurve
