// The private module partwise._core. Bindings convert, check, release the GIL and call.
#include "convert.h"
#include "partwise/runtime.h"

namespace py = pybind11;

PYBIND11_MODULE(_core, module) {
  partwise::set_interrupt_check([] {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
  module.def("instruction_sets", partwise::instruction_sets);
  module.def("instruction_set", partwise::instruction_set);
  module.def("use_instruction_set", partwise::use_instruction_set);
  module.def("thread_count", partwise::thread_count);
  module.def("set_thread_count", partwise::set_thread_count);
  module.def("set_this_thread_serial", partwise::set_this_thread_serial);
  module.def("release_freed_memory", partwise::release_freed_memory);
  partwise::python::bind_features(module);
  partwise::python::bind_search(module);
  partwise::python::bind_detection(module);
  partwise::python::bind_edges(module);
  partwise::python::bind_learning(module);
  partwise::python::bind_classification(module);
}
