// Products with the transpose of the model matrix X, which is never formed.
//
// On a slice the curve is one cubic in u, so X'r is 4 power moments of r, and X'WX is 7 power
// moments of w. The cost per row does not grow with the size of the basis. Factor levels only shift
// a cubic, so the strata of a piece share one set of moments.
#pragma once

#include "genecurve/fit/continuous.hpp"
#include "genecurve/simd/small_matrix.hpp"

namespace genecurve {

// What a row adds to X'r and to X'WX.
struct RowTerms {
  simd::Pack residual, weight;
};

// In each product, terms(i) gives r and w for the rows from i on. It is called in the rows' order.
// Before that, prepare(strand, slices) may work those rows out, which then stay in the cache.
class Products {
  using Pack = simd::Pack;

  struct Nothing {
    void operator()(const Strand&, Range) const {}
  };

 public:
  explicit Products(const Design& design, Columns columns = Columns::all)
      : continuous(&design.continuous),
        design_(design),
        n_(columns == Columns::all ? design.n_continuous() : 0),
        with_levels_(columns == Columns::all && design.has_levels()),
        local_(simd::padded(design.widest + n_), design.widest + n_),
        by_piece_(n_moments * simd::lanes, design.most_pieces),
        by_lane_((5 + n_) * simd::lanes, with_levels_ ? design.layout.most_slices() : 0),
        scratch_(n_ > 0 ? Layout::band_rows : 0, 2),
        features_(local_.rows()),
        covariates_(design, n_) {}

  // projection = X'r and gram = X'WX. Entries between two curves are zero, and are not written.
  template <class Terms, class Prepare = Nothing>
  void accumulate(Terms terms, Vector& projection, Matrix& gram, Prepare prepare = {}) {
    const Index inner = design_.n_curve_columns;
    projection.setZero();
    for (const Curve& curve : design_.curves)
      gram.block(curve.first_column, curve.first_column, curve.size(), curve.size()).setZero();
    gram.rightCols(gram.cols() - inner).setZero();
    gram.bottomLeftCorner(gram.rows() - inner, inner).setZero();
    add(design_.layout.whole, terms, projection, gram, prepare);
  }

  // Adds some strands' shares of the same.
  template <class Terms, class Prepare = Nothing>
  void add(const std::vector<Strand>& strands, Terms terms, Vector& projection, Matrix& gram,
           Prepare prepare = {}) {
    for (const Strand& strand : strands) {
      sweep<7>(strand, terms, prepare);
      add_projection(strand, 0, projection);
      add_gram(strand, gram);
    }
  }

  // projection = X'r, where residual(i) gives r alone.
  template <class Residual>
  void project(Residual residual, Vector& projection) {
    projection.setZero();
    for (const Strand& strand : design_.layout.whole) {
      sweep<0>(strand, [&](Index i) { return RowTerms{residual(i), Pack{}}; }, Nothing{});
      add_projection(strand, 0, projection);
    }
  }

  // first = X'r and second = X'w.
  template <class Terms, class Prepare>
  void project_both(Terms terms, Vector& first, Vector& second, Prepare prepare) {
    first.setZero(), second.setZero();
    for (const Strand& strand : design_.layout.whole) {
      sweep<4>(strand, terms, prepare);
      add_projection(strand, 0, first);
      add_projection(strand, 1, second);
    }
  }

  const Matrix* continuous;  // The design's, unless a mixture has replaced them.

 private:
  static constexpr int n_moments = 4 + 7;

  // Takes four moments of r, and this many of w.
  template <int OfWeight, class Terms, class Prepare>
  void sweep(const Strand& strand, const Terms& terms, const Prepare& prepare) {
    by_piece_.setZero();
    if (n_ > 0) covariates_.begin_curve();
    design_.layout.for_each_band(strand, [&](Range slices) {
      prepare(strand, slices);
      if (n_ > 0)
        sweep_band<OfWeight, true>(slices, strand.slices.begin, terms);
      else
        sweep_band<OfWeight, false>(slices, strand.slices.begin, terms);
    });
  }

  template <int OfWeight, bool WithContinuous, class Terms>
  void sweep_band(Range slices, Index first_slice, Terms terms) {
    const double* position = design_.position.data();
    double *residuals = scratch_.data(), *weights = residuals + scratch_.rows();
    for (Index at = slices.begin; at < slices.end; ++at) {
      const Slice& slice = design_.layout.slices[at];
      const auto [begin, end] = slice.rows;
      Pack r0{}, r1{}, r2{}, r3{}, w0{}, w1{}, w2{}, w3{}, w4{}, w5{}, w6{};
      for (Index i = begin; i < end; i += simd::lanes) {
        const auto [r, w] = terms(i);
        const Pack u = simd::load(position + i), u2 = u * u, u3 = u2 * u, wu3 = w * u3;
        r0 += r, r1 += r * u, r2 += r * u2, r3 += r * u3;
        w0 += w, w1 += w * u, w2 += w * u2, w3 += wu3;
        w4 += wu3 * u, w5 += wu3 * u2, w6 += wu3 * u3;
        if (WithContinuous) simd::store(residuals + (i - begin), r);
        if (WithContinuous && OfWeight > 0) simd::store(weights + (i - begin), w);
      }
      double* moment = &by_piece_(0, slice.piece);
      const auto add = [&](Pack sum) { keep(moment, sum), moment += simd::lanes; };
      add(r0), add(r1), add(r2), add(r3);
      if (OfWeight > 0) add(w0), add(w1), add(w2), add(w3);
      if (OfWeight > 4) add(w4), add(w5), add(w6);
      double* own = with_levels_ ? &by_lane_(0, at - first_slice) : nullptr;
      const auto put = [&](Pack sum) { simd::store(own, slice.pooled(sum)), own += simd::lanes; };
      if (own) put(r0);
      if (own && OfWeight > 0) put(w0);
      if (own && OfWeight > 4) put(w1), put(w2), put(w3);
      if (!WithContinuous) continue;
      if (OfWeight > 4) covariates_.add(*continuous, slice, residuals, weights, own);
      if (OfWeight <= 4) covariates_.project(*continuous, slice, residuals, 0);
      if (OfWeight == 4) covariates_.project(*continuous, slice, weights, 1);
    }
  }

  double moment(Index number, Index piece) const {
    return simd::sum(simd::load(&by_piece_(number * simd::lanes, piece)));
  }

  // Of the last sweep's r or, if `which` is 1, its w.
  void add_projection(const Strand& strand, int which, Vector& projection) {
    const Curve& curve = design_.curves[strand.curve];
    features_.setZero();
    for (Index piece = 0, m = 4 * which; piece < curve.n_pieces(); ++piece)
      simd::add_product(features_.data(), curve.padded[piece], moment(m, piece),
                        moment(m + 1, piece), moment(m + 2, piece), moment(m + 3, piece));
    projection.segment(curve.first_column, curve.size()) += features_.head(curve.size());
    for (Index j = 0; j < n_; ++j)
      projection[design_.first_continuous() + j] += covariates_.projection(j, which);
    if (!with_levels_) return;
    for (const auto& [stratum, segments] : strand.groups) {
      double total = 0;
      for (const Segment& own : segments)
        total += by_lane_(which * simd::lanes + own.lane, own.slice);
      for (const Level& level : design_.levels[stratum])
        projection[level.column] += level.value * total;
    }
  }

  void add_gram(const Strand& strand, Matrix& gram) {
    const Curve& curve = design_.curves[strand.curve];
    const Index width = curve.size();
    local_.setZero();
    for (Index piece = 0; piece < curve.n_pieces(); ++piece) {
      double m[7];
      for (int power = 0; power < 7; ++power) m[power] = moment(4 + power, piece);
      simd::add_hankel_form(local_, curve.padded[piece], width, m);
      for (Index j = 0; j < n_; ++j) {
        for (int power = 0; power < 4; ++power) m[power] = covariates_.moment(j, power, piece);
        simd::add_product(&local_(0, width + j), curve.padded[piece], m[0], m[1], m[2], m[3]);
      }
    }
    gram.block(curve.first_column, curve.first_column, width, width) +=
        local_.topLeftCorner(width, width);
    for (Index b = width; b < width + n_; ++b)
      for (Index a = 0; a <= b; ++a)
        add_both(gram, design_.column(curve, a), design_.column(curve, b),
                 a < width ? local_(a, b) : covariates_.pair(a - width, b - width));
    if (with_levels_)
      for (const Group& group : strand.groups) add_levels(curve, group, gram);
  }

  void add_both(Matrix& gram, Index a, Index b, double value) const {
    gram(design_.fold.row(a), b) += value;
    if (a != b) gram(design_.fold.row(b), a) += value;
  }

  // A level is constant on a group, as the curve's first function is.
  void add_levels(const Curve& curve, const Group& group, Matrix& gram) {
    const Index width = curve.size(), stride = gram.rows();
    constexpr Index lanes = simd::lanes;
    double* sums = features_.data();
    for (Index i = 0; i < width; i += lanes) {
      Pack even{}, odd{};
      for (const auto& [slice, lane, piece] : group.segments) {
        const double *w = &by_lane_(lanes + lane, slice), *map = &curve.padded[piece](i, 0);
        const Index height = curve.padded[piece].rows();
        even += w[0] * simd::load(map) + w[2 * lanes] * simd::load(map + 2 * height);
        odd += w[lanes] * simd::load(map + height) + w[3 * lanes] * simd::load(map + 3 * height);
      }
      simd::store(sums + i, even + odd);
    }
    for (Index j = 0; j < n_; ++j) {
      sums[width + j] = 0;
      for (const Segment& own : group.segments)
        sums[width + j] += by_lane_((5 + j) * lanes + own.lane, own.slice);
    }
    const auto& levels = design_.levels[group.stratum];
    for (const auto [column, value] : levels) {
      double* down = &gram(curve.first_column, column);
      double* across = &gram(design_.fold.row(column), curve.first_column);
      for (Index a = 0; a < width; ++a)
        down[a] += value * sums[a], across[a * stride] += value * sums[a];
      for (Index j = 0; j < n_; ++j)
        add_both(gram, design_.first_continuous() + j, column, value * sums[width + j]);
      for (const Level& other : levels)
        gram(design_.fold.row(other.column), column) += value * other.value * sums[0];
    }
  }

  const Design& design_;
  Index n_;  // Of continuous covariates.
  bool with_levels_;
  Matrix local_;  // The Gram matrix of a curve's features.
  // For the strand in hand. A column per piece has its moments, in lanes. A column per slice has
  // each stratum's sums of r, of w times four powers of u, and of w times each continuous
  // covariate.
  Matrix by_piece_, by_lane_;
  Matrix scratch_;  // A slice's r and w.
  Vector features_;
  ContinuousProducts covariates_;
};

}  // namespace genecurve
