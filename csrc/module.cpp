// The Python module. It links no torch: arrays and the stream arrive as addresses.
#include <pybind11/pybind11.h>

#include "api.h"

namespace fastgsa {
namespace {

using Address = std::uintptr_t;
using Size = std::int64_t;

template <class>
using AddressOf = Address;

template <class... Values>
void def_sweep(pybind11::module_& module, const char* name,
               void (*sweep)(Where, Tables, Cells, const Values*...)) {
  module.def(name, [sweep](int device, Address stream, Size shared, Address tables, Address cells,
                           int itemsize, Size rows, Size count, Size batch, Size chunks,
                           Size features, AddressOf<Values>... arrays) {
    sweep({device, stream, shared}, {reinterpret_cast<void*>(tables), chunks},
          {reinterpret_cast<const void*>(cells), itemsize, rows, count, batch, features},
          reinterpret_cast<const Values*>(arrays)...);
  });
}

void count_labels_at(int device, Address stream, Size shared, Address counts, Address cells,
                     int itemsize, Size rows, Size count, Size batch, Size features, int classes,
                     Address labels) {
  count_labels({device, stream, shared}, reinterpret_cast<std::int32_t*>(counts),
               {reinterpret_cast<const void*>(cells), itemsize, rows, count, batch, features},
               classes, reinterpret_cast<const std::int32_t*>(labels));
}

}  // namespace
}  // namespace fastgsa

PYBIND11_MODULE(_cuda, module) {
  using namespace fastgsa;
  module.attr("HOST") = kHost;
  module.def("count_labels", count_labels_at);
  def_sweep(module, "sum_numbers", sum_numbers);
  def_sweep(module, "count_rows", count_rows);
  def_sweep(module, "cdf_extremes", cdf_extremes);
  def_sweep(module, "cdf_squares", cdf_squares);
}
