// Lets the program stop the work on one long series, which can take many seconds.
#pragma once

#include "genecurve/types.hpp"

namespace genecurve {

// If set, it is called often, on the working thread, and may throw. Set it once, before any work.
inline void (*check_interrupt)() = nullptr;

// Work on a short series ends soon enough by itself.
inline void allow_interrupt(Index n_observations) {
  if (n_observations >= 10'000 && check_interrupt) check_interrupt();
}

}  // namespace genecurve
