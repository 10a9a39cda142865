// What the tests share. A test is a program that stops at its first failed check.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <stdexcept>
#include <vector>

#define CHECK(...)                                                                   \
  do {                                                                               \
    if (!(__VA_ARGS__)) {                                                            \
      std::fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
      std::_Exit(1);                                                                 \
    }                                                                                \
  } while (false)

template <class Work>
bool is_refused(Work work) {
  try {
    work();
  } catch (const std::invalid_argument&) {
    return true;
  }
  return false;
}

// `work` must give the same result from several threads at once and in a forked child, and must
// leave alone the global state that numerical code tends to touch.
template <class Work>
void check_embeddable(Work work) {
  std::srand(1);
  const int next_random = std::rand();
  std::srand(1), signgam = 7;
  const auto expected = work();
  volatile double smallest = 1e-310;
  CHECK(std::rand() == next_random && signgam == 7);
  CHECK(std::fegetround() == FE_TONEAREST && smallest / 2 > 0);

  std::vector<std::future<bool>> threads;
  const auto agrees = [&] { return work() == expected; };
  for (int i = 0; i < 3; ++i) threads.push_back(std::async(std::launch::async, agrees));
  for (auto& thread : threads) CHECK(thread.get());

  const pid_t child = fork();
  if (child == 0) alarm(60), std::_Exit(!agrees());
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}
