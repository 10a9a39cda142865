#include "bindings.hpp"
#include "genecurve/nodes/node_design.hpp"

using namespace genecurve;
using namespace py::literals;

void bind_nodes(py::module_& module) {
  py::enum_<Method>(module, "Method", py::module_local())
      .value("auto", Method::automatic)
      .value("cells", Method::cells)
      .value("nodes", Method::nodes);

  py::class_<Level>(module, "Level", py::module_local()).def(py::init<int, double>());
  py::class_<Mixture>(module, "Mixture", py::module_local())
      .def(py::init<>())
      .def(py::init<Matrix, Matrix, Matrix, bool, bool>());

  py::class_<Ladder>(module, "Ladder", py::module_local())
      .def(py::init([](std::vector<Basis> curves, Indices cell, Indices curve, Vector time,
                       Vector weight, Vector offset, Indices stratum, Matrix continuous,
                       std::vector<std::vector<Level>> levels, Indices donor, Vector reference,
                       Mixture mixture, Indices kind, Method method) {
             return ladder_of_nodes(
                 {curves, std::move(cell), std::move(curve), std::move(time), std::move(weight),
                  std::move(offset), std::move(stratum), std::move(continuous), levels, donor,
                  reference, std::move(mixture), std::move(kind)},
                 method);
           }),
           py::kw_only(), "curves"_a, "cell"_a, "curve"_a, "time"_a, "weight"_a, "offset"_a,
           "stratum"_a, "continuous"_a, "levels"_a, "donor"_a, "reference"_a, "mixture"_a, "kind"_a,
           "method"_a);
}
