#include "partwise/planes.h"

#include <new>

#include "runtime/system.h"
#include "simd/loops.h"

namespace partwise {

Planes::Planes(const Rect& area, int count, int element_size, int spare_rows)
    : area_(area),
      count_(count),
      element_size_(element_size),
      data_(static_cast<std::byte*>(allocate_bytes(
          byte_count() + spare_rows * row_stride() * element_size + simd::kOverreadBytes))) {
  if (!data_) throw std::bad_alloc();
}

void Planes::Release::operator()(std::byte* data) const { free_bytes(data); }

}  // namespace partwise
