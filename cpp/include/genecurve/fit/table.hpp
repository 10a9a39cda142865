// Named arrays with a row per gene. What a gene's status leaves out is NaN.
#pragma once

#include <algorithm>
#include <limits>
#include <string>

#include "genecurve/fit/outcome.hpp"

namespace genecurve {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Arrays = std::vector<std::pair<std::string, RowMajor>>;

// Every gene must put the same names in the same order.
class Table {
 public:
  explicit Table(std::size_t n_genes) : n_genes_(n_genes) {}

  void begin_gene(const Outcome& outcome) {
    ++gene_, next_ = 0, known_ = true;
    put("status", static_cast<int>(outcome.status));
    put("n_detected", outcome.n_detected);
    put("mean", outcome.mean);
    put("passes", outcome.passes);
    known_ = outcome.status == Status::ok;
    put("kappa", outcome.estimate.kappa);
    put("kappa_information", outcome.estimate.kappa_information);
  }

  void put(const char* name, double value) {
    if (double* target = row(name, 1)) *target = value;
  }

  void put(const char* name, Index width, const Vector& values) {
    if (double* target = row(name, width)) std::copy_n(values.data(), width, target);
  }

  // A symmetric matrix, as its lower triangle row by row.
  void put_triangle(const char* name, Index size, const Matrix& matrix) {
    if (double* target = row(name, size * (size + 1) / 2))
      for (Index i = 0; i < size; ++i) target = std::copy_n(matrix.col(i).data(), i + 1, target);
  }

  Arrays arrays;

 private:
  double* row(const char* name, Index width) {
    if (next_ == arrays.size())
      arrays.emplace_back(
          name, RowMajor::Constant(n_genes_, width, std::numeric_limits<double>::quiet_NaN()));
    double* data = arrays[next_++].second.data();
    return known_ && width > 0 ? data + gene_ * width : nullptr;
  }

  Index n_genes_, gene_ = -1;
  std::size_t next_ = 0;
  bool known_ = false;
};

}  // namespace genecurve
