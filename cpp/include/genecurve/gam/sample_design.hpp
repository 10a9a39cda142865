// A model matrix whose first columns are shared by all samples, and whose others each belong to one
// subject. Subjects meet only through the shared columns, so everything costs linearly in them.
#pragma once

#include <vector>

#include "genecurve/matrix/storage.hpp"
#include "genecurve/simd/product.hpp"

namespace genecurve {

struct Subject {
  Range rows, columns;
};

// Rows are stored compactly, each as a column of `rows`: the shared entries and then, from `top`
// on, those of the sample's own subject. A symmetric matrix such as X'WX is stored likewise, with a
// column per coefficient; a shared one's has only its shared entries.
class SampleDesign {
 public:
  // Subject s has the rows and columns from its starts to the next, and its entries in the first
  // columns of `own_entries`. With no subjects, the starts are just 0 and the number of columns.
  SampleDesign(const Matrix& shared, const Matrix& own_entries, const Indices& row_starts,
               const Indices& column_starts)
      : n_shared(shared.cols()),
        top(simd::padded(n_shared)),
        n_own(own_entries.cols()),
        n_columns_(column_starts[column_starts.size() - 1]) {
    for (Index s = 0; s + 1 < row_starts.size(); ++s)
      subjects.push_back(
          {{row_starts[s], row_starts[s + 1]}, {column_starts[s], column_starts[s + 1]}});
    rows.setZero(top + simd::padded(n_own), shared.rows());
    rows.topRows(n_shared) = shared.transpose();
    rows.middleRows(top, n_own) = own_entries.transpose();
    shared_.setZero(simd::padded(shared.rows()), n_shared);
    shared_.topRows(shared.rows()) = shared;
  }

  explicit SampleDesign(const Matrix& x)
      : SampleDesign(x, Matrix(x.rows(), 0), Indices::Zero(1),
                     Indices::Constant(1, static_cast<int>(x.cols()))) {}

  Index n_samples() const { return rows.cols(); }
  Index n_columns() const { return n_columns_; }
  Matrix compact() const { return Matrix::Zero(rows.rows(), n_columns_); }

  // The first n_samples entries of `eta` become X beta.
  void predict(const Vector& beta, Vector& eta) const {
    simd::multiply(eta.data(), n_samples(), shared_, beta.data());
    for (const auto& [samples, own] : subjects)
      for (Index j = 0; j < own.size(); ++j)
        for (Index i = samples.begin; i < samples.end; ++i)
          eta[i] += rows(top + j, i) * beta[own.begin + j];
  }

  // result = A'r, where `a` holds rows like ours.
  void project(const Matrix& a, const double* r, Vector& result) const {
    simd::multiply(result.data(), n_shared, a, r);
    for (const auto& [samples, own] : subjects)
      simd::multiply(result.data() + own.begin, own.size(),
                     a.block(top, samples.begin, n_own, samples.size()), r + samples.begin);
  }

  // result = A'B, which must be symmetric.
  void cross(const Matrix& a, const Matrix& b, Matrix& result) const {
    result.setZero();
    simd::add_product(result, a.topRows(top), b.topRows(n_shared).transpose(), true);
    for (const auto& [samples, own] : subjects)
      for (Index j = 0; j < own.size(); ++j)
        simd::multiply(&result(0, own.begin + j), a.rows(),
                       a.middleCols(samples.begin, samples.size()), &b(top + j, samples.begin),
                       b.rows());
  }

  // result = M v.
  void apply(const Matrix& m, const Vector& v, Vector& result) const {
    simd::multiply(result.data(), n_shared, m, v.data());
    for (const auto& [samples, own] : subjects)
      for (Index j = own.begin; j < own.end; ++j)
        result[j] = m.col(j).head(n_shared).dot(v.head(n_shared)) +
                    m.col(j).segment(top, own.size()).dot(v.segment(own.begin, own.size()));
  }

  // The trace of A B.
  double trace(const Matrix& a, const Matrix& b) const {
    double total = simd::dot(a.data(), b.data(), a.size());
    for (Index j = n_shared; j < n_columns_; ++j) total += simd::dot(&a(0, j), &b(0, j), top);
    return total;
  }

  // The diagonal of X V X', padded.
  void quadratic_forms(const Matrix& v, Matrix& work, Vector& forms) const {
    work.setZero(shared_.rows(), n_shared);
    simd::add_product(work, shared_, v.topLeftCorner(n_shared, n_shared));
    for (Index i = 0; i < forms.size(); i += simd::lanes) {
      simd::Pack form{};
      for (Index j = 0; j < n_shared; ++j)
        form += simd::load(&work(i, j)) * simd::load(&shared_(i, j));
      simd::store(&forms[i], form);
    }
    for (const auto& [samples, own] : subjects)
      for (Index j = 0; j < own.size(); ++j)
        for (Index i = samples.begin; i < samples.end; ++i) {
          const double *row = &rows(0, i), *column = &v(0, own.begin + j);
          if (row[top + j] != 0)
            forms[i] +=
                row[top + j] * (simd::dot(row, column, rows.rows()) + simd::dot(row, column, top));
        }
  }

  Index n_shared, top, n_own;  // n_own is the most columns that a subject has.
  std::vector<Subject> subjects;
  Matrix rows;

 private:
  Index n_columns_;
  Matrix shared_;
};

// X'WX, in the form that the solver multiplies by.
struct SampleGram {
  explicit SampleGram(const SampleDesign& of) : design(of), entries(of.compact()) {}

  Vector operator*(const Vector& v) const {
    Vector result(v.size());
    design.apply(entries, v, result);
    return result;
  }

  Vector diagonal() const {
    Vector result(entries.cols());
    for (Index j = 0; j < design.n_shared; ++j) result[j] = entries(j, j);
    for (const auto& [samples, own] : design.subjects)
      for (Index j = own.begin; j < own.end; ++j)
        result[j] = entries(design.top + j - own.begin, j);
    return result;
  }

  const SampleDesign& design;
  Matrix entries;
};

}  // namespace genecurve
