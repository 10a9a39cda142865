#include "bindings.hpp"
#include "genecurve/spline/bspline.hpp"

using namespace genecurve;
using namespace py::literals;

void bind_spline(py::module_& module) {
  py::class_<Basis>(module, "Basis", py::module_local())
      .def(py::init<Vector, std::vector<Piece>>())
      .def_readonly("knots", &Basis::knots)
      .def_property_readonly("pieces", [](const Basis& basis) { return basis.pieces; })
      .def_property_readonly("size", &Basis::size)
      .def("evaluate", &Basis::evaluate, "times"_a, "derivative"_a = 0)
      .def("penalty", &Basis::penalty, "order"_a)
      .def("combined", &Basis::combined, "mixture"_a);
  module.def("bspline", &bspline, "knots"_a, "degree"_a = 3);
  module.def("natural_spline", &natural_spline, "knots"_a);
}
