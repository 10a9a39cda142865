#pragma once

#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;

// Every class is local to its module, because each instruction set has its own copy.
void bind_interrupt(py::module_& module);
void bind_spline(py::module_& module);
void bind_matrix(py::module_& module);
void bind_donors(py::module_& module);
void bind_fit(py::module_& module);
void bind_gam(py::module_& module);
void bind_nodes(py::module_& module);
void bind_groups(py::module_& module);
void bind_mixed(py::module_& module);
void bind_changepoint(py::module_& module);
void bind_segmented(py::module_& module);
void bind_judge(py::module_& module);
