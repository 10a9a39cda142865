#include "bindings.hpp"

void bind_changepoint(py::module_&) {}
