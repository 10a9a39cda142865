// Products of a SampleDesign's matrix X with what differs by gene.
#pragma once

#include "genecurve/gam/sample_design.hpp"

namespace genecurve::gam {

class DesignProducts {
 public:
  explicit DesignProducts(const SampleDesign& design)
      : design_(design),
        by_stratum_(design.n_strata),
        narrow_(even(design.n_shared)),
        image_(narrow_),
        part_(design.n_shared),
        sum_(design.n_shared) {}

  // links = X beta.
  void predict(const Packs& beta, Packs& links) {
    for (const Group& group : design_.groups) {
      for (Index j = 0; j < group.width(); ++j) narrow_[j] = beta[group.columns[j]];
      for (Index s = group.strata.begin; s < group.strata.end; ++s)
        by_stratum_[s] = along(group.row(s), narrow_.data(), group.width());
    }
    for (Index i = 0; i < design_.n_samples; ++i) links[i] = by_stratum_[design_.stratum_of[i]];
    each_own_entry([&](const Group&, const Subject& subject, Index i, Index j, double entry) {
      links[i] += entry * beta[subject.columns.begin + j];
    });
  }

  // result = X'r.
  void project(const Packs& r, Packs& result) {
    sum_by_stratum(r);
    std::fill(result.begin(), result.end(), Pack{});
    for (const Group& group : design_.groups) {
      const Index width = group.width();
      std::fill_n(narrow_.begin(), width, Pack{});
      for (Index s = group.strata.begin; s < group.strata.end; ++s)
        add_multiple(narrow_.data(), group.row(s), by_stratum_[s], width);
      for (Index j = 0; j < width; ++j) result[group.columns[j]] += narrow_[j];
    }
    each_own_entry([&](const Group&, const Subject& subject, Index i, Index j, double entry) {
      result[subject.columns.begin + j] += entry * r[i];
    });
  }

  // gram = X'WX, with only the lower triangle of its corner.
  void cross(const Packs& weights, SampleGram& gram) {
    sum_by_stratum(weights);
    gram.clear();
    for (const Group& group : design_.groups) {
      const Index width = group.width();
      sum_.begin(width);
      for (Index s = group.strata.begin; s < group.strata.end; ++s) {
        const double* row = group.row(s);
        const Pack weight = by_stratum_[s];
        Pack *left = sum_.left(), *right = sum_.right();
        for (Index j = 0; j < width; ++j) right[j] = broadcast(row[j]), left[j] = row[j] * weight;
        sum_.push();
      }
      sum_.add_to(gram.corner, group.columns);
    }
    each_own_entry([&](const Group& group, const Subject& subject, Index i, Index j, double entry) {
      const Index width = group.width(), n = subject.columns.size();
      Pack* edge = &gram.edges[subject.start + j * (width + n)];
      add_multiple(edge, group.row(design_.stratum_of[i]), entry * weights[i], width);
      add_multiple(edge + width, design_.own_row(i), entry * weights[i], n);
    });
  }

  // forms = the diagonal of X V X'.
  void quadratic_forms(const SampleGram& v, Packs& forms) {
    for (const Group& group : design_.groups) {
      const Index width = group.width();
      part_.take(v.corner, group.columns);
      narrow_[even(width) - 1] = Pack{};
      for (Index s = group.strata.begin; s < group.strata.end; ++s) {
        for (Index j = 0; j < width; ++j) narrow_[j] = broadcast(group.row(s)[j]);
        part_.multiply(narrow_.data(), image_.data());
        by_stratum_[s] = dot(narrow_.data(), image_.data(), width);
      }
    }
    for (Index i = 0; i < design_.n_samples; ++i) forms[i] = by_stratum_[design_.stratum_of[i]];
    each_own_entry([&](const Group& group, const Subject& subject, Index i, Index j, double entry) {
      const Index width = group.width(), n = subject.columns.size();
      const Pack* edge = &v.edges[subject.start + j * (width + n)];
      forms[i] += entry * (2.0 * along(group.row(design_.stratum_of[i]), edge, width) +
                           along(design_.own_row(i), edge + width, n));
    });
  }

  // result = M v, where M has both triangles.
  void apply(const SampleGram& m, const Packs& v, Packs& result) {
    narrow_.back() = Pack{};
    std::copy_n(v.begin(), design_.n_shared, narrow_.begin());
    m.corner.multiply(narrow_.data(), image_.data());
    std::copy_n(image_.begin(), design_.n_shared, result.begin());
    if (design_.n_own == 0) return;
    for (const Group& group : design_.groups)
      for (const auto& [samples, own, start] : group.subjects)
        for (Index j = 0, width = group.width(); j < own.size(); ++j) {
          const Pack* edge = &m.edges[start + j * (width + own.size())];
          Pack total = dot(edge + width, &v[own.begin], own.size());
          for (Index k = 0; k < width; ++k) {
            total += edge[k] * v[group.columns[k]];
            result[group.columns[k]] += edge[k] * v[own.begin + j];
          }
          result[own.begin + j] = total;
        }
  }

 private:
  static Pack along(const double* row, const Pack* v, Index n) {
    Pack total{};
    for (Index j = 0; j < n; ++j) total += row[j] * v[j];
    return total;
  }

  static void add_multiple(Pack* target, const double* row, Pack factor, Index n) {
    for (Index j = 0; j < n; ++j) target[j] += row[j] * factor;
  }

  void sum_by_stratum(const Packs& values) {
    std::fill(by_stratum_.begin(), by_stratum_.end(), Pack{});
    for (Index i = 0; i < design_.n_samples; ++i) by_stratum_[design_.stratum_of[i]] += values[i];
  }

  // Those that are not zero, with the sample and the column's place among its subject's.
  template <class Visit>
  void each_own_entry(Visit visit) const {
    if (design_.n_own == 0) return;
    for (const Group& group : design_.groups)
      for (const Subject& subject : group.subjects)
        for (Index j = 0; j < subject.columns.size(); ++j)
          for (Index i = subject.samples.begin; i < subject.samples.end; ++i)
            if (const double entry = design_.own_row(i)[j]; entry != 0)
              visit(group, subject, i, j, entry);
  }

  const SampleDesign& design_;
  Packs by_stratum_, narrow_, image_;
  Symmetric part_;
  ProductSum sum_;
};

}  // namespace genecurve::gam
