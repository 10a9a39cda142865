#include "bindings.hpp"

void bind_segmented(py::module_&) {}
