// A model matrix whose first columns are shared by all samples, and whose others each belong to one
// subject. Subjects meet only through the shared columns, so everything costs linearly in them.
#pragma once

#include <algorithm>
#include <utility>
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
    form_batches();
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
    result.head(n_shared).setZero();
    for (const Batch& batch : batches_) add_projection(batch, batch.of(a), r, result);
  }

  // result = A'A.
  void square(const Matrix& a, Matrix& result) const {
    result.leftCols(n_shared).setZero();
    for (const Batch& batch : batches_) add_cross(batch, batch.of(a), batch.of(a), result);
  }

  // gram = X'WX and projection = X'r.
  void accumulate(const Vector& weights, const Vector& r, Matrix& work, Matrix& gram,
                  Vector& projection) const {
    gram.leftCols(n_shared).setZero(), projection.head(n_shared).setZero();
    work.resize(rows.rows(), longest_batch_);
    for (const Batch& batch : batches_) {
      simd::scale_columns(batch.of(rows), &weights[batch.samples.begin], work);
      add_cross(batch, std::as_const(work).middleCols(0, batch.samples.size()), batch.of(rows),
                gram);
      add_projection(batch, batch.of(rows), r.data(), projection);
    }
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
    work.resize(std::min(shared_.rows(), batch_size), n_shared);
    for (Index first = 0; first < shared_.rows(); first += batch_size) {
      const auto some = shared_.middleRows(first, std::min(batch_size, shared_.rows() - first));
      simd::add_product(work.setZero(), some, v.topLeftCorner(n_shared, n_shared));
      for (Index i = 0; i < some.rows(); i += simd::lanes) {
        simd::Pack form{};
        for (Index j = 0; j < n_shared; ++j)
          form += simd::load(&work(i, j)) * simd::load(&shared_(first + i, j));
        simd::store(&forms[first + i], form);
      }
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
  // A cohort's rows are far larger than the cache, so products take some subjects at a time.
  static constexpr Index batch_size = 128;
  using Columns = Matrix::ConstColsBlockXpr;

  struct Batch {
    Range samples, subjects;

    Columns of(const Matrix& a) const { return a.middleCols(samples.begin, samples.size()); }
  };

  void form_batches() {
    const Index n_subjects = subjects.size();
    for (Index first = 0, next = 0; first < n_samples();) {
      Batch batch{{first, std::min(first + batch_size, n_samples())}, {next, next}};
      for (; next < n_subjects && subjects[next].rows.begin < first + batch_size; ++next)
        batch.samples.end = subjects[next].rows.end;
      batch.subjects.end = next, first = batch.samples.end;
      longest_batch_ = std::max(longest_batch_, batch.samples.size());
      batches_.push_back(batch);
    }
  }

  // The batch's part of A'r.
  void add_projection(const Batch& batch, const Columns& a, const double* r, Vector& result) const {
    const Index first = batch.samples.begin;
    simd::multiply<true>(result.data(), n_shared, a, r + first);
    for (Index s = batch.subjects.begin; s < batch.subjects.end; ++s) {
      const auto& [samples, own] = subjects[s];
      simd::multiply(result.data() + own.begin, own.size(),
                     a.block(top, samples.begin - first, n_own, samples.size()), r + samples.begin);
    }
  }

  // The batch's part of A'B, which must be symmetric.
  void add_cross(const Batch& batch, const Columns& a, const Columns& b, Matrix& result) const {
    simd::add_product(result, a.topRows(top), b.topRows(n_shared).transpose(), true);
    for (Index s = batch.subjects.begin; s < batch.subjects.end; ++s) {
      const auto& [samples, own] = subjects[s];
      const Index first = samples.begin - batch.samples.begin;
      for (Index j = 0; j < own.size(); ++j)
        simd::multiply(&result(0, own.begin + j), a.rows(), a.middleCols(first, samples.size()),
                       b.data() + first * b.rows() + top + j, b.rows());
    }
  }

  Index n_columns_, longest_batch_ = 0;
  Matrix shared_;
  std::vector<Batch> batches_;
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
