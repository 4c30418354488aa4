#include "partwise/planes.h"

#include <new>

#include "simd/loops.h"

namespace partwise {

Planes::Planes(const Rect& area, int count, int element_size, int spare_rows)
    : area_(area), count_(count), element_size_(element_size) {
  const std::size_t size =
      byte_count() + spare_rows * row_stride() * element_size + simd::kOverreadBytes;
  data_ = {static_cast<std::byte*>(::operator new(size)), Release{size}};
}

void Planes::Release::operator()(std::byte* data) const { ::operator delete(data); }

}  // namespace partwise
