#include "bindings.hpp"
#include "genecurve/gam/block.hpp"
#include "genecurve/simd/eigenvalues.hpp"

using namespace genecurve;
using namespace py::literals;

void bind_gam(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> unlocked;
  py::class_<Serial>(module, "Serial", py::module_local())
      .def(py::init<double, double, double, double>());
  py::class_<SampleDesign>(module, "SampleDesign", py::module_local())
      .def(py::init<const Matrix&, const Matrix&, const Indices&, const Indices&>());
  py::class_<Gam>(module, "Gam", py::module_local())
      .def(py::init<SampleDesign, Vector, std::vector<Smooth>, Vector, Vector, bool>(),
           py::kw_only(), "design"_a, "offset"_a, "smooths"_a, "ridge"_a, "gaps"_a, "gcv"_a);

  module.def(
      "fit_gam_block",
      [](const Gam& model, FamilyName family, const Serial& serial, bool own_rho,
         const RowMajor& values, const RowMajor& kappa_priors) {
        return fit_block(model, family, {serial, own_rho}, values, kappa_priors);
      },
      unlocked);
  module.def("eigenvalues", &simd::eigenvalues, unlocked);

  // A row per gene, each with its own rho.
  module.def(
      "whiten",
      [](const Vector& gaps, const RowMajor& values, const RowMajor& counting, const Vector& other,
         const Vector& rho, Serial serial) {
        const SampleDesign none(Matrix(gaps.size(), 0));
        Whitening whitening(none, gaps);
        RowMajor result(values.rows(), values.cols());
        for (Index gene = 0; gene < values.rows(); ++gene) {
          serial.rho = rho[gene];
          whitening.compute(values.row(gene), counting.row(gene), other[gene], serial);
          result.row(gene) = whitening.response;
        }
        return result;
      },
      unlocked);
}
