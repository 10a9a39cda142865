#include "genecurve/interrupt.hpp"

#include <atomic>
#include <chrono>

#include "bindings.hpp"

namespace {

// Only the main thread hears Ctrl-C, so it tells the threads of a pool through one of these.
struct Stop {
  std::shared_ptr<std::atomic<bool>> is_requested = std::make_shared<std::atomic<bool>>(false);
};

thread_local std::shared_ptr<std::atomic<bool>> watched;

void check() {
  using Clock = std::chrono::steady_clock;
  if (watched) {
    if (*watched) throw std::runtime_error("The work was stopped.");
    return;
  }
  // Taking the GIL can mean waiting for another thread.
  thread_local Clock::time_point next;
  if (Clock::now() < next) return;
  next = Clock::now() + std::chrono::milliseconds(100);
  const py::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

void bind_interrupt(py::module_& module) {
  genecurve::check_interrupt = check;
  py::class_<Stop>(module, "Stop", py::module_local())
      .def(py::init<>())
      .def("watch", [](const Stop& stop) { watched = stop.is_requested; })
      .def("request", [](const Stop& stop) { *stop.is_requested = true; });
}
