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
  explicit Profile(const changepoint::Timeline& line)
      : line_(line), times_(line.end), table_(Matrix::Zero(line.end + simd::lanes, n_fields)) {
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
    slope_ = window.slope;
    room_ = room(window.left, window.right);
    const auto [first, last] = room_;
    n_pieces_ = std::max(last + 1 - first, 0);
    if (n_pieces_ == 0) return;
    // The hinge starts to grow at the window's edge, up to two times before the first piece.
    step_ = window.mirrored ? 1 : -1;
    start_ = window.mirrored ? std::max(first - 2, 0) : std::min(last + 2, line_.end - 1);
    n_before_ = window.mirrored ? first - start_ : start_ - last;
    add_up(fit, window);
    shape::in_groups(0, size, [&](Index column, auto count) { project_out<count>(fit, column); });
    find_peaks();
  }

  Peak best() const {
    Pack highest = simd::broadcast(-HUGE_VAL);
    for (Index i = 0; i < n_pieces_; i += simd::lanes)
      highest = simd::max(at<Pack>(peak_gain, i), highest);
    double top = highest[0];
    for (Index lane = 1; lane < simd::lanes; ++lane) top = std::max(top, highest[lane]);
    if (top == -HUGE_VAL) return {};
    const double* gains = &table_(n_before_, peak_gain);
    return peak(std::find(gains, gains + n_pieces_, top) - gains);
  }

  // The peak that is reached by going uphill from a place.
  Peak nearest(double place) const {
    Index i = piece_of(place);
    while (i + 1 < n_pieces_ && peak(i + 1).gain > peak(i).gain) ++i;
    while (i > 0 && peak(i - 1).gain > peak(i).gain) --i;
    return peak(i);
  }

  // The residuals' projection on the hinge at a place, with its sign.
  double score(double place) const {
    const Piece piece = piece_at(piece_of(place));
    const double x = std::abs(place - piece.near), squares = piece.squares(x);
    return squares > piece.rounding ? (piece.hr + x * piece.or_) / std::sqrt(squares) : 0;
  }

  // Beside the places that were searched, it is as at their end. See `interval`.
  double gain_at(double place) const {
    if (n_pieces_ == 0 || place < times_[room_.first - 1] || place > times_[room_.second + 1])
      return -HUGE_VAL;
    place = std::clamp(place, times_[room_.first], times_[room_.second]);
    const Piece piece = piece_at(piece_of(place));
    return gain(piece, std::abs(place - piece.near));
  }

  // The lowest and highest places that gain within `slack` of the given one.
  std::pair<double, double> interval(double place, double slack) const {
    const Index own = piece_of(place);
    const double least = gain(piece_at(own), std::abs(place - piece_at(own).near)) - slack;
    Index first = 0, last = n_pieces_ - 1;
    while (first < own && !(peak(first).gain >= least)) ++first;
    while (last > own && !(peak(last).gain >= least)) --last;
    // A piece's far end belongs to the next piece.
    if (first > 0 && peak(first).gain >= least && gain(piece_at(first), 0.0) >= least) --first;
    const auto crossing = [&](Index i, double inside, double outside) {
      for (int halving = 0; halving < 24; ++halving) {
        const double middle = (inside + outside) / 2;
        (gain(piece_at(i), middle) >= least ? inside : outside) = middle;
      }
      return piece_at(i).at(gain(piece_at(i), outside) >= least ? outside : inside);
    };
    const auto inside = [&](Index i) {
      return peak(i).gain >= least ? std::abs(peak(i).place - piece_at(i).near) : piece_at(i).width;
    };
    const double one = crossing(first, inside(first), 0);
    const double other = crossing(last, inside(last), piece_at(last).width);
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
    for (Index i = 0; i < n_pieces_; ++i)
      if (const Piece piece = piece_at(i);
          piece.hh > piece.rounding && piece.squares(piece.width) > piece.rounding) {
        const double area = std::sqrt(std::max(piece.hh * piece.oo - piece.ho * piece.ho, 0.0));
        angle += std::atan2(piece.width * area, piece.hh + piece.width * piece.ho);
      }
    return angle;
  }

 private:
  using Pack = simd::Pack;

  // At a distance x from `near`, the hinge is h + x o. The products are with the residuals r and
  // with each other, after projecting out the fit's columns. Lanes hold neighbouring pieces.
  template <class Number>
  struct Pieces {
    Number near, width, hr, or_, hh, ho, oo, rounding;
    double direction;

    Number at(Number x) const { return near + direction * x; }
    Number squares(Number x) const { return hh + x * (2 * ho + x * oo); }
  };
  using Piece = Pieces<double>;

  // The columns of the table, which has a row for each time that the scan passes.
  enum Field { near, width, hr, or_, hh, ho, oo, rounding, peak_place, peak_gain, n_fields };

  template <class Number = double>
  Number at(Field field, Index piece) const {
    const double* entry = &table_(n_before_ + piece, field);
    if constexpr (std::is_same_v<Number, Pack>)
      return simd::load(entry);
    else
      return *entry;
  }

  template <class Number = double>
  Pieces<Number> piece_at(Index i) const {
    const auto own = [&](Field field) { return at<Number>(field, i); };
    return {own(near), own(width), own(hr),       own(or_),   own(hh),
            own(ho),   own(oo),    own(rounding), 1.0 * step_};
  }

  Peak peak(Index i) const { return {at(peak_place, i), at(peak_gain, i)}; }

  // Calls add(observation) on each that comes onto the hinge, and after each time's, visit(row).
  template <class Add, class Visit>
  void walk(Add add, Visit visit) const {
    allow_interrupt(line_.time.size());
    const int *firsts = line_.first.data(), step = step_;
    const int from = step > 0 ? 0 : firsts[start_ + 1];
    const int to = step > 0 ? firsts[start_] : firsts[line_.end];
    for (int i = from; i < to; ++i) add(i);
    for (Index row = 0, j = start_, rows = n_before_ + n_pieces_; row < rows; ++row, j += step) {
      int i = firsts[j];
      do add(i);
      while (++i < firsts[j + 1]);
      visit(row);
    }
  }

  // The products of the hinge h, and of the indicator o of the observations on it.
  void add_up(const shape::Projection& fit, const Window& window) {
    const Index rows = n_before_ + n_pieces_;
    const auto clamped = [&](Index row) {
      return std::clamp(times_[start_ + step_ * row], window.left, window.right);
    };
    double hinge_r = 0, on_r = 0, hinge_hinge = 0, hinge_on = 0, on_on = 0;
    const auto add = [&](int i) {
      on_r += fit.root[i] * fit.residual[i];
      on_on += fit.root[i] * fit.root[i];
    };
    walk(add, [&](Index row) {
      const double gap = row + 1 == rows ? 0 : std::abs(clamped(row + 1) - clamped(row));
      table_(row, near) = times_[start_ + step_ * row];
      table_(row, width) = gap;
      table_(row, hr) = hinge_r;
      table_(row, or_) = on_r;
      table_(row, hh) = hinge_hinge;
      table_(row, ho) = hinge_on;
      table_(row, oo) = on_on;
      hinge_r += gap * on_r;
      hinge_hinge += gap * (2 * hinge_on + gap * on_on);
      hinge_on += gap * on_on;
      table_(row, rounding) = 1e-12 * hinge_hinge;
    });
  }

  // Takes some columns of the basis out of those products.
  template <int count>
  void project_out(const shape::Projection& fit, Index first) {
    double hinge[count] = {}, on[count] = {};
    const auto add = [&](int i) {
      for (int k = 0; k < count; ++k) on[k] += fit.root[i] * fit.basis(i, first + k);
    };
    walk(add, [&](Index row) {
      double hinge_hinge = table_(row, hh), hinge_on = table_(row, ho), on_on = table_(row, oo);
      for (int k = 0; k < count; ++k) {
        hinge_hinge -= hinge[k] * hinge[k];
        hinge_on -= hinge[k] * on[k];
        on_on -= on[k] * on[k];
        hinge[k] += table_(row, width) * on[k];
      }
      table_(row, hh) = hinge_hinge;
      table_(row, ho) = hinge_on;
      table_(row, oo) = on_on;
    });
  }

  template <class Number>
  Number gain(const Pieces<Number>& piece, Number x) const {
    const Number product = piece.hr + x * piece.or_, squares = piece.squares(x);
    if (slope_) return *slope_ * (2 * product - *slope_ * squares);
    return squares > piece.rounding ? product * product / squares : Number{};
  }

  // Each is inside its piece, or else at the near end.
  void find_peaks() {
    for (Index i = 0; i < n_pieces_; i += simd::lanes) {
      const Pieces<Pack> p = piece_at<Pack>(i);
      const Pack x = slope_ ? (p.or_ / *slope_ - p.ho) / p.oo
                            : (p.hr * p.ho - p.or_ * p.hh) / (p.or_ * p.ho - p.hr * p.oo);
      const Pack at_end = gain(p, Pack{}), inside = gain(p, x);
      const auto is_inside = (x > 1e-9 * p.width) & (x < (1 - 1e-9) * p.width) & (inside > at_end);
      const auto exists = simd::positions() < static_cast<double>(n_pieces_ - i);
      const Pack highest = is_inside ? inside : at_end;
      simd::store(&table_(n_before_ + i, peak_place), is_inside ? p.at(x) : p.near);
      simd::store(&table_(n_before_ + i, peak_gain), exists ? highest : simd::broadcast(-HUGE_VAL));
    }
  }

  Index piece_of(double place) const {
    const auto reached = [&](double time) { return (place - time) * step_ >= 0; };
    const double* times = &table_(n_before_, near);
    return std::partition_point(times + 1, times + n_pieces_, reached) - times - 1;
  }

  const changepoint::Timeline& line_;
  std::vector<double> times_;
  // The rest are of the last scan, which went from one time by steps of 1 or -1.
  Matrix table_;
  int start_ = 0, step_ = -1;
  Index n_before_ = 0, n_pieces_ = 0;
  std::optional<double> slope_;
  std::pair<int, int> room_;
};

}  // namespace genecurve::segmented
