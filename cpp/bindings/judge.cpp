#include "bindings.hpp"
#include "genecurve/shape/kriging.hpp"
#include "genecurve/shape/random_curves.hpp"
#include "genecurve/shape/whitener.hpp"

using namespace genecurve;

// The objects only refer to their arrays, so those are kept alive and are never converted.
void bind_judge(py::module_& module) {
  using shape::Marginal, shape::RandomCurves, shape::Rows, shape::Whitener;
  using Positions = Eigen::Ref<const Indices>;
  const py::call_guard<py::gil_scoped_release> unlocked;
  const auto as_it_is = [](const char* name) { return py::arg(name).noconvert(); };

  module.def("each_times", &shape::each_times, unlocked);
  module.def("drift_taps", &shape::drift_taps, unlocked);
  module.def("krige", &shape::krige, unlocked);
  py::class_<Whitener>(module, "Whitener", py::module_local())
      .def(py::init<Positions, Rows, Rows>(), as_it_is("order"), as_it_is("taps"),
           as_it_is("basis"), py::keep_alive<1, 2>(), py::keep_alive<1, 3>(),
           py::keep_alive<1, 4>())
      .def("whiten", &Whitener::whiten, unlocked)
      .def("along", &Whitener::along, unlocked)
      .def("back", &Whitener::back, unlocked);
  py::class_<Marginal>(module, "Marginal", py::module_local())
      .def(py::init<double, Vector, double>())
      .def("by_strength", &Marginal::by_strength, unlocked)
      .def("over_strengths", &Marginal::over_strengths, unlocked)
      .def("over_places", &Marginal::over_places, unlocked);
  py::class_<RandomCurves>(module, "RandomCurves", py::module_local())
      .def(py::init<Marginal, Positions, Rows, Rows, Rows>(), py::arg("marginal"),
           as_it_is("starts"), as_it_is("directions"), as_it_is("kept"), as_it_is("log_priors"),
           py::keep_alive<1, 3>(), py::keep_alive<1, 4>(), py::keep_alive<1, 5>(),
           py::keep_alive<1, 6>())
      .def("by_strength", &RandomCurves::by_strength, unlocked)
      .def("weigh", &RandomCurves::weigh, unlocked)
      .def("with_jump", &RandomCurves::with_jump, unlocked);
}
