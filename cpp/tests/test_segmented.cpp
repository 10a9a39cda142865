#include "check.hpp"
#include "genecurve/segmented/fitter.hpp"

using namespace genecurve;

void breaks_are_found(FamilyName family, Index n) {
  const Vector time = Vector::LinSpaced(n, 0, 1);
  const auto hinge = [&](double place) { return (time.array() - place).max(0.0); };
  const Vector link = 6 + 4 * hinge(0.3) - 8 * hinge(0.7) + (999 * time).array().sin() / 100;
  const shape::Samples samples{family, time, Vector::Ones(n), Vector::Zero(n), Matrix(n, 0)};
  const Vector y = samples.counts() ? Vector(link.array().exp().round()) : link;

  segmented::Options options;
  options.most_breaks = 2, options.critical = Vector::Constant(3, 4);
  const auto breaks = [&]() -> Vector {
    return segmented::Fitter(samples, options).fit(y, {}).parameters.tail(2);
  };
  CHECK((breaks() - Vector{{0.3, 0.7}}).cwiseAbs().maxCoeff() < 0.02);
  CHECK(segmented::Fitter(samples, options).fit(Vector::Ones(n), {}).status == Status::constant);
  check_embeddable(breaks);
}

int main() {
  breaks_are_found(FamilyName::gaussian, 23);
  breaks_are_found(FamilyName::negative_binomial, 37);
}
