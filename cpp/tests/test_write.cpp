#include <limits>

#include "check.hpp"
#include "genecurve/text/write.hpp"

using namespace genecurve::text;

int main() {
  const std::vector<double> numbers{-1.23456789e-300, -0.000123456789, -12345678, 0.5,
                                    std::nan("")};
  const std::vector<std::int64_t> codes{0, 1, -1, 0, 0};
  const std::vector<Column> columns{{nullptr, codes.data(), {"a", ""}},
                                    {numbers.data(), nullptr, {}}};
  CHECK(write_rows(columns, numbers.size()) ==
        "a\t-1.2345679e-300\n\t-0.00012345679\nNA\t-12345678\na\t0.5\na\tNA\n");

  // Alone in its buffer, so that a sanitizer sees any write past the room that a number has.
  for (double value = std::numeric_limits<double>::denorm_min(); std::isfinite(value); value *= 7) {
    const double negative = -value;
    const double back = std::strtod(write_rows({{&negative, nullptr, {}}}, 1).c_str(), nullptr);
    CHECK(std::abs(back / negative - 1) < 1e-7);
  }
}
