#include "bindings.hpp"
#include "genecurve/changepoint/screen_block.hpp"
#include "genecurve/changepoint/search_block.hpp"

using namespace genecurve;
using namespace genecurve::changepoint;
using namespace py::literals;

namespace {

using Values = decltype(shape::Block::values);
using Order = decltype(shape::Block::order);

RowMajor as_table(const std::vector<double>& rows, Index width) {
  return Eigen::Map<const RowMajor>(rows.data(), rows.size() / width, width);
}

}  // namespace

void bind_changepoint(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> unlocked;
  py::enum_<CostName>(module, "Cost", py::module_local())
      .value("l2", CostName::l2)
      .value("l1", CostName::l1)
      .value("normal", CostName::normal)
      .value("linear", CostName::linear)
      .value("rbf", CostName::rbf)
      .value("poisson", CostName::poisson)
      .value("nb", CostName::nb);
  py::enum_<Rule>(module, "Rule", py::module_local())
      .value("penalty", Rule::penalty)
      .value("bic", Rule::bic)
      .value("count", Rule::count)
      .value("proposed", Rule::proposed);
  py::class_<Request>(module, "Request", py::module_local())
      .def(py::init<CostName, Rule, double, bool, bool, bool>());
  py::class_<Timeline>(module, "Timeline", py::module_local()).def(py::init<Vector, Index>());
  py::class_<ScreenOptions>(module, "ScreenOptions", py::module_local())
      .def(py::init<bool, bool, bool>(), py::kw_only(), "lines"_a, "binseg"_a, "thorough"_a);

  module.def(
      "screen_changes",
      [](const Timeline& line, const shape::Samples& samples, ScreenOptions options,
         const Values& values, const Order& order, const RowMajor& priors,
         const Vector& inflations) {
        auto [arrays, changes] =
            screen_block(line, samples, options, {values, order}, priors, inflations);
        return std::pair{std::move(arrays), as_table(changes, 4)};
      },
      unlocked);
  module.def(
      "search_changes",
      [](const Timeline& line, const Vector& offset, const Request& request, const Values& values,
         const Order& order, const Vector& thetas, const Vector& inflations, const Indices& starts,
         const Indices& places) {
        const Ragged proposed{{starts.begin(), starts.end()}, {places.begin(), places.end()}};
        const Found found =
            search_block(line, offset, request, {values, order}, thetas, inflations, proposed);
        return std::tuple{as_table(found.genes, 2), as_table(found.segments, 6),
                          as_table(found.profiles, line.end)};
      },
      unlocked);
  module.def(
      "penalty_path",
      [](const Timeline& line, const Vector& offset, const Request& request, const Values& values,
         const Order& order, const Vector& thetas, double lowest, double highest) {
        const auto [rows, changes] =
            path_block(line, offset, request, {values, order}, thetas, lowest, highest);
        return std::pair{as_table(rows, 5), as_table(changes, 2)};
      },
      unlocked);
}
