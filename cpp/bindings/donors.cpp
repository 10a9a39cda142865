#include "bindings.hpp"
#include "genecurve/fit/donor_pilot.hpp"

using namespace genecurve;

void bind_donors(py::module_& module) {
  // A pilot's evidence comes back from a cluster's workers.
  using Donors = std::vector<std::tuple<Indices, Vector, Matrix>>;
  using State = std::tuple<Donors, Vector, Vector, Vector>;
  py::class_<Evidence>(module, "Evidence", py::module_local())
      .def(py::pickle(
          [](const Evidence& evidence) {
            Donors donors;
            for (const auto& [columns, score, information] : evidence.donors)
              donors.emplace_back(columns, score, information);
            return State{donors, evidence.beta, evidence.prior_precision, evidence.prior_centre};
          },
          [](const State& state) {
            const auto& [donors, beta, precision, centre] = state;
            Evidence evidence{{}, {}, beta, precision, centre};
            for (const auto& [columns, score, information] : donors)
              evidence.donors.push_back({columns, score, information});
            return evidence;
          }));
  py::class_<Deviations>(module, "Deviations", py::module_local()).def(py::init<Matrix, Indices>());
  py::class_<DonorStructure>(module, "DonorStructure", py::module_local())
      .def(py::init<std::vector<Deviations>, Index, Vector, Matrix>());

  py::class_<TierMoments>(module, "TierMoments", py::module_local())
      .def_readonly("observed", &TierMoments::observed)
      .def_readonly("expected", &TierMoments::expected)
      .def_readonly("evenness", &TierMoments::evenness);

  // At scales of 1: each gene's variance statistics, and its moments for a tier or, if none is
  // given, the sum of the genes' spreads.
  module.def(
      "donor_moments",
      [](const DonorStructure& structure, const std::vector<const Evidence*>& genes,
         const std::optional<Tier>& tier) {
        std::vector<std::vector<Eigen::ArrayXd>> statistics;
        std::vector<TierMoments> moments;
        std::vector<Matrix> total;
        for (const Evidence* evidence : genes) {
          const RandomCurves mixed(structure, *evidence);
          const auto [observed, expected, sensitivity, spreads] = mixed.variance_statistics(!tier);
          statistics.push_back({observed, expected, sensitivity});
          if (tier) moments.push_back(tier_moments(mixed, *tier));
          for (std::size_t j = 0; j < total.size(); ++j) total[j] += spreads[j];
          if (total.empty()) total = spreads;
        }
        return std::tuple(statistics, moments, total);
      },
      py::call_guard<py::gil_scoped_release>());
}
