#include "bindings.hpp"
#include "genecurve/fit/block.hpp"

using namespace genecurve;
using namespace py::literals;

void bind_fit(py::module_& module) {
  py::enum_<FamilyName>(module, "Family", py::module_local())
      .value("nb", FamilyName::negative_binomial)
      .value("poisson", FamilyName::poisson)
      .value("gaussian", FamilyName::gaussian);

  py::class_<Smooth>(module, "Smooth", py::module_local()).def(py::init<Indices, Vector>());

  py::class_<Model>(module, "Model", py::module_local())
      .def(py::init<Ladder, std::vector<Smooth>, Vector, Vector, Vector, std::vector<Range>, Range,
                    int, Indices, std::optional<std::vector<Indices>>>(),
           py::kw_only(), "designs"_a, "smooths"_a, "ridge"_a, "weak"_a, "emphasis"_a,
           "curve_sets"_a, "sample_columns"_a, "min_cells"_a, "reported"_a,
           "hypotheses"_a = py::none())
      .def("donor_columns",
           [](const Model& model, int donor) {
             return columns_outside(model.design().donors.at(donor).columns, model.sample_columns);
           })
      .def_property_readonly("cost",
                             [](const Model& model) {
                               const Design& design = model.design();
                               const Index size = design.fold.n_rows();
                               const auto n_donors = static_cast<Index>(design.donors.size());
                               return design.n_rows() * (1 + design.n_continuous() / 3) +
                                      size * size * (design.n_columns() + 40 * (n_donors - 1)) /
                                          200;
                             })
      .def_property_readonly("has_nodes",
                             [](const Model& model) { return !model.design().nodes.empty(); });

  module.def(
      "fit_block",
      [](const Model& model, FamilyName family, const Storage& storage, const Indices& genes,
         const RowMajor& kappa_priors, const RowMajor& weights, const RowMajor& offsets, bool pilot,
         const DonorStructure* structure, const Eigen::Ref<const Indices>& stretches,
         Index n_stretches) {
        const Eigen::Map<const Indices> of_cell(stretches.data(), stretches.size());
        Results results = fit_block(model, family,
                                    {storage, genes, kappa_priors, weights, offsets, pilot,
                                     structure, of_cell, n_stretches});
        return std::pair(std::move(results.arrays), std::move(results.evidence));
      },
      "model"_a, "family"_a, "storage"_a, "genes"_a, "kappa_priors"_a, "weights"_a, "offsets"_a,
      "pilot"_a, "structure"_a, "stretches"_a, "n_stretches"_a,
      py::call_guard<py::gil_scoped_release>());
}
