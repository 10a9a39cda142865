// Passes over several columns at once, which share their loads and hide each other's latency.
#pragma once

#include <type_traits>

#include "genecurve/types.hpp"

namespace genecurve::shape {

// Calls visit(first, count) on the columns up to `stop`. The count is a constant for the compiler,
// so that each column's sums stay in registers.
template <class Visit>
void in_groups(Index first, Index stop, Visit visit) {
  for (; stop - first >= 4; first += 4) visit(first, std::integral_constant<int, 4>{});
  if (stop - first == 3) visit(first, std::integral_constant<int, 3>{});
  if (stop - first == 2) visit(first, std::integral_constant<int, 2>{});
  if (stop - first == 1) visit(first, std::integral_constant<int, 1>{});
}

}  // namespace genecurve::shape
