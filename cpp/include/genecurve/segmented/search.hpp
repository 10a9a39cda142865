// Finds the breaks, with no starting values.
//
// One Gaussian break is found exactly by one scan. For several, each pair in turn is searched over
// its whole plane, one break on a grid and the other exactly, and the best places are refined. For
// counts the scans run in the working model, and an exact fit judges whatever they propose.
#pragma once

#include "genecurve/segmented/broken_line.hpp"

namespace genecurve::segmented {

class Search {
 public:
  Search(BrokenLine& line, bool counts) : line_(line), counts_(counts) {}

  Candidate judge(Breaks breaks) {
    const double deviance = line_.fit(fitted_ = breaks);
    return {std::move(breaks), deviance};
  }

  // Makes the line's last fit the one at these breaks, unless it is.
  void recall(const Breaks& breaks) {
    if (counts_ && breaks != fitted_) judge(breaks);
  }

  // The best place for one more break, with the others held. Empty if there is no room.
  Candidate extend(const Breaks& breaks) {
    recall(breaks);
    Candidate best = line_.best_addition(breaks);
    return best.breaks.empty() ? best : judge(std::move(best.breaks));
  }

  // Climbs to the nearest optimum of all the breaks together, or to one that is `known`.
  void refine(Candidate& best, const std::vector<Breaks>& known = {}) {
    const std::size_t count = best.breaks.size(), n_moves = count + (count > 1);
    std::size_t n_failed = 0;  // In a row. Once all have, a further round would only repeat them.
    for (int round = 0; round < 30; ++round) {
      const double before = best.deviance;
      for (std::size_t move = 0; move < n_moves; ++move) {
        if (n_failed == 0 && is_among(best.breaks, known)) return;
        const bool moves_all = move == 0 && count > 1;
        const bool moved =
            moves_all ? offer(best, joined(best.breaks)) : move_one(best, move - (count > 1));
        n_failed = moved ? 0 : n_failed + 1;
        if (n_failed == n_moves) return;
      }
      if (!(best.deviance < before - (counts_ ? 1e-4 : 1e-9))) break;
    }
  }

  // The best that moving any two breaks anywhere can reach, from `best` or from even spacing.
  void explore(Candidate& best, std::size_t count) {
    const std::vector<double>& times = line_.times();
    planes_.clear();
    optima_.clear();
    if ((count > 2 && is_rugged()) || best.breaks.size() != count) {
      Breaks even(count);
      for (std::size_t j = 0; j < count; ++j)
        even[j] = times[(j + 1) * (times.size() - 1) / (count + 1)];
      Candidate other = judge(std::move(even));
      refine(other), move_pairs(other);
      if (best.breaks.size() != count || other < best) std::swap(best, other);
      if (other.breaks.size() != count) return;
      move_pairs(other), best = std::min(best, other);
    } else {
      move_pairs(best);
    }
  }

 private:
  struct Plane {
    Breaks given;
    Candidate best;
  };

  // With few times each makes a kink, and there are many local optima. With many it is smooth.
  bool is_rugged() const { return line_.times().size() <= 100; }

  bool are_same(const Breaks& breaks, const Breaks& others) const {
    double distance = 0;
    for (std::size_t j = 0; j < breaks.size(); ++j) distance += std::abs(breaks[j] - others[j]);
    return distance <= (counts_ ? 1e-5 : 1e-11);
  }

  bool is_among(const Breaks& breaks, const std::vector<Breaks>& all) const {
    return std::any_of(all.begin(), all.end(), [&](auto& own) { return are_same(breaks, own); });
  }

  bool move_one(Candidate& best, std::size_t j) {
    recall(best.breaks);
    const Profile& profile = line_.scan(best.breaks, j);
    const double own = best.breaks[j], far = profile.best().place;
    const double near = counts_ ? profile.nearest(own).place : far;
    const auto offer_at = [&](double place) {
      moved_ = best.breaks;
      moved_[j] = place;
      return offer(best, moved_);
    };
    return (far != near && offer_at(far)) || offer_at(near) ||
           (counts_ && offer_at((own + near) / 2));
  }

  bool offer(Candidate& best, const Breaks& breaks) {
    const auto is_nan = [](double place) { return std::isnan(place); };
    if (std::any_of(breaks.begin(), breaks.end(), is_nan)) return false;
    if (are_same(breaks, best.breaks) || !line_.allows(breaks)) return false;
    Candidate trial = judge(breaks);
    return trial < best && (best = std::move(trial), true);
  }

  // Where the lines cross if they are fitted apart (Muggeo 2003).
  Breaks joined(Breaks breaks) {
    recall(breaks);
    const Index first = line_.project_with_gaps(breaks) - breaks.size();
    for (std::size_t j = 0; j < breaks.size(); ++j)
      breaks[j] += line_.regression.coefficients[first + j] / (line_.slope(j) - line_.slope(j + 1));
    return breaks;
  }

  void move_pairs(Candidate& best) {
    const std::size_t count = best.breaks.size();
    for (int round = 0; round < 8; ++round) {
      const double before = best.deviance;
      for (std::size_t j = 1; j < count; ++j)
        for (std::size_t i = 0; i < j; ++i) move_pair(best, i, j);
      if ((count == 2 && !counts_) || !(best.deviance < before - 1e-4)) break;
    }
  }

  void move_pair(Candidate& best, std::size_t i, std::size_t j) {
    Breaks rest = best.breaks;
    rest.erase(rest.begin() + j), rest.erase(rest.begin() + i);
    // The working model of counts depends on the pair too.
    Breaks given = rest;
    if (counts_) given.insert(given.end(), {best.breaks[i], best.breaks[j]});
    auto plane = std::find_if(planes_.begin(), planes_.end(),
                              [&](const Plane& own) { return are_same(given, own.given); });
    if (plane == planes_.end()) {
      recall(best.breaks);
      plane = planes_.insert(plane, {std::move(given), best_pair(rest)});
    }
    best = std::min(best, plane->best);
  }

  // The best that adding two breaks leads to.
  Candidate best_pair(const Breaks& rest) {
    const std::vector<double>& times = line_.times();
    // Halfway between two times counts as a step too.
    const std::size_t inner = 2 * (times.size() - 3) + 1,
                      size = std::min<std::size_t>(inner, is_rugged() ? 48 : 20);
    std::vector<Candidate> along, starts;
    for (std::size_t step = 0; step < size; ++step) {
      Breaks breaks = rest;
      const std::size_t half = 2 + step * (inner - 1) / (size - 1);
      const double place = (times[half / 2] + times[(half + 1) / 2]) / 2;
      breaks.insert(std::lower_bound(breaks.begin(), breaks.end(), place), place);
      if (line_.allows(breaks)) along.push_back(line_.best_addition(breaks));
    }
    for (std::size_t step = 0; step < along.size(); ++step)
      if (!along[step].breaks.empty() && (step == 0 || !(along[step - 1] < along[step])) &&
          (step + 1 == along.size() || along[step] < along[step + 1]))
        starts.push_back(along[step]);
    std::sort(starts.begin(), starts.end());
    starts.resize(std::min<std::size_t>(starts.size(), is_rugged() ? 8 : 3));
    Candidate best;
    for (Candidate& start : starts) {
      start = judge(std::move(start.breaks));
      refine(start, optima_);
      if (!is_among(start.breaks, optima_)) optima_.push_back(start.breaks);
      best = std::min(best, start);
    }
    return best;
  }

  BrokenLine& line_;
  bool counts_;
  Breaks fitted_, moved_;
  // Different starts soon meet, so `explore` remembers what it has searched and where that led.
  std::vector<Plane> planes_;
  std::vector<Breaks> optima_;
};

}  // namespace genecurve::segmented
