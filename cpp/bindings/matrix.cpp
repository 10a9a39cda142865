#include <memory>

#include "bindings.hpp"
#include "genecurve/matrix/by_gene.hpp"
#include "genecurve/matrix/gene_block.hpp"
#include "genecurve/matrix/sums.hpp"

using namespace genecurve;
using namespace py::literals;

namespace {

using Starts = py::array_t<std::int64_t, py::array::c_style>;

// Calls make(pointer) with the array's data under its own type.
template <class Make, class... Types>
std::unique_ptr<Storage> with_any_of(const py::array& array, Make make, Types... types) {
  std::unique_ptr<Storage> storage;
  const auto attempt = [&](auto type) {
    using Type = decltype(type);
    if (!py::isinstance<py::array_t<Type>>(array)) return false;
    storage = make(static_cast<Type*>(const_cast<void*>(array.data())));
    return true;
  };
  if (!(attempt(types) || ...)) throw py::type_error("unsupported dtype");
  return storage;
}

template <class Make>
std::unique_ptr<Storage> with_values(const py::array& array, Make make) {
  return with_any_of(array, make, float{}, double{}, bool{}, std::int8_t{}, std::uint8_t{},
                     std::int16_t{}, std::uint16_t{}, std::int32_t{}, std::uint32_t{},
                     std::int64_t{}, std::uint64_t{});
}

std::unique_ptr<Storage> dense(const py::array& values) {
  const Index cell_stride = values.strides(0) / values.itemsize();
  const Index gene_stride = values.strides(1) / values.itemsize();
  const bool by_cell = values.shape(1) > 1 && std::abs(gene_stride) < std::abs(cell_stride);
  return with_values(values, [&](auto* data) -> std::unique_ptr<Storage> {
    return std::unique_ptr<Storage>(new DenseStorage(
        by_cell, data, by_cell ? cell_stride : gene_stride, by_cell ? gene_stride : cell_stride));
  });
}

std::unique_ptr<Storage> compressed(const py::array& values, const py::array& indices,
                                    const Starts& starts, bool by_cell) {
  return with_values(values, [&](auto* data) {
    const auto make = [&](auto* places) {
      return std::unique_ptr<Storage>(new CompressedStorage(by_cell, data, places, starts.data()));
    };
    return with_any_of(indices, make, std::uint16_t{}, std::int32_t{}, std::int64_t{});
  });
}

void fill_by_gene(const Storage& storage, Range cells, Range genes, const Starts& starts,
                  py::array values, py::array places) {
  const auto with_value_type = [&](auto* data) {
    const auto fill = [&](auto* indices) {
      const py::gil_scoped_release unlocked;
      copy_by_gene(storage, cells, genes, {starts.data(), starts.data() + genes.size()}, data,
                   indices);
      return std::unique_ptr<Storage>();
    };
    return with_any_of(places, fill, std::uint16_t{}, std::int32_t{});
  };
  with_any_of(values, with_value_type, std::uint8_t{}, std::uint16_t{}, float{}, double{});
}

}  // namespace

void bind_matrix(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> unlocked;
  py::class_<Range>(module, "Range", py::module_local()).def(py::init<Index, Index>());
  py::class_<Storage>(module, "Storage", py::module_local());
  module.def("dense_storage", &dense, py::keep_alive<0, 1>());
  module.def("compressed_storage", &compressed, "values"_a, "indices"_a, "starts"_a.noconvert(),
             "by_cell"_a, py::keep_alive<0, 1>(), py::keep_alive<0, 2>(), py::keep_alive<0, 3>());

  py::class_<Tile>(module, "Tile", py::module_local())
      .def(py::init<const Storage*, Range, Range>(), py::keep_alive<1, 2>());
  module.def(
      "mosaic",
      [](std::vector<Tile> tiles) {
        return std::unique_ptr<Storage>(new Mosaic(std::move(tiles)));
      },
      py::keep_alive<0, 1>());

  module.def(
      "survey",
      [](const Storage& storage, Range cells, Range genes) {
        Survey s = survey(storage, cells, genes);
        return std::tuple(std::move(s.cell_totals), std::move(s.gene_totals),
                          std::move(s.gene_detections), s.smallest, s.largest, s.whole);
      },
      unlocked);
  module.def("checksum", &checksum, unlocked);
  module.def("fill_by_gene", &fill_by_gene);
  module.def("read_dense", &read_dense, unlocked);
  module.def(
      "add_cells",
      [](const Storage& storage, Range cells, Range genes, const Eigen::Ref<const Indices>& groups,
         Eigen::Ref<Matrix> all) {
        add_cells(storage, cells, genes, groups, all.middleRows(genes.begin, genes.size()));
      },
      unlocked);
  module.def("sum_cells", &sum_cells, unlocked);
  module.def("sum_genes", &sum_genes, unlocked);
}
