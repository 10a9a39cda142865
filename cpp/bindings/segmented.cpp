#include "bindings.hpp"
#include "genecurve/segmented/block.hpp"

using namespace genecurve;
using namespace py::literals;

void bind_segmented(py::module_& module) {
  py::class_<shape::Samples>(module, "Series", py::module_local())
      .def(py::init<FamilyName, Vector, Vector, Vector, Matrix>());
  module.def("noise_count", &shape::noise_count);
  py::class_<segmented::Options>(module, "SegmentedOptions", py::module_local())
      .def(py::init<Index, Index, std::vector<double>, Vector, Vector, double, Vector>(),
           py::kw_only(), "most_breaks"_a, "most_chosen"_a, "slopes"_a, "critical"_a, "longest"_a,
           "gain_step"_a, "probes"_a);
  module.def(
      "fit_segmented",
      [](const shape::Samples& samples, const segmented::Options& options,
         const decltype(shape::Block::values)& values, const decltype(shape::Block::order)& order,
         const RowMajor& priors, const Vector& inflations) {
        return fit_block(samples, options, {values, order}, priors, inflations);
      },
      py::call_guard<py::gil_scoped_release>());
}
