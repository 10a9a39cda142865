// Columns of numbers and labels, as tab-separated lines.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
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

// 10^power, from that of the least double to that of the greatest.
class PowersOfTen {
 public:
  static constexpr int kLeast = -324, kMost = 308;

  PowersOfTen() {
    for (int power = kLeast; power <= kMost; ++power) all_[power - kLeast] = std::pow(10.0, power);
  }

  double operator[](int power) const { return all_[power - kLeast]; }

  // Only positive powers are exact, so a negative one divides.
  double scale(double value, int power) const {
    if (power > kMost) return value * (*this)[kMost] * (*this)[power - kMost];
    return power < 0 ? value / (*this)[-power] : value * (*this)[power];
  }

 private:
  std::array<double, kMost - kLeast + 1> all_;
};

inline const PowersOfTen kPowersOfTen;

struct Rounded {
  std::uint32_t whole;  // Of eight digits.
  int exponent;         // The first digit's power of ten.
};

// Of a positive, finite number.
inline Rounded rounded(double value) {
  std::uint64_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  const bool is_normal = bits >> 52 != 0;
  const int binary = is_normal ? static_cast<int>(bits >> 52) - 1023 : std::ilogb(value);
  int exponent = binary * 78'913 >> 18;  // Times log10(2), rounded down: right, or one too low.
  exponent += is_normal & (value >= kPowersOfTen[exponent + 1]);
  for (;; ++exponent) {
    const double scaled = kPowersOfTen.scale(value, kDigits - 1 - exponent);
    const auto whole = static_cast<std::uint32_t>(scaled + 0.5);
    if (whole < 100'000'000) return {whole, exponent};
  }
}

// A byte for each digit, with the first in the lowest. Each step halves all the groups of digits
// at once, and divides by multiplying: 10,486 / 2^20 for a hundredth and 103 / 2^10 for a tenth.
inline std::uint64_t digits_of(std::uint32_t whole) {
  const std::uint64_t fours = whole / 10'000 | std::uint64_t{whole % 10'000} << 32;
  const std::uint64_t hundreds = (fours * 10'486 >> 20) & 0x0000'007F'0000'007F;
  const std::uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
  const std::uint64_t tens = (twos * 103 >> 10) & 0x000F'000F'000F'000F;
  return tens | (twos - 10 * tens) << 8;
}

// Always eight characters, which compilers store as one word.
inline void put_digits(std::uint64_t digits, char* out) {
  const std::uint64_t characters = digits | 0x3030'3030'3030'3030;
  for (int i = 0; i < kDigits; ++i) out[i] = static_cast<char>(characters >> 8 * i);
}

// As printf's "%.8g", but for how a tie rounds. printf is many times slower and follows the
// locale, and macOS 11 has no std::to_chars for doubles.
inline char* put(double value, char* out) {
  if (std::isnan(value)) return put(kMissing, out);
  *out = '-';
  out += std::signbit(value) ? 1 : 0;
  if (std::isinf(value) || value == 0) return put(value == 0 ? "0" : "inf", out);
  const auto [whole, exponent] = rounded(std::abs(value));
  const std::uint64_t digits = digits_of(whole);
  int count = kDigits - (digits >> 56 == 0);
  while (digits >> 8 * (count - 1) == 0) --count;

  const bool scientific = exponent < -4 || exponent >= kDigits;
  if (!scientific && exponent < 0) {
    std::memcpy(out, "0.000", 5);
    put_digits(digits, out + 1 - exponent);
    return out + 1 - exponent + count;
  }
  const int before = scientific ? 1 : exponent + 1;
  put_digits(digits, out);
  out[before] = '.';
  put_digits(digits >> 8 * (before - 1) >> 8, out + before + 1);
  out += count > before ? count + 1 : before;
  if (!scientific) return out;
  out = put(exponent < 0 ? "e-" : "e+", out);
  const int size = std::abs(exponent);
  if (size >= 100) *out++ = static_cast<char>('0' + size / 100);
  *out++ = static_cast<char>('0' + size / 10 % 10);
  *out++ = static_cast<char>('0' + size % 10);
  return out;
}

inline std::string_view label(const Column& column, std::size_t row) {
  return column.codes[row] < 0 ? kMissing : column.labels.at(column.codes[row]);
}

}  // namespace detail

// The most characters that `write_rows` touches.
inline std::size_t room_for_rows(const std::vector<Column>& columns, std::size_t n_rows) {
  std::size_t room = 0;
  for (const Column& column : columns) {
    for (std::size_t row = 0; row < n_rows; ++row) {
      room += column.numbers ? detail::kRoomForNumber : detail::label(column, row).size() + 1;
    }
  }
  return room;
}

// Numbers get eight significant digits. Labels are written as they are. Returns the text's end.
inline char* write_rows(const std::vector<Column>& columns, std::size_t n_rows, char* out) {
  for (std::size_t row = 0; row < n_rows; ++row) {
    for (const Column& column : columns) {
      out = column.numbers ? detail::put(column.numbers[row], out)
                           : detail::put(detail::label(column, row), out);
      *out++ = &column == &columns.back() ? '\n' : '\t';
    }
  }
  return out;
}

}  // namespace genecurve::text
