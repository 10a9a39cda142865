// Lines of a delimited table, as sparse rows of numbers and a list of whatever else they hold.
#pragma once

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace genecurve::text {

struct Dialect {
  char separator = ',';
  bool decimal_points = true;         // If not, only plain whole numbers count as numbers.
  std::vector<std::uint8_t> numeric;  // 0 or 1 per column. Columns beyond it hold text.
};

// A row per line. Zeros, and empty fields in columns of text, are not recorded.
struct Rows {
  std::vector<int> widths;
  std::vector<std::int64_t> starts{0};
  std::vector<int> columns;
  std::vector<double> values;
  std::vector<int> word_rows, word_columns;
  std::vector<std::string> words;
};

namespace detail {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Correctly rounded. False unless the whole field is a number.
inline bool parse_number(std::string_view field, bool decimal_points, double& value) {
  const char *at = field.data(), *const end = at + field.size();
  const auto sign = [&] {
    return at != end && (*at == '-' || *at == '+') && *at++ == '-' ? -1 : 1;
  };
  std::uint64_t mantissa = 0;
  const auto digits = [&] {
    const char* first = at;
    for (; at != end && is_digit(*at); ++at) mantissa = mantissa * 10 + (*at - '0');
    return std::string_view(first, at - first);
  };
  const int direction = sign();
  const std::string_view whole = digits();
  std::string_view fraction;
  if (decimal_points && at != end && *at == '.') ++at, fraction = digits();
  const std::size_t n_digits = whole.size() + fraction.size();
  const std::uint64_t significand = mantissa;
  std::int64_t exponent = -static_cast<std::int64_t>(fraction.size());
  if (at != end && (*at == 'e' || *at == 'E')) {
    ++at, mantissa = 0;
    const int exponent_sign = sign();
    if (const std::size_t length = digits().size(); length == 0 || length > 4) return false;
    exponent += exponent_sign * static_cast<std::int64_t>(mantissa);
  }
  if (n_digits == 0 || at != end) return false;

  // Both operands are exact here, so the one division rounds correctly (Clinger 1990).
  constexpr double powers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                               1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  if (n_digits <= 15 && exponent <= 0 && exponent >= -15) {
    value = direction * (static_cast<double>(significand) / powers[-exponent]);
    return true;
  }
#ifdef __cpp_lib_to_chars
  if (std::from_chars(field.data(), end, value).ec == std::errc{}) return true;
#endif
  // Without its point, the number reads the same in every locale.
  const auto plain = std::string(whole).append(fraction) + 'e' + std::to_string(exponent);
  value = direction * std::strtod(plain.c_str(), nullptr);
  return true;
}

// Single cells are mostly zeros, so these are passed eight characters at a time.
inline void skip_zeros(const char*& at, const char* end, int& column, const Dialect& dialect) {
  const char s = dialect.separator;
  const char whole[] = {'0', s, '0', s, '0', s, '0', s};
  const char pointed[] = {'0', '.', '0', s, '0', '.', '0', s};
  const int last = static_cast<int>(dialect.numeric.size()) - 4;
  for (; column <= last && end - at >= 8; at += 8) {
    if (std::memcmp(&dialect.numeric[column], "\1\1\1\1", 4) != 0) return;
    if (std::memcmp(at, whole, 8) == 0)
      column += 4;
    else if (std::memcmp(at, pointed, 8) == 0)
      column += 2;
    else
      return;
  }
}

// Moves `at` to the separator or line end after the field. `unquoted` may hold the result.
inline std::string_view next_field(const char*& at, char separator, std::string& unquoted) {
  while (*at == ' ') ++at;
  const bool quoted = *at == '"';
  if (quoted) {
    unquoted.clear();
    for (++at; *at != '\n' && (*at != '"' || *++at == '"'); ++at) unquoted += *at;
  }
  const char* first = at;
  while (*at != separator && *at != '\n') ++at;
  std::string_view field(first, at - first);
  if (quoted) field = unquoted.append(field);
  while (!field.empty() && field.back() == ' ') field.remove_suffix(1);
  while (!field.empty() && field.front() == ' ') field.remove_prefix(1);
  return field;
}

}  // namespace detail

// Reads the lines that end in '\n'. A quoted field ends with its line at the latest.
inline Rows read_rows(std::string_view lines, const Dialect& dialect) {
  Rows rows;
  std::string unquoted;
  const char separator = dialect.separator;
  const std::uint8_t* const numeric = dialect.numeric.data();
  const int n_columns = static_cast<int>(dialect.numeric.size());
  const char *at = lines.data(), *const end = at + (lines.rfind('\n') + 1);
  for (int row = 0; at != end; ++row) {
    int column = 0;
    do {
      detail::skip_zeros(at, end, column, dialect);
      const bool wants_number = column < n_columns && numeric[column];
      // Nearly every field of a count table is a short run of digits.
      const char* next = at;
      int count = 0;
      for (; detail::is_digit(*next) && next - at < 9; ++next) count = count * 10 + (*next - '0');
      double value = count;
      if (wants_number && next != at && *next == separator) {
        at = next;
      } else {
        const std::string_view field = detail::next_field(at, separator, unquoted);
        if (!(wants_number && detail::parse_number(field, dialect.decimal_points, value))) {
          value = 0;
          if (wants_number || !field.empty()) {
            rows.word_rows.push_back(row);
            rows.word_columns.push_back(column);
            rows.words.emplace_back(field);
          }
        }
      }
      if (value != 0) {
        rows.columns.push_back(column);
        rows.values.push_back(value);
      }
      ++column;
    } while (*at++ != '\n');
    rows.widths.push_back(column);
    rows.starts.push_back(static_cast<std::int64_t>(rows.values.size()));
  }
  return rows;
}

}  // namespace genecurve::text
