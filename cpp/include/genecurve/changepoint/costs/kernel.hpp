// Changes in distribution: scatter in the feature space of a Gaussian kernel (Arlot et al. 2019).
// The kernel is computed a row at a time, so memory is linear in the series.
#pragma once

#include "genecurve/changepoint/cost.hpp"
#include "genecurve/changepoint/costs/median_distance.hpp"
#include "genecurve/simd/math.hpp"

namespace genecurve::changepoint {

class KernelCost final : public Cost {
  using Pack = simd::Pack;

 public:
  explicit KernelCost(const Timeline& line)
      : Cost(line), n_(line.time.size()), later_(n_ + 2 * simd::lanes), earlier_(n_) {}

  void load(const Series& series) override {
    const double median = median_squared_distance(series);
    points_ = Matrix::Zero(n_ + simd::lanes, series.cols());
    points_.topRows(n_) = (series.rowwise() - series.row(0)) / std::sqrt(median > 0 ? median : 1);
  }

  double segment(int from, int to) const override {
    pair_up(from, to);
    const Index size = line.size(from, to);
    return scatter(size, earlier_.segment(line.first[from], size).sum());
  }

  void splits(int from, int to, double* costs) const override {
    pair_up(from, to);
    double before = 0, after = 0;
    for (int place = from + 1; place < to; ++place) {
      for (int i = line.first[place - 1]; i < line.first[place]; ++i) before += earlier_[i];
      costs[place] = scatter(line.size(from, place), before);
    }
    for (int place = to - 1; place > from; --place) {
      for (int i = line.first[place]; i < line.first[place + 1]; ++i) after += later_[i];
      costs[place] += scatter(line.size(place, to), after);
    }
  }

  void run(const Pass& pass) override {
    Frontier frontier(*this);
    sweep(frontier, line, pass);
  }

  double magnitude() const override { return 100.0 * n_; }

  double noise(double) const override {
    const Matrix steps = points_.middleRows(1, n_ - 1) - points_.topRows(n_ - 1);
    return n_ > 1 ? 1 - (-steps.rowwise().squaredNorm()).array().exp().mean() : 0;
  }

 private:
  // PELT drops only the oldest places, since the rows must reach back to the oldest anyway.
  // Its vectors have an entry per observation.
  class Frontier {
   public:
    explicit Frontier(const KernelCost& cost) : cost_(cost), line_(cost.line) {
      const Index room = cost.later_.size();
      entries_ = values_ = saved_ = Vector::Constant(room, HUGE_VAL);
      places_ = Vector::Zero(room);
      sizes_ = Vector::LinSpaced(room, cost.n_, cost.n_ + 1.0 - room).cwiseMax(1);
      shares_ = 2 / sizes_.array();
      cost.later_.setZero();
    }

    void admit(int place, double entry) {
      if (place == saved_place_) {
        while (oldest_ < saved_end_ && saved_[oldest_] > entry) ++oldest_;
        saved_place_ = 0, saved_end_ = 0;
      }
      admitted_ = line_.first[place] + 1;
      entries_[admitted_ - 1] = entry, places_[admitted_ - 1] = place;
    }

    Choice choose(int to) {
      const Index end = line_.first[to], shift = cost_.n_ - end;
      for (Index i = line_.first[to - 1]; i < end; ++i) cost_.add_row(oldest_, i);
      const double* later = cost_.later_.data();
      Pack pairs{};
      Least least;
      for (Index i = oldest_ + simd::padded(end - oldest_); (i -= simd::lanes) >= oldest_;) {
        Pack window = simd::load(later + i);
        for (Index lane = 1; lane < simd::lanes; ++lane) window += simd::load(later + i + lane);
        pairs += window;
        const Pack value = simd::load(&entries_[i]) + (simd::load(&sizes_[shift + i]) - 1.0) -
                           pairs * simd::load(&shares_[shift + i]);
        simd::store(&values_[i], value);
        least.offer(value, simd::load(&places_[i]));
      }
      if (saved_place_ == 0) saved_.swap(values_), saved_place_ = to, saved_end_ = admitted_;
      return least.overall();
    }

   private:
    const KernelCost& cost_;
    const Timeline& line_;
    Vector entries_, places_, values_;
    Vector sizes_, shares_;  // Of the segment from each observation to the very end.
    Vector saved_;           // The values at a place that has yet to be admitted.
    Index oldest_ = 0, admitted_ = 0, saved_place_ = 0, saved_end_ = 0;
  };

  static double scatter(Index size, double pairs) {
    return std::max(0.0, size - 1 - 2 * pairs / size);
  }

  // Adds the kernel between observation i and each from `begin` up to it, and returns their sum.
  double add_row(Index begin, Index i) const {
    allow_interrupt(i - begin);
    Pack sum{};
    const Index stride = points_.rows(), size = points_.size();
    const double* points = points_.data();
    double* later = later_.data();
    const auto kernel = [=](Index j) {
      Pack exponent{};
      for (Index column = 0; column < size; column += stride) {
        const Pack gap = simd::load(points + column + j) - points[column + i];
        exponent -= gap * gap;
      }
      return simd::exp(exponent);
    };
    const auto add = [&](Index j, Pack row) {
      simd::store(later + j, simd::load(later + j) + row), sum += row;
    };
    Index j = begin;
    for (; j + simd::lanes <= i; j += simd::lanes) add(j, kernel(j));
    add(j, simd::positions() < static_cast<double>(i - j) ? kernel(j) : Pack{});
    return simd::sum(sum);
  }

  void pair_up(int from, int to) const {
    const Index begin = line.first[from], end = line.first[to];
    later_.segment(begin, end - begin).setZero();
    for (Index i = begin; i < end; ++i) earlier_[i] = add_row(begin, i);
  }

  Index n_;
  Matrix points_;
  mutable Vector later_, earlier_;  // Each observation's kernel sum with those after and before it.
};

}  // namespace genecurve::changepoint
