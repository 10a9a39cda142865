// Errors that are an AR(1) process in continuous time, plus independent noise.
#pragma once

#include <tuple>

namespace genecurve {

struct Serial {
  double rho = 0;  // The correlation across a gap of 1.
  // The shares of the counting noise, and of the other noise, that follow the process.
  double counting_share = 1, other_share = 1;
  double gap_power = 1;  // 1 measures gaps in time, and 0 in samples.

  auto tied() const { return std::tie(rho, counting_share, other_share, gap_power); }
};

}  // namespace genecurve
