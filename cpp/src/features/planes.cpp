#include "partwise/planes.h"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

#include "partwise/runtime.h"
#include "simd/loops.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace partwise {
namespace {

std::byte* allocate(std::size_t size) {
#ifdef MADV_HUGEPAGE
  // Touching a large map page by page takes as long as computing it.
  constexpr std::size_t kHugePage = std::size_t{1} << 21;
  if (size >= 2 * kHugePage) {
    size = (size + kHugePage - 1) / kHugePage * kHugePage;
    void* data = std::aligned_alloc(kHugePage, size);
    if (data != nullptr) madvise(data, size, MADV_HUGEPAGE);
    return static_cast<std::byte*>(data);
  }
#endif
  return static_cast<std::byte*>(std::malloc(size));
}

}  // namespace

void release_freed_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

Planes::Planes(const Rect& area, int count, int element_size, int spare_rows)
    : area_(area),
      count_(count),
      element_size_(element_size),
      data_(allocate(byte_count() + spare_rows * row_stride() * element_size +
                     simd::kOverreadBytes)) {
  if (!data_) throw std::bad_alloc();
}

void Planes::Release::operator()(std::byte* data) const { std::free(data); }

}  // namespace partwise
