// Products with the model matrix X, which is never formed.
//
// On a segment the curve is one cubic in u, so X b is a Horner step, X'r is 4 power moments of r,
// and X'WX is 7 power moments of w. The cost per row does not grow with the size of the basis.
// Factor levels only shift a cubic, so the strata of a piece share one cubic and one set of
// moments.
#pragma once

#include "genecurve/fit/design.hpp"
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
      : continuous(&design.continuous), design_(design), all_groups_(design.groups.size()) {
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
    cross_.resize(4, n_continuous);
    Index n_pieces = 0;
    for (const Curve& curve : design.curves)
      n_pieces = std::max<Index>(n_pieces, curve.padded.size());
    by_piece_.resize(n_moments * simd::lanes, n_pieces);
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
          if (design_.n_continuous() > 0)
            add_continuous_forms(curve.basis.pieces[piece], rows, forms);
        }
      }
    });
  }

  const Matrix* continuous;  // The design's, unless a mixture has replaced them.

 private:
  static constexpr int n_moments = 4 + 7;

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
      if (has_continuous) add_continuous<WithGram>(map, curve.size(), rows);
    }
    for (const Level& level : design_.levels[group.stratum])
      projection[level.column] += level.value * simd::sum(total);
    if (with_levels) scatter_levels(group, *gram);
  }

  template <bool WithGram>
  void add_continuous(const Piece& map, Index width, Range rows) {
    const Index size = rows.size();
    const auto z = continuous->middleRows(rows.begin, size);
    const double* position = design_.position.data() + rows.begin;
    const Index stride = continuous->rows();
    simd::add_dots(&local_vector_[width], z.data(), stride, z.cols(), &scratch_(0, 0), size);
    for (Index j = 0; WithGram && j < z.cols(); ++j) {
      Pack m0{}, m1{}, m2{}, m3{};
      for (Index i = 0; i < size; i += simd::lanes) {
        const Pack u = simd::load(position + i), u2 = u * u;
        const Pack wz = simd::load(&scratch_(i, 1)) * simd::load(z.col(j).data() + i);
        m0 += wz, m1 += wz * u, m2 += wz * u2, m3 += wz * u * u2;
        simd::store(&scratch_(i, 0), wz);
      }
      using simd::sum;
      simd::add_product(&local_(0, width + j), map, sum(m0), sum(m1), sum(m2), sum(m3));
      with_level_[width + j] += sum(m0);
      simd::add_dots(&local_(width, width + j), z.data(), stride, j + 1, &scratch_(0, 0), size);
    }
  }

  void add_continuous_forms(const Piece& map, Range rows, Vector& forms) {
    const Index width = map.rows(), n = design_.n_continuous();
    const Matrix& z = *continuous;
    cross_ = map.transpose().lazyProduct(local_.block(0, width, width, n));
    cross_.row(0) += with_level_.segment(width, n).transpose();
    for (Index i = rows.begin; i < rows.end; i += simd::lanes) {
      const Pack u = simd::load(&design_.position[i]);
      Pack form = simd::load(&forms[i]);
      for (Index j = 0; j < n; ++j) {
        Pack inner = cross_(0, j) + u * (cross_(1, j) + u * (cross_(2, j) + u * cross_(3, j)));
        for (Index l = 0; l < j; ++l) inner += local_(width + l, width + j) * simd::load(&z(i, l));
        const Pack zj = simd::load(&z(i, j));
        form += zj * (2.0 * inner + local_(width + j, width + j) * zj);
      }
      simd::store(&forms[i], form);
    }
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
  Eigen::Matrix<double, 4, Eigen::Dynamic> cross_;
};

}  // namespace genecurve
