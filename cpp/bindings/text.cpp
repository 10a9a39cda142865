// A module of its own, because text gains nothing from a wider instruction set.
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "genecurve/text/rows.hpp"
#include "genecurve/text/write.hpp"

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

  // A column is its numbers and None, or its codes and their labels.
  using Numbers = py::array_t<double, py::array::c_style>;
  using Codes = py::array_t<std::int64_t, py::array::c_style>;
  using Given = std::pair<py::array, std::optional<std::vector<std::string_view>>>;
  module.def("write_rows", [](const std::vector<Given>& given, py::ssize_t n_rows) {
    std::vector<Column> columns;
    for (const auto& [values, labels] : given) {
      if (values.size() != n_rows || !(labels ? Codes::check_(values) : Numbers::check_(values))) {
        throw py::value_error("Each column must be n_rows contiguous doubles or 64-bit codes.");
      }
      columns.push_back(
          labels ? Column{nullptr, static_cast<const std::int64_t*>(values.data()), *labels}
                 : Column{static_cast<const double*>(values.data()), nullptr, {}});
    }
    py::array_t<std::uint8_t> room(static_cast<py::ssize_t>(room_for_rows(columns, n_rows)));
    char* const start = reinterpret_cast<char*>(room.mutable_data());
    py::ssize_t size = 0;
    {
      const py::gil_scoped_release unlocked;
      size = write_rows(columns, n_rows, start) - start;
    }
    return py::object(room[py::slice(0, size, 1)]);
  });
}
