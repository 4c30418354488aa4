// All that differs between operating systems.
#pragma once

#include <cstddef>

namespace partwise {

/// For images and maps, which are large and short-lived. Null if there is no memory.
void* allocate_bytes(std::size_t size);
void free_bytes(void* data);
/// Whether this process is the child of a fork, in which the parent's threads no longer exist.
bool is_forked();
/// The cores that this process may use, or `asked` if that is above 0; within a container's quota.
int usable_cores(int asked);

/// What both the processor and the operating system support.
struct Processor {
  bool avx2 = false;         ///< With FMA.
  bool dot_product = false;  ///< Of four bytes in one instruction: AVX-VNNI, or Arm's.
  bool avx512 = false;       ///< With BW, DQ, VL and VNNI.
};
Processor this_processor();

}  // namespace partwise
