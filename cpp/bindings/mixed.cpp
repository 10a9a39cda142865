#include "bindings.hpp"
#include "genecurve/mixed/mixed_model.hpp"
#include "genecurve/mixed/soft_fit.hpp"

using namespace genecurve;

void bind_mixed(py::module_& module) {
  using mixed::ByGeneView;
  const py::call_guard<py::gil_scoped_release> unlocked;
  py::class_<mixed::Design>(module, "MixedDesign", py::module_local())
      .def(py::init<const Matrix&, const Eigen::MatrixXi&, const Matrix&, std::vector<Index>,
                    Indices, Vector, Vector>());
  module.def("soft_log_ratios", &mixed::soft_log_ratios, unlocked);
  module.def(
      "fit_soft_logs",
      [](const glm::Samples& samples, const Vector& sds, const ByGeneView& counts,
         const ByGeneView& dispersion, const ByGeneView& start, double least_share) {
        mixed::SoftFits found =
            mixed::fit_soft_logs(samples, sds, counts, dispersion, start, least_share);
        return std::tuple(std::move(found.coefficients), std::move(found.residuals),
                          std::move(found.counting), std::move(found.sensitivities));
      },
      py::arg("samples"), py::arg("sds"), py::arg("counts"), py::arg("dispersion"),
      py::arg("start"), py::arg("least_share") = 0.0, unlocked);
  module.def(
      "analyse_variance",
      [](const mixed::Design& design, const Serial& serial, const ByGeneView& values,
         const ByGeneView& counting, const ByGeneView& noise) {
        mixed::Strata found = mixed::analyse_variance(design, {values, counting, noise, serial});
        return std::tuple(std::move(found.squares), std::move(found.dfs), std::move(found.loadings),
                          std::move(found.coordinates), std::move(found.log_determinant));
      },
      unlocked);
  module.def(
      "score_mixed",
      [](const mixed::Design& design, const Serial& serial, const ByGeneView& values,
         const ByGeneView& counting, const ByGeneView& noise, const ByGeneView& variances) {
        mixed::Scores found = mixed::score(design, {values, counting, noise, serial}, variances);
        return std::tuple(std::move(found.z), std::move(found.is_tested), std::move(found.shares),
                          std::move(found.root));
      },
      unlocked);
}
