// A likelihood as a function of the curves alone, with the covariates' effects held in the offset.
// Its evaluations are the whole likelihood's too, as far as the rows' derivatives go.
#pragma once

#include "genecurve/fit/likelihood.hpp"

namespace genecurve {

template <class Family>
class CurveLikelihood {
 public:
  CurveLikelihood(const Design& design, Likelihood<Family>& whole)
      : scale(whole.scale),
        sums(whole.sums),
        passes(whole.passes),
        gradient(design.n_curve_columns),
        hessian(Matrix::Zero(gradient.size(), gradient.size())),
        design_(design),
        whole_(whole),
        predictor_(design, Columns::curves),
        products_(design, Columns::curves) {}

  // `beta` has all the design's columns.
  void hold_covariates(Vector beta) {
    beta.head(design_.n_curve_columns).setZero();
    if (design_.n_covariates() > 0) whole_.predict(beta, offset_);
  }

  void evaluate(const Vector& beta, double kappa) {
    const Vector& offset = design_.n_covariates() > 0 ? offset_ : whole_.response().offset;
    predictor_.set(beta);
    whole_.evaluate(predictor_, products_, offset, kappa, gradient, hessian);
  }

  Vector hessian_times(const Vector& v) const { return hessian * v; }

  const Scale& scale;
  const Sums& sums;
  const int& passes;
  Vector gradient;
  Matrix hessian;

 private:
  const Design& design_;
  Likelihood<Family>& whole_;
  Predictor predictor_;
  Products products_;
  Vector offset_;
};

}  // namespace genecurve
