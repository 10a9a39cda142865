#pragma once

#include "genecurve/family/gaussian.hpp"
#include "genecurve/family/negative_binomial.hpp"
#include "genecurve/family/poisson.hpp"

namespace genecurve {

enum class FamilyName { negative_binomial, poisson, gaussian };

// Calls work with an object of the named family.
template <class Work>
auto with_family(FamilyName name, Work work) {
  if (name == FamilyName::negative_binomial) return work(NegativeBinomial{});
  if (name == FamilyName::poisson) return work(Poisson{});
  return work(Gaussian{});
}

}  // namespace genecurve
