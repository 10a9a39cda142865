// Finds the breaks, with no starting values.
//
// One Gaussian break is found exactly by one scan. For several, each pair in turn is searched over
// its whole plane, one break on a grid and the other exactly, and the best places are refined. For
// counts the scans run in the working model, and an exact fit judges whatever they propose.
#pragma once

#include "genecurve/segmented/broken_line.hpp"

namespace genecurve::segmented {

struct Candidate {
  Breaks breaks;
  double deviance = HUGE_VAL;

  bool operator<(const Candidate& other) const { return deviance < other.deviance; }
};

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
    Candidate best = insert(breaks);
    return best.breaks.empty() ? best : judge(std::move(best.breaks));
  }

  // Climbs to the nearest optimum of all the breaks together.
  void refine(Candidate& best) {
    for (int round = 0; round < 30; ++round) {
      const double before = best.deviance;
      if (best.breaks.size() > 1) offer(best, joined(best.breaks));
      for (std::size_t j = 0; j < best.breaks.size(); ++j) {
        recall(best.breaks);
        const Profile& profile = line_.scan(best.breaks, j);
        const double own = best.breaks[j], far = profile.best().place;
        const double near = counts_ ? profile.nearest(own).place : far;
        Breaks moved = best.breaks;
        if (moved[j] = far; far != near && offer(best, moved)) continue;
        if (moved[j] = near; offer(best, moved) || !counts_) continue;
        moved[j] = (own + near) / 2, offer(best, moved);
      }
      if (!(best.deviance < before - (counts_ ? 1e-4 : 1e-9))) break;
    }
  }

  // The best that moving any two breaks anywhere can reach, from `best` or from even spacing.
  void explore(Candidate& best, std::size_t count) {
    const std::vector<double>& times = line_.times();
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
  // With few times each makes a kink, and there are many local optima. With many it is smooth.
  bool is_rugged() const { return line_.times().size() <= 100; }

  bool offer(Candidate& best, const Breaks& breaks) {
    double distance = 0;
    for (std::size_t j = 0; j < breaks.size(); ++j)
      distance += std::abs(breaks[j] - best.breaks[j]);
    if (!(distance > (counts_ ? 1e-5 : 1e-11)) || !line_.allows(breaks)) return false;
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

  // In the working model, whose sum of squares stands in for the deviance.
  Candidate insert(const Breaks& breaks) {
    Candidate best;
    for (std::size_t j = 0; j <= breaks.size(); ++j) {
      trial_ = breaks, trial_.insert(trial_.begin() + j, 0);
      const Peak peak = line_.scan(trial_, j).best();
      trial_[j] = peak.place;
      if (const double rest = line_.regression.rss - peak.gain; rest < best.deviance)
        best = {trial_, rest};
    }
    return best;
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
    recall(best.breaks);
    Breaks rest = best.breaks;
    rest.erase(rest.begin() + j), rest.erase(rest.begin() + i);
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
      if (line_.allows(breaks)) along.push_back(insert(breaks));
    }
    for (std::size_t step = 0; step < along.size(); ++step)
      if (!along[step].breaks.empty() && (step == 0 || !(along[step - 1] < along[step])) &&
          (step + 1 == along.size() || along[step] < along[step + 1]))
        starts.push_back(along[step]);
    std::sort(starts.begin(), starts.end());
    starts.resize(std::min<std::size_t>(starts.size(), is_rugged() ? 8 : 3));
    for (Candidate& start : starts) {
      start = judge(std::move(start.breaks));
      refine(start), best = std::min(best, start);
    }
  }

  BrokenLine& line_;
  bool counts_;
  Breaks fitted_, trial_;
};

}  // namespace genecurve::segmented
