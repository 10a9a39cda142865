#include "genecurve/judge/judge.hpp"

#include "bindings.hpp"
#include "genecurve/judge/mixture.hpp"

using namespace py::literals;

// A using-directive would reach the other bindings, with which this file is compiled.
namespace genecurve::judge {
namespace {

using Pair = std::pair<double, double>;

// It refers to the dictionary's own array, which must be of doubles and stored row by row.
Rows rows_of(const py::dict& arrays, const std::string& name) {
  using Array = py::array_t<double, py::array::c_style>;
  const py::object entry = arrays[name.c_str()];
  if (!Array::check_(entry)) throw py::type_error(name + " must be contiguous doubles");
  const auto array = py::reinterpret_borrow<Array>(entry);
  return Eigen::Map<const RowMajor>(array.data(), array.shape(0), array.shape(1));
}

Candidate candidate_of(const py::dict& arrays, const std::string& name) {
  return {rows_of(arrays, name), rows_of(arrays, name + "_terms")};
}

Searched searched_of(const py::dict& arrays) {
  const auto if_given = [&](const std::string& name) {
    return arrays.contains(name + "_terms") ? std::optional(candidate_of(arrays, name))
                                            : std::nullopt;
  };
  const Eigen::Map<const RowMajor> none(nullptr, 0, 0);
  return {rows_of(arrays, "working"),
          arrays.contains("straight") ? rows_of(arrays, "straight") : Rows(none),
          candidate_of(arrays, "staircase"),
          rows_of(arrays, "n_steps"),
          rows_of(arrays, "has_clean_step"),
          rows_of(arrays, "largest_jump"),
          if_given("broken"),
          if_given("single"),
          if_given("trial")};
}

// A gene without a fit has NaN for its gains and its number of steps.
Vector log_step_tail(const Vector& single, const Vector& several, const Vector& n_steps,
                     double count, const Vector& gaps, Index per_segment) {
  shape::StepTail tail(count, gaps, per_segment);
  return Vector::NullaryExpr(single.size(), [&](Index gene) {
    const Index own_steps = n_steps[gene] > 0 ? static_cast<Index>(n_steps[gene]) : 0;
    return tail({single[gene], several[gene], own_steps});
  });
}

Vector log_bend_tail(const Vector& gains, const Vector& lengths, double count, double left) {
  return gains.binaryExpr(lengths, shape::BendTail(count, left));
}

void bind(py::module_& module) {
  using Column = decltype(Circumstances::inflation);
  using Mask = decltype(Circumstances::may_step);
  const py::call_guard<py::gil_scoped_release> unlocked;

  module.def("each_times", &each_times, unlocked);
  module.def("log_any_of", py::vectorize(shape::log_any_of));
  module.def("log_step_tail", &log_step_tail, unlocked);
  module.def("log_bend_tail", &log_bend_tail, unlocked);
  module.def("log_clear_odds", [] { return std::log(clear_odds); });
  module.def("n_drift_curves", [] { return n_drift_curves; });
  module.def("log_mixtures", &log_mixtures, unlocked);
  module.def("learnt_likelihood", &learnt_likelihood, unlocked);
  py::class_<Judge>(module, "Judge", py::module_local())
      .def(py::init([](const shape::Samples& samples, const Indices& subjects, Indices knots,
                       const std::vector<Pair>& pairs, Index min_size, bool lines, bool is_cohort) {
        std::vector<Drift> drifts;
        for (const auto& [rho, share] : pairs) drifts.push_back({rho, share});
        return std::make_unique<Judge>(samples, subjects, std::move(knots), std::move(drifts),
                                       min_size, lines, is_cohort);
      }))
      .def(
          "trend_variance",
          [](const Judge& judge, double rho, double share) {
            return judge.trend_variance({rho, share});
          },
          unlocked)
      .def("drift_evidence",
           [](const Judge& judge, const py::dict& arrays, Index highest_degree) {
             const Searched searched = searched_of(arrays);
             const py::gil_scoped_release unlocked;
             return judge.drift_evidence(searched, highest_degree);
           })
      .def("staircase_evidence",
           [](const Judge& judge, const py::dict& arrays, const Wanted& wanted) {
             const Rows working = rows_of(arrays, "working");
             const Candidate staircase = candidate_of(arrays, "staircase");
             const py::gil_scoped_release unlocked;
             return judge.staircase_evidence(working, staircase, wanted);
           })
      .def("step_log_pvalues",
           [](const Judge& judge, const py::dict& arrays, const Wanted& wanted) {
             const FoundSteps steps{rows_of(arrays, "working"), rows_of(arrays, "single"),
                                    rows_of(arrays, "staircase"), rows_of(arrays, "n_steps")};
             const py::gil_scoped_release unlocked;
             return judge.step_log_pvalues(steps, wanted);
           })
      .def("bend_log_pvalues", &Judge::bend_log_pvalues, unlocked)
      .def(
          "rule",
          [](const Judge& judge, const py::dict& arrays, const Rows& values,
             const Column& dispersion, const Column& inflation, const Mask& may_step,
             const Mask& may_bend, const Indices& drift, const Indices& rows,
             const std::vector<int>& drawn) {
            const Searched searched = searched_of(arrays);
            const py::gil_scoped_release unlocked;
            Ruling ruling =
                judge.rule(searched, {values, dispersion, inflation, may_step, may_bend}, drift,
                           {rows.begin(), rows.end()}, drawn);
            return std::tuple{std::move(ruling.verdict), std::move(ruling.evidence),
                              std::move(ruling.jump), std::move(ruling.link), std::move(ruling.se)};
          },
          "searched"_a, py::kw_only(), "values"_a, "dispersion"_a, "inflation"_a, "may_step"_a,
          "may_bend"_a, "drift"_a, "rows"_a, "drawn"_a);
}

}  // namespace
}  // namespace genecurve::judge

void bind_judge(py::module_& module) { genecurve::judge::bind(module); }
