// A module of its own, because reading text gains nothing from a wider instruction set.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "genecurve/text/rows.hpp"

namespace py = pybind11;
using namespace genecurve::text;

PYBIND11_MODULE(_text, module) {
  using Mask = py::array_t<std::uint8_t, py::array::c_style | py::array::forcecast>;
  module.def("read_rows", [](std::string_view lines, char separator, bool decimal_points,
                             const Mask& numeric) {
    const Dialect dialect{
        separator, decimal_points, {numeric.data(), numeric.data() + numeric.size()}};
    Rows rows;
    {
      const py::gil_scoped_release unlocked;
      rows = read_rows(lines, dialect);
    }
    const auto array = [](const auto& items) { return py::array(items.size(), items.data()); };
    return py::make_tuple(
        array(rows.widths),
        py::make_tuple(array(rows.values), array(rows.columns), array(rows.starts)),
        py::make_tuple(array(rows.word_rows), array(rows.word_columns), rows.words));
  });
}
