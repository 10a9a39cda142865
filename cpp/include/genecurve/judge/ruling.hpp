// Weighs each gene's shapes against each other, under one drift.
#pragma once

#include <optional>

#include "genecurve/judge/kriging.hpp"

namespace genecurve::judge {

// The first five are also the columns of the evidence.
enum Verdict { flat, linear, smooth, bend, step, undecided };

// What the searches found, with a row per gene. See `changepoint::screen_block`.
struct Searched {
  Rows working;
  Rows straight;  // The best line. It has no columns if that is straight on the working scale.
  Candidate staircase;
  Rows n_steps, has_clean_step, largest_jump;
  std::optional<Candidate> broken;  // The best broken line, if bends were looked for.
  // Only the evidence for drifts uses these: the best step, and a staircase at another price.
  std::optional<Candidate> single, trial;
};

// What else a ruling needs, with a row per gene.
struct Circumstances {
  Rows values;  // At average covariates.
  Eigen::Ref<const Vector> dispersion, inflation;
  Eigen::Ref<const Eigen::Matrix<bool, Eigen::Dynamic, 1>> may_step, may_bend;  // By their tests.
};

// A row for each gene that was weighed.
struct Ruling {
  Ruling(Index n_genes, Index n_knots)
      : verdict(n_genes),
        jump(Indices::Zero(n_genes)),
        evidence(n_genes, Index{undecided}),
        link(RowMajor::Constant(n_genes, n_knots, NAN)),
        se(link) {}

  Indices verdict;
  Indices jump;       // The place of the gene's one step, if it sits on a smooth curve; or else 0.
  RowMajor evidence;  // Log posterior odds against a constant.
  RowMajor link, se;  // Of the smooth curve at the knots, if that was wanted.
};

// Prior weights, against 1 for a constant and for steps. With a line at 1, a tenth of weak ramps
// are called steps, and with smooth curves at 1, a tenth of clear steps are lost. Without its own
// weight, a plateau that turns pays for a slope that it lacks, and two thirds are undecided.
inline constexpr double line_weight = 3.0 / 2, smooth_weight = 2.0 / 3;
inline constexpr double free_bend_weight = 1.0 / 2, plateau_weight = 1.0 / 3,
                        jump_weight = 1.0 / 10;
// Below odds of 3, evidence is "not worth more than a bare mention" (Kass and Raftery 1995).
inline constexpr double clear_odds = 3;

inline Wide log_sum(const Wide& a, const Wide& b) {
  const Wide top = simd::max(a, b);
  return top + simd::log1p(simd::exp(simd::min(a, b) - top));
}

// Of a candidate whose product with each gene is given.
inline Wide evidence_of(const Candidate& candidate, const Tile<Wide>& tile,
                        const Likelihoods& likelihoods, const Wide& products) {
  const Columns columns(likelihoods, tile.column(candidate.terms, Candidate::n_columns));
  return columns.evidence(left_by(products)) + tile.column(candidate.terms, Candidate::log_prior);
}

// Steps must be the likeliest shape, and a bend clearly so, since it is so like a curve. The rival
// of steps is one bend, because two bends side by side are a step.
inline Verdict verdict_on(const double* evidence, double one_bend, bool may_step, bool may_bend) {
  const double clearly = std::log(clear_odds), *plain = std::max_element(evidence, evidence + bend);
  if (may_step && evidence[step] > std::max(*plain, one_bend)) return step;
  if (may_bend && evidence[bend] > std::max(*plain, evidence[step]) + clearly) return bend;
  if (std::max(evidence[step] + clearly * may_step, evidence[bend] + clearly * may_bend) > *plain)
    return undecided;
  return static_cast<Verdict>(plain - evidence);
}

// Rules on some genes, which have these `rows` in what was searched and these `places` in the
// ruling. If segments are `lines`, a bend is a change too, and so no rival.
class Hearing {
 public:
  Hearing(const Rivals& rivals, const Searched& searched, bool lines, const Genes& rows,
          const Genes& places, Ruling& ruling)
      : rivals_(rivals),
        searched_(searched),
        lines_(lines),
        rows_(rows),
        places_(places),
        ruling_(ruling),
        size_(rows.size()),
        notes_(size_, Index{n_notes}),
        sums_(size_, rivals.knots.size()),
        coordinates_(size_, rivals.n_coordinates()),
        kernel_weights_(size_, rivals.processes.size()) {}

  // Genes whose verdict is among those `drawn` get a smooth curve.
  void rule(const Circumstances& given, const std::vector<int>& drawn) {
    whiten();
    weigh_shapes();
    if (!lines_) weigh_jumps();
    Genes curved;
    for (Index gene = 0; gene < size_; ++gene) {
      const Index row = rows_[gene], place = places_[gene];
      const Verdict verdict = verdict_on(&ruling_.evidence(place, 0), notes_(gene, one_bend),
                                         given.may_step[row], given.may_bend[row]);
      ruling_.verdict[place] = verdict;
      if (std::count(drawn.begin(), drawn.end(), verdict)) curved.push_back(gene);
    }
    if (!curved.empty()) draw(curved, given);
  }

 private:
  // What is kept of each gene. Its products with curves are at length 1, but not those with steps.
  enum Note {
    along_time,
    along_straight,
    along_staircase,
    along_broken,
    along_largest,
    along_fittest,
    fittest,
    one_bend,
    n_notes
  };

  struct Jump {
    Index gene;
    int place;
    double product;
  };

  // All the work that grows with the number of observations.
  void whiten() {
    const Whitener& whitener = rivals_.whitener;
    Packs values, other, sums(sums_.cols());
    for_each_tile<Pack>(size_, [&](const Tile<Pack>& tile) {
      const Tile<Pack> rows = tile.in(rows_);
      whitener.whiten(rows, searched_.working, values);
      normalise(values);
      const auto along_curves = [&](const Rows& curves) {
        whitener.whiten(rows, curves, other);
        return along(values, other);
      };
      Pack notes[n_notes] = {};
      notes[along_time] = whitener.along_line(values);
      notes[along_straight] =
          searched_.straight.cols() ? along_curves(searched_.straight) : notes[along_time];
      notes[along_staircase] = along_curves(searched_.staircase.curves);
      if (searched_.broken) notes[along_broken] = along_curves(searched_.broken->curves);
      rivals_.knot_sums(values, other, sums.data());
      const Step best = rivals_.steps.best(other);
      notes[fittest] = best.place;
      notes[along_fittest] = best.product;
      notes[along_largest] =
          rivals_.steps.at(other, rows.column(searched_.largest_jump, 0)).product;
      tile.put(notes, notes_);
      tile.put(sums.data(), sums_);
    });
  }

  void weigh_shapes() {
    const Likelihoods& likelihoods = rivals_.likelihoods;
    Wides sums(sums_.cols()), coordinates(coordinates_.cols()), weights(kernel_weights_.cols());
    Wides work;
    for_each_tile<Wide>(size_, [&](const Tile<Wide>& tile) {
      const Tile<Wide> rows = tile.in(rows_);
      tile.get(sums_, sums.data());
      simd::multiply(sums.data(), rivals_.from_sums, coordinates.data());
      Wide evidence[undecided] = {}, single_bend = simd::widened(-HUGE_VAL);
      evidence[linear] = rivals_.one_column.evidence(left_by(tile.column(notes_, along_straight))) +
                         std::log(line_weight);
      evidence[smooth] =
          weigh(rivals_.processes, likelihoods, coordinates.data(), weights.data(), work) +
          std::log(smooth_weight);
      evidence[step] =
          evidence_of(searched_.staircase, rows, likelihoods, tile.column(notes_, along_staircase));
      evidence[bend] = single_bend;
      if (!lines_) {
        const auto [free, plateau] =
            rivals_.bends(coordinates.data(), left_by(tile.column(notes_, along_time)), work);
        const Wide level = plateau + std::log(plateau_weight);
        evidence[bend] = single_bend = log_sum(free + std::log(free_bend_weight), level);
        if (searched_.broken) {
          const Wide found =
              evidence_of(*searched_.broken, rows, likelihoods, tile.column(notes_, along_broken));
          evidence[bend] = log_sum(simd::max(free, found) + std::log(free_bend_weight), level);
        }
      }
      tile.in(places_).put(evidence, ruling_.evidence);
      tile.put(single_bend, notes_, one_bend);
      tile.put(coordinates.data(), coordinates_);
      tile.put(weights.data(), kernel_weights_);
    });
  }

  // One jump on a line or a smooth curve stands in for the staircase, if it is likelier.
  void weigh_jumps() {
    const int n_places = rivals_.whitener.observations.n_places();
    std::vector<Jump> jumps;
    for (Index gene = 0; gene < size_; ++gene) {
      const Index row = rows_[gene];
      double* evidence = &ruling_.evidence(places_[gene], 0);
      const bool is_clean = searched_.has_clean_step(row, 0) == 1;
      if (!is_clean) evidence[step] = std::min(evidence[step], evidence[smooth]);
      if (n_places == 0 || !(is_clean || searched_.n_steps(row, 0) == 0)) continue;
      // In much noise a few values say little, and under drift a staircase may lack the jump.
      const int largest = static_cast<int>(searched_.largest_jump(row, 0));
      const int best = static_cast<int>(notes_(gene, fittest));
      jumps.push_back({gene, largest, notes_(gene, along_largest)});
      if (best != largest) jumps.push_back({gene, best, notes_(gene, along_fittest)});
    }
    const Vector found = jump_evidence(jumps).array() + std::log(jump_weight / n_places);
    for (std::size_t j = 0; j < jumps.size(); ++j) {
      const Index place = places_[jumps[j].gene];
      if (!(found[j] > ruling_.evidence(place, step))) continue;
      ruling_.evidence(place, step) = found[j];
      ruling_.jump[place] = jumps[j].place;
    }
  }

  Vector jump_evidence(const std::vector<Jump>& jumps) const {
    const Whitener& whitener = rivals_.whitener;
    // Steps are whitened once for each distinct place.
    std::vector<int> distinct;
    Genes genes, which, known(whitener.observations.line.end, -1);
    for (const Jump& jump : jumps) {
      if (known[jump.place] < 0) {
        known[jump.place] = distinct.size();
        distinct.push_back(jump.place);
      }
      genes.push_back(jump.gene);
      which.push_back(known[jump.place]);
    }
    RowMajor step_sums(distinct.size(), sums_.cols());
    Vector scales(distinct.size()), trends(distinct.size());
    Packs whitened, products, own_sums(sums_.cols());
    for_each_tile<Pack>(distinct.size(), [&](const Tile<Pack>& tile) {
      whitener.whiten_step(tile.of([&](Index j) { return distinct[j]; }), whitened);
      tile.put(inverse_length(dot(whitened, whitened)), scales, 0);
      normalise(whitened);
      tile.put(whitener.along_line(whitened), trends, 0);
      rivals_.knot_sums(whitened, products, own_sums.data());
      tile.put(own_sums.data(), step_sums);
    });

    Vector evidence(jumps.size());
    Wides sums(sums_.cols()), x(coordinates_.cols()), y(coordinates_.cols());
    for_each_tile<Wide>(jumps.size(), [&](const Tile<Wide>& tile) {
      const Tile<Wide> steps = tile.in(which), owners = tile.in(genes);
      steps.get(step_sums, sums.data());
      simd::multiply(sums.data(), rivals_.from_sums, x.data());
      owners.get(coordinates_, y.data());
      const Wide xy = tile.of([&](Index j) { return jumps[j].product; }) * steps.column(scales, 0);
      // For one column, the mean over the strengths is about this share of the best one's evidence.
      const Wide on_curve =
          with_jump<n_plain_kernels>(rivals_.processes, whitener.observations.df(), y.data(),
                                     x.data(), xy) +
          std::log(3.0 / n_strengths);
      const Wide x_trend = steps.column(trends, 0), y_trend = owners.column(notes_, along_time);
      const Wide beyond = xy - x_trend * y_trend;
      const Wide left = left_by(y_trend) - beyond * beyond / left_by(x_trend);
      tile.put(log_sum(on_curve, rivals_.two_columns.evidence(left)), evidence, 0);
    });
    return evidence;
  }

  void draw(const Genes& genes, const Circumstances& given) {
    SmoothCurves curves(rivals_);
    Wides weights(kernel_weights_.cols());
    for_each_tile<Wide>(genes.size(), [&](const Tile<Wide>& tile) {
      const Tile<Wide> own = tile.in(genes), rows = own.in(rows_), places = own.in(places_);
      own.get(kernel_weights_, weights.data());
      curves.fit(rows, given.values, weights.data(), rows.column(given.dispersion, 0),
                 rows.column(given.inflation, 0));
      places.put(curves.link.data(), ruling_.link);
      places.put(curves.se.data(), ruling_.se);
    });
  }

  const Rivals& rivals_;
  const Searched& searched_;
  bool lines_;
  const Genes &rows_, &places_;
  Ruling& ruling_;
  Index size_;
  RowMajor notes_, sums_, coordinates_, kernel_weights_;
};

}  // namespace genecurve::judge
