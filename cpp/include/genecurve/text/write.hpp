// Columns of numbers and labels, as tab-separated lines.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace genecurve::text {

// Numbers or, if `numbers` is null, positions among `labels`. NaN and -1 are missing.
struct Column {
  const double* numbers = nullptr;
  const std::int64_t* codes = nullptr;
  std::vector<std::string_view> labels;
};

namespace detail {

constexpr int kDigits = 8;
// More than the longest number, so that digits can be copied eight at a time.
constexpr std::size_t kRoomForNumber = 24;
constexpr std::string_view kMissing = "NA";

inline char* put(std::string_view text, char* out) {
  return std::copy(text.begin(), text.end(), out);
}

inline double times_power_of_ten(double value, int power) {
  constexpr int kMost = 308;
  static const auto powers = [] {
    std::array<double, kMost + 1> all{};
    for (int i = 0; i <= kMost; ++i) all[i] = std::pow(10.0, i);
    return all;
  }();
  if (power > kMost) return value * powers[kMost] * powers[power - kMost];
  return power < 0 ? value / powers[-power] : value * powers[power];
}

// Writes the leading digits of a positive number, and returns the first one's power of ten.
inline int leading_digits(double value, char* digits) {
  int exponent = static_cast<int>(std::floor(std::ilogb(value) * 0.3010299956639812));
  auto whole = static_cast<std::uint32_t>(times_power_of_ten(value, kDigits - 1 - exponent) + 0.5);
  while (whole >= 100'000'000) {
    whole = static_cast<std::uint32_t>(times_power_of_ten(value, kDigits - 1 - ++exponent) + 0.5);
  }
  std::uint32_t high = whole / 10'000, low = whole % 10'000;
  for (int i = 3; i >= 0; --i, high /= 10, low /= 10) {
    digits[i] = static_cast<char>('0' + high % 10);
    digits[i + 4] = static_cast<char>('0' + low % 10);
  }
  return exponent;
}

// As printf's "%.8g", but for how a tie rounds. printf is several times slower and follows the
// locale, and macOS 11 has no std::to_chars for doubles.
inline char* put(double value, char* out) {
  if (std::isnan(value)) return put(kMissing, out);
  if (std::signbit(value)) *out++ = '-';
  if (std::isinf(value) || value == 0) return put(value == 0 ? "0" : "inf", out);
  char digits[2 * kDigits] = {};
  const int exponent = leading_digits(std::abs(value), digits);
  int count = kDigits;
  while (digits[count - 1] == '0') --count;

  const bool scientific = exponent < -4 || exponent >= kDigits;
  if (!scientific && exponent < 0) {
    put("0.000", out);
    std::memcpy(out + 1 - exponent, digits, kDigits);
    return out + 1 - exponent + count;
  }
  const int before = scientific ? 1 : exponent + 1;
  std::memcpy(out, digits, kDigits);
  out[before] = '.';
  std::memcpy(out + before + 1, digits + before, kDigits);
  out += count > before ? count + 1 : before;
  if (!scientific) return out;
  out = put(exponent < 0 ? "e-" : "e+", out);
  const int size = std::abs(exponent);
  if (size >= 100) *out++ = static_cast<char>('0' + size / 100);
  *out++ = static_cast<char>('0' + size / 10 % 10);
  *out++ = static_cast<char>('0' + size % 10);
  return out;
}

}  // namespace detail

// Numbers get eight significant digits. Labels are written as they are.
inline std::string write_rows(const std::vector<Column>& columns, std::size_t n_rows) {
  const auto label = [](const Column& column, std::size_t row) {
    return column.codes[row] < 0 ? detail::kMissing : column.labels.at(column.codes[row]);
  };
  std::size_t room = 0;
  for (const Column& column : columns) {
    for (std::size_t row = 0; row < n_rows; ++row) {
      room += column.numbers ? detail::kRoomForNumber : label(column, row).size() + 1;
    }
  }
  std::string lines(room, '\0');
  char* out = lines.data();
  for (std::size_t row = 0; row < n_rows; ++row) {
    for (const Column& column : columns) {
      out = column.numbers ? detail::put(column.numbers[row], out)
                           : detail::put(label(column, row), out);
      *out++ = &column == &columns.back() ? '\n' : '\t';
    }
  }
  lines.resize(out - lines.data());
  return lines;
}

}  // namespace genecurve::text
