// Fits each gene on the coarsest of a model's designs that is accurate for it.
#pragma once

#include "genecurve/fit/gene_fitter.hpp"

namespace genecurve {

template <class Family>
class LadderFitter {
 public:
  explicit LadderFitter(const Model& model) : model_(model) {}

  // With `estimates_alone`, stops after REML.
  GeneFit fit(const Gene& gene, Adjustments adjustments = {}, KappaPrior prior = {},
              bool estimates_alone = false) {
    const Ladder& designs = model_.designs;
    const bool needs_cells = adjustments.weights || adjustments.offsets;
    for (rung = needs_cells ? Ladder::cells : designs.first_rung(gene.size);; ++rung) {
      if (!designs.at(rung)) rung = Ladder::cells;
      auto& fitter = fitters_[rung];
      if (!fitter) fitter = std::make_unique<GeneFitter<Family>>(model_, *designs.at(rung));
      GeneFit fit = estimates_alone ? fitter->estimate(gene, adjustments, prior)
                                    : fitter->fit(gene, adjustments, prior);
      const bool doubtful = fit.status == Status::not_converged || fit.status == Status::constant;
      // A fit that creeps along a flat ridge magnifies any error, and needs the finest nodes.
      const bool crept = fit.passes >= 20 && rung < Ladder::cells - 1;
      if (rung == Ladder::cells || (fit.accurate && !doubtful && !crept)) return fit;
      if (crept) rung = Ladder::cells - 2;
    }
  }

  const GeneFitter<Family>& last() const { return *fitters_[rung]; }

  int rung = 0;  // Of the last gene.

 private:
  const Model& model_;
  std::unique_ptr<GeneFitter<Family>> fitters_[Ladder::cells + 1];
};

}  // namespace genecurve
