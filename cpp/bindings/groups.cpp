#include "bindings.hpp"

void bind_groups(py::module_&) {}
