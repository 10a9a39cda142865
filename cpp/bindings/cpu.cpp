// Built for the baseline, so that it is safe to ask before loading any other module.
#include <pybind11/pybind11.h>

PYBIND11_MODULE(_cpu, module) {
  module.def("instruction_sets", [] {
    pybind11::list names;
    names.append("baseline");
#ifdef GENECURVE_X86_VARIANTS
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) names.append("avx2");
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
      names.append("avx512");
#endif
    return names;
  });
}
