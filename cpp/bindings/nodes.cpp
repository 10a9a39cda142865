#include "bindings.hpp"

void bind_nodes(py::module_&) {}
