#include "bindings.hpp"

PYBIND11_MODULE(GENECURVE_MODULE, module) {
  bind_interrupt(module);
  bind_spline(module);
  bind_matrix(module);
  bind_donors(module);
  bind_fit(module);
  bind_gam(module);
  bind_nodes(module);
  bind_groups(module);
  bind_mixed(module);
  bind_changepoint(module);
  bind_segmented(module);
  bind_judge(module);
}
