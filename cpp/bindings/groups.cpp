#include "bindings.hpp"
#include "genecurve/glm/counts.hpp"
#include "genecurve/glm/f_tail.hpp"
#include "genecurve/glm/peak.hpp"
#include "genecurve/glm/tmm.hpp"
#include "genecurve/glm/trend.hpp"
#include "genecurve/glm/weighted.hpp"

using namespace genecurve;
using namespace genecurve::glm;

void bind_groups(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> unlocked;
  py::class_<Samples>(module, "GlmSamples", py::module_local())
      .def(py::init<const Matrix&, const Indices&, const Vector&>());

  module.def(
      "fit_counts",
      [](const Samples& samples, const ByGeneView& counts, const ByGeneView& dispersions,
         double prior_count, double floor, bool deviance) {
        CountFits fits = fit_counts(samples, counts, dispersions, {prior_count, floor, deviance});
        return std::tuple(std::move(fits.coefficients), std::move(fits.converged),
                          std::move(fits.deviance), std::move(fits.residual_df));
      },
      unlocked);
  module.def("profile_dispersion", &profile_dispersion, unlocked);
  module.def(
      "fit_weighted",
      [](const Samples& samples, const ByGeneView& values, const ByGeneView& weights) {
        WeightedFits fits = fit_weighted(samples, values, weights);
        return std::pair(std::move(fits.coefficients), std::move(fits.squares));
      },
      unlocked);
  module.def("log_rates", &log_rates, unlocked);
  module.def("contrast_variances", &contrast_variances, unlocked);
  module.def("log_f_tail", &log_f_tail, unlocked);
  module.def("trimmed_log_ratios", &trimmed_log_ratios, unlocked);
  module.def(
      "mix_peaks",
      [](Matrix sharp, Matrix blurred, const Matrix& background, const Vector& weights,
         double prior_share, int n_steps) {
        PeakMixtures found = mix_peaks(std::move(sharp), std::move(blurred), background, weights,
                                       prior_share, n_steps);
        return std::tuple(std::move(found.densities), std::move(found.sharp),
                          std::move(found.blurred));
      },
      unlocked);

  module.def("lowess", &lowess, unlocked);
  module.def(
      "broken_line",
      [](const Vector& knots, const Vector& values, const Eigen::Ref<const Vector>& places) {
        const BrokenLine line(knots, values);
        Vector result(places.size());
        for (Index i = 0; i < places.size(); ++i) result[i] = line(places[i]);
        return result;
      },
      unlocked);
}
