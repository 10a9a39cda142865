#include "bindings.hpp"
#include "genecurve/gam/block.hpp"
#include "genecurve/simd/eigenvalues.hpp"

using namespace genecurve;
using namespace py::literals;

void bind_gam(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> unlocked;
  py::class_<Serial>(module, "Serial", py::module_local())
      .def(py::init<double, double, double, double>());
  py::class_<gam::SampleDesign>(module, "SampleDesign", py::module_local())
      .def(py::init<const Matrix&, const Matrix&, const Indices&, const Indices&, const Vector&>());
  py::class_<gam::Gam>(module, "Gam", py::module_local())
      .def(py::init<gam::SampleDesign, Vector, std::vector<Smooth>, Vector>(), py::kw_only(),
           "design"_a, "offset"_a, "smooths"_a, "ridge"_a);

  module.def(
      "fit_gam_block",
      [](const gam::Gam& model, FamilyName family, const Serial& serial, bool own_rho, bool gcv,
         const gam::ByGeneView& values, const gam::ByGeneView& kappa_priors) {
        gam::GamFits fits = fit_block(model, family, {serial, own_rho, gcv}, values, kappa_priors);
        std::vector<std::pair<std::string, gam::ByGene>> named;
        for (const auto& [name, array] : {std::pair("status", &fits.status),
                                          {"passes", &fits.passes},
                                          {"kappa", &fits.kappa},
                                          {"kappa_information", &fits.kappa_information},
                                          {"loglik", &fits.loglik},
                                          {"scale", &fits.scale},
                                          {"rho", &fits.rho},
                                          {"log_lambda", &fits.log_lambda},
                                          {"edf", &fits.edf},
                                          {"smoothed_mean", &fits.mean},
                                          {"smoothed_covariance", &fits.covariance},
                                          {"smoothed_slopes", &fits.slopes}})
          named.emplace_back(name, std::move(*array));
        return named;
      },
      unlocked);
  module.def("eigenvalues", &simd::eigenvalues, unlocked);
  module.def("whiten", &gam::whiten, unlocked);
}
