#include <cstring>
#include <memory>
#include <random>

#include "check.hpp"
#include "genecurve/text/rows.hpp"

using namespace genecurve::text;

// From a buffer of the exact size, so that a sanitizer sees any read past the end.
Rows read_exactly(const std::string& lines, const Dialect& dialect) {
  const auto buffer = std::make_unique<char[]>(lines.size());
  std::memcpy(buffer.get(), lines.data(), lines.size());
  return read_rows({buffer.get(), lines.size()}, dialect);
}

int main() {
  const Dialect dialect{',', true, {0, 1, 1, 1, 1, 1, 1}};
  const Rows rows =
      read_exactly("\"a,\"\"b\",0,0,0,0, 12 ,-2.5e1\n007,NA,1234567890123\n", dialect);
  CHECK(rows.widths == std::vector{7, 3} && rows.columns == std::vector{5, 6, 2});
  CHECK(rows.values == std::vector{12.0, -25.0, 1234567890123.0});
  CHECK(rows.words == std::vector<std::string>{"a,\"b", "007", "NA"});

  // Whatever the text, there is a row per line end.
  std::mt19937 rng(1);
  const std::vector<std::string> pieces{"0,", "0,0,0,0,", "0.0,", "9", "99999", ".",
                                        "e",  "-",        "\"",   " ", ",",     "\n"};
  for (int trial = 0; trial < 20000; ++trial) {
    std::string lines;
    std::size_t n_lines = 0;
    for (int i = rng() % 12; i > 0; --i)
      lines += pieces[rng() % pieces.size()], n_lines += lines.back() == '\n';
    CHECK(read_exactly(lines, dialect).widths.size() == n_lines);
  }
}
