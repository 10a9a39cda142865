#pragma once

#include <Eigen/Core>

namespace genecurve {

using Index = Eigen::Index;
using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using Indices = Eigen::VectorXi;

}  // namespace genecurve
