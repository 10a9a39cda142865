#include <cstdio>
#include <limits>
#include <string>

#include "check.hpp"
#include "genecurve/text/write.hpp"

using namespace genecurve::text;

std::string lines_of(const std::vector<Column>& columns, std::size_t n_rows) {
  std::vector<char> room(room_for_rows(columns, n_rows));
  return {room.data(), write_rows(columns, n_rows, room.data())};
}

int main() {
  const std::vector<double> numbers{-1.23456789e-300, -0.000123456789, -12345678, 0.5,
                                    std::nan("")};
  const std::vector<std::int64_t> codes{0, 1, -1, 0, 0};
  const std::vector<Column> columns{{nullptr, codes.data(), {"a", ""}},
                                    {numbers.data(), nullptr, {}}};
  CHECK(lines_of(columns, numbers.size()) ==
        "a\t-1.2345679e-300\n\t-0.00012345679\nNA\t-12345678\na\t0.5\na\tNA\n");

  // Alone in its buffer, so that a sanitizer sees any write past the room that a number has.
  for (double value = std::numeric_limits<double>::denorm_min(); std::isfinite(value); value *= 7) {
    const double negative = -value;
    const double back = std::strtod(lines_of({{&negative, nullptr, {}}}, 1).c_str(), nullptr);
    CHECK(std::abs(back / negative - 1) < 1e-7);
  }

  // Every group of four digits in either half, and the numbers around each power of ten.
  std::vector<double> plain;
  for (int four = 1; four < 10'000; ++four) {
    for (double factor : {1.0, 1e-3, 1e4, 1.0001}) plain.push_back(four * factor);
  }
  for (int power = -307; power <= 308; ++power) {
    for (double near : {0.99999999, 0.999999999, 1.0, 1.0000001}) {
      plain.push_back(near * std::pow(10.0, power));
    }
  }
  for (const double& value : plain) {
    char printed[32];
    std::snprintf(printed, sizeof printed, "%.8g\n", value);
    CHECK(lines_of({{&value, nullptr, {}}}, 1) == printed);
  }
}
