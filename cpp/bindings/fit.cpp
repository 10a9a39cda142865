#include "bindings.hpp"
#include "genecurve/fit/block.hpp"

using namespace genecurve;
using namespace py::literals;

void bind_fit(py::module_& module) {
  py::enum_<FamilyName>(module, "Family", py::module_local())
      .value("nb", FamilyName::negative_binomial)
      .value("poisson", FamilyName::poisson)
      .value("gaussian", FamilyName::gaussian);

  py::class_<Level>(module, "Level", py::module_local()).def(py::init<int, double>());
  py::class_<Smooth>(module, "Smooth", py::module_local()).def(py::init<Indices, Vector>());

  py::class_<Design>(module, "Design", py::module_local())
      .def(py::init([](std::vector<Basis> curves, Indices cell, Indices curve, Vector time,
                       Vector weight, Vector offset, Indices stratum, Matrix continuous,
                       std::vector<std::vector<Level>> levels, Indices donor, Vector reference) {
             return Design({curves, cell, curve, time, weight, offset, stratum, continuous, levels,
                            donor, reference});
           }),
           py::kw_only(), "curves"_a, "cell"_a, "curve"_a, "time"_a, "weight"_a, "offset"_a,
           "stratum"_a, "continuous"_a, "levels"_a, "donor"_a, "reference"_a)
      .def("mix", [](Design& design, Matrix probabilities, Matrix basis, Matrix membership) {
        design.mixture = {probabilities, basis, membership};
      });

  py::class_<Model>(module, "Model", py::module_local())
      .def(py::init<Design, std::vector<Smooth>, Vector, Vector, Vector, std::vector<Range>, Range,
                    int, std::optional<std::vector<Indices>>>(),
           py::kw_only(), "design"_a, "smooths"_a, "ridge"_a, "weak"_a, "emphasis"_a,
           "curve_sets"_a, "sample_columns"_a, "min_cells"_a, "hypotheses"_a = py::none())
      .def("donor_columns", [](const Model& model, int donor) {
        return columns_outside(model.design.donors.at(donor), model.sample_columns);
      });

  module.def(
      "fit_block",
      [](const Model& model, FamilyName family, const Storage& storage, const Indices& genes,
         const RowMajor& kappa_priors, const RowMajor& weights, const RowMajor& offsets, bool pilot,
         const DonorStructure* structure) {
        Results results = fit_block(model, family,
                                    {read_genes(storage, model.design.n_cells(), genes),
                                     kappa_priors, weights, offsets, pilot, structure});
        return std::pair(std::move(results.arrays), std::move(results.evidence));
      },
      "model"_a, "family"_a, "storage"_a, "genes"_a, "kappa_priors"_a, "weights"_a, "offsets"_a,
      "pilot"_a, "structure"_a, py::call_guard<py::gil_scoped_release>());
}
