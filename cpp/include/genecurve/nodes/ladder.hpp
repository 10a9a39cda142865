// The designs that a gene may be fitted on: ever finer nodes, and last the cells themselves.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "genecurve/fit/design.hpp"

namespace genecurve {

// Each design is built when a gene first needs it. Safe to share between threads.
class Ladder {
 public:
  static constexpr int cells = 3;

  using Builder = std::function<std::unique_ptr<Design>(const DesignInput&, int rung)>;

  // With no builder there are only the cells. See ladder_of_nodes.
  explicit Ladder(DesignInput input, Builder nodes = {})
      : shared_(std::make_shared<Shared>()), nodes_(std::move(nodes)) {
    shared_->input = std::move(input);
  }

  Index n_cells() const { return shared_->input.offset.size(); }

  // Null for nodes that would save too little.
  const Design* at(int rung) const {
    std::call_once(shared_->once[rung], [&] { shared_->designs[rung] = build(rung); });
    return shared_->designs[rung].get();
  }

  // All of them have the same columns and donors.
  const Design& coarsest() const { return at(0) ? *at(0) : *at(cells); }

  // Where to start a gene. Many counts ask for accuracy, and next to them finer nodes cost little.
  int first_rung(Index non_zeros) const {
    return at(0) && non_zeros > 80 * at(0)->n_rows() && at(1) ? 1 : 0;
  }

 private:
  struct Shared {
    DesignInput input;
    std::once_flag once[cells + 1];
    std::unique_ptr<const Design> designs[cells + 1];
  };

  std::unique_ptr<const Design> build(int rung) const {
    const DesignInput& input = shared_->input;
    if (rung == cells) return std::make_unique<Design>(input);
    return nodes_ ? nodes_(input, rung) : nullptr;
  }

  std::shared_ptr<Shared> shared_;
  Builder nodes_;
};

}  // namespace genecurve
