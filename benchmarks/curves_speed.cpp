// Prints the milliseconds a gene that Curves takes. See curves_speed.py, which writes the input: a
// file of doubles with the times, the offsets and then each gene's counts.
#include <chrono>
#include <cstdio>
#include <fstream>
#include <genecurve/curves.hpp>

using namespace genecurve;

int main(int, char** arguments) {
  Matrix table(std::atol(arguments[2]), std::atol(arguments[3]) + 2);
  std::ifstream(arguments[1], std::ios::binary)
      .read(reinterpret_cast<char*>(table.data()), sizeof(double) * table.size());
  const Index n_genes = table.cols() - 2;
  double best = HUGE_VAL;
  for (int repeat = 0; repeat < 3; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    Curves(table.col(0), table.col(1)).fit(table.rightCols(n_genes));
    const std::chrono::duration<double, std::milli> taken =
        std::chrono::steady_clock::now() - start;
    best = std::min(best, taken.count());
  }
  std::printf("%g\n", best / n_genes);
}
