// What one more break gains in a least-squares fit, at every place it could go (Hudson 1966).
//
// Between two neighbouring times the hinge max(t - break, 0) is linear in the break. The gain is
// then a ratio of quadratics with its peak in closed form, and running sums give every such piece
// in one pass.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "genecurve/changepoint/timeline.hpp"
#include "genecurve/shape/projection.hpp"

namespace genecurve::segmented {

struct Peak {
  double place = 0, gain = -HUGE_VAL;
};

// The stretch of time that the break divides, and the hinge that it adds there.
struct Window {
  double left, right;
  bool mirrored;                // The hinge rises to the left.
  std::optional<double> slope;  // Its coefficient, if that is not free.
};

class Profile {
 public:
  // `line` has times from 0 to 1.
  explicit Profile(const changepoint::Timeline& line) : line_(line), times_(line.end) {
    for (int j = 0; j < line.end; ++j) times_[j] = line.time[line.first[j]];
  }

  const std::vector<double>& times() const { return times_; }

  // The first and last of the times where a break leaves two of them to each side, its own
  // included.
  std::pair<int, int> room(double left, double right) const {
    return {std::lower_bound(times_.begin(), times_.end(), left) - times_.begin() + 1,
            std::upper_bound(times_.begin(), times_.end(), right) - times_.begin() - 2};
  }

  // `fit` holds the residuals on its first `size` columns.
  void scan(const shape::Projection& fit, Index size, const Window& window) {
    pieces_.clear(), slope_ = window.slope;
    room_ = room(window.left, window.right);
    const auto [first, last] = room_;
    if (first > last) return;
    const int step = window.mirrored ? 1 : -1, stop = window.mirrored ? last : first;
    const auto clamped = [&](int j) { return std::clamp(times_[j], window.left, window.right); };
    // Inner products with the hinge, and with the indicator of the observations on it.
    hinge_.assign(size, 0), on_.assign(size, 0);
    double hinge_r = 0, on_r = 0, hinge_hinge = 0, hinge_on = 0, on_on = 0;
    for (int j = window.mirrored ? 0 : line_.end - 1;; j += step) {
      for (int i = line_.first[j]; i < line_.first[j + 1]; ++i) {
        const double root = fit.root[i];
        on_r += root * fit.residual[i], on_on += root * root;
        for (Index k = 0; k < size; ++k) on_[k] += root * fit.basis(i, k);
      }
      const double width = j == stop ? 0 : std::abs(clamped(j + step) - clamped(j));
      Piece piece{times_[j], 1.0 * step, width, hinge_r, on_r, hinge_hinge, hinge_on, on_on, 0};
      for (Index k = 0; k < size; ++k) {
        piece.hh -= hinge_[k] * hinge_[k], piece.ho -= hinge_[k] * on_[k];
        piece.oo -= on_[k] * on_[k], hinge_[k] += width * on_[k];
      }
      hinge_r += width * on_r, hinge_hinge += width * (2 * hinge_on + width * on_on);
      hinge_on += width * on_on, piece.rounding = 1e-12 * hinge_hinge;
      if (first <= j && j <= last) pieces_.push_back(piece);
      if (j == stop) break;
    }
    peaks_.resize(pieces_.size());
    for (std::size_t i = 0; i < pieces_.size(); ++i) peaks_[i] = peak(pieces_[i]);
  }

  Peak best() const {
    Peak result;
    for (std::size_t i = 0; i < pieces_.size(); ++i)
      if (peaks_[i].gain > result.gain) result = peaks_[i];
    return result;
  }

  // The peak that is reached by going uphill from a place.
  Peak nearest(double place) const {
    std::size_t i = piece_of(place);
    while (i + 1 < pieces_.size() && peaks_[i + 1].gain > peaks_[i].gain) ++i;
    while (i > 0 && peaks_[i - 1].gain > peaks_[i].gain) --i;
    return peaks_[i];
  }

  // The residuals' projection on the hinge at a place, with its sign.
  double score(double place) const {
    const Piece& piece = pieces_[piece_of(place)];
    const double x = std::abs(place - piece.near), squares = piece.squares(x);
    return squares > piece.rounding ? (piece.hr + x * piece.or_) / std::sqrt(squares) : 0;
  }

  // Beside the places that were searched, it is as at their end. See `interval`.
  double gain_at(double place) const {
    if (pieces_.empty() || place < times_[room_.first - 1] || place > times_[room_.second + 1])
      return -HUGE_VAL;
    place = std::clamp(place, times_[room_.first], times_[room_.second]);
    const Piece& piece = pieces_[piece_of(place)];
    return gain(piece, std::abs(place - piece.near));
  }

  // The lowest and highest places that gain within `slack` of the given one.
  std::pair<double, double> interval(double place, double slack) const {
    const std::size_t own = piece_of(place);
    const double least = gain(pieces_[own], std::abs(place - pieces_[own].near)) - slack;
    std::size_t first = 0, last = pieces_.size() - 1;
    while (first < own && !(peaks_[first].gain >= least)) ++first;
    while (last > own && !(peaks_[last].gain >= least)) --last;
    // A piece's far end belongs to the next piece.
    if (first > 0 && peaks_[first].gain >= least && gain(pieces_[first], 0) >= least) --first;
    const auto crossing = [&](std::size_t i, double inside, double outside) {
      for (int halving = 0; halving < 24; ++halving) {
        const double middle = (inside + outside) / 2;
        (gain(pieces_[i], middle) >= least ? inside : outside) = middle;
      }
      return pieces_[i].at(gain(pieces_[i], outside) >= least ? outside : inside);
    };
    const auto inside = [&](std::size_t i) {
      return peaks_[i].gain >= least ? std::abs(peaks_[i].place - pieces_[i].near)
                                     : pieces_[i].width;
    };
    const double one = crossing(first, inside(first), 0);
    const double other = crossing(last, inside(last), pieces_[last].width);
    auto [lower, upper] = std::minmax({one, other, place});
    // A segment with one time of its own fits it wherever the break lies beside it, so the places
    // beyond the last that was searched fit just as well.
    constexpr double rounding = 1e-7;
    if (lower < times_[room_.first] + rounding) lower = times_[room_.first - 1];
    if (upper > times_[room_.second] - rounding) upper = times_[room_.second + 1];
    return {lower, upper};
  }

  // The angle that the hinge turns through, which sets how often noise fits it well somewhere.
  double length() const {
    double angle = 0;
    for (const Piece& piece : pieces_)
      if (piece.hh > piece.rounding && piece.squares(piece.width) > piece.rounding) {
        const double area = std::sqrt(std::max(piece.hh * piece.oo - piece.ho * piece.ho, 0.0));
        angle += std::atan2(piece.width * area, piece.hh + piece.width * piece.ho);
      }
    return angle;
  }

 private:
  // At a distance x from `near`, the hinge is h + x o. The products are with the residuals r and
  // with each other, after projecting out the fit's columns.
  struct Piece {
    double near, direction, width, hr, or_, hh, ho, oo, rounding;

    double at(double x) const { return near + direction * x; }
    double squares(double x) const { return hh + x * (2 * ho + x * oo); }
  };

  double gain(const Piece& piece, double x) const {
    const double product = piece.hr + x * piece.or_, squares = piece.squares(x);
    if (slope_) return *slope_ * (2 * product - *slope_ * squares);
    return squares > piece.rounding ? product * product / squares : 0;
  }

  Peak peak(const Piece& p) const {
    const double x = slope_ ? (p.or_ / *slope_ - p.ho) / p.oo
                            : (p.hr * p.ho - p.or_ * p.hh) / (p.or_ * p.ho - p.hr * p.oo);
    const Peak end{p.near, gain(p, 0)};
    if (!(x > 1e-9 * p.width && x < (1 - 1e-9) * p.width)) return end;
    const Peak inner{p.at(x), gain(p, x)};
    return inner.gain > end.gain ? inner : end;
  }

  std::size_t piece_of(double place) const {
    const auto reached = [&](const Piece& p) { return (place - p.near) * p.direction >= 0; };
    return std::partition_point(pieces_.begin() + 1, pieces_.end(), reached) - pieces_.begin() - 1;
  }

  const changepoint::Timeline& line_;
  std::vector<double> times_, hinge_, on_;
  std::vector<Piece> pieces_;
  std::vector<Peak> peaks_;  // Of each piece.
  std::optional<double> slope_;
  std::pair<int, int> room_;  // Of the last scan.
};

}  // namespace genecurve::segmented
