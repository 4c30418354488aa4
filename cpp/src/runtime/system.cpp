#include "runtime/system.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "partwise/runtime.h"

#ifdef _OPENMP
#include <omp.h>
#endif
#ifndef _WIN32
#include <pthread.h>
#endif
#ifdef __linux__
#include <sys/auxv.h>
#include <sys/mman.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif
#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace partwise {
namespace {

std::atomic<bool> forked = false;
#ifndef _WIN32
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { forked = true; });
#endif

#ifdef _WIN32
/// Windows hands a large block back at once, and faulting its pages in again for each image would
/// take a quarter of detection's time. So some are kept, as glibc keeps them.
class Blocks {
 public:
  void* take(std::size_t size) {
    if (size >= kLarge) {
      const std::lock_guard lock(mutex_);
      if (const auto fit = spare_.lower_bound(size); fit != spare_.end() && fit->first <= 2 * size)
        return remove(fit) + 1;
    }
    auto* header = static_cast<Header*>(std::malloc(sizeof(Header) + size));
    return header == nullptr ? nullptr : new (header) Header{size} + 1;
  }

  void give_back(void* data) {
    Header* header = static_cast<Header*>(data) - 1;
    if (header->size < kLarge || header->size > kMostKept) return std::free(header);
    keep_at_most(kMostKept - header->size);
    const std::lock_guard lock(mutex_);
    spare_.emplace(header->size, header);
    kept_ += header->size;
  }

  void keep_at_most(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    while (kept_ > bytes) std::free(remove(std::prev(spare_.end())));
  }

 private:
  static constexpr std::size_t kLarge = 16 << 10, kMostKept = 64 << 20;
  struct alignas(16) Header {
    std::size_t size;
  };
  using Spare = std::multimap<std::size_t, Header*>;

  Header* remove(Spare::iterator block) {
    kept_ -= block->first;
    return spare_.extract(block).mapped();
  }

  std::mutex mutex_;
  Spare spare_;
  std::size_t kept_ = 0;
};

Blocks& blocks() {
  static auto* const all = new Blocks;  // Never destroyed, since Python may free a map late.
  return *all;
}
#endif

}  // namespace

#ifdef _WIN32
void* allocate_bytes(std::size_t size) { return blocks().take(size); }
void free_bytes(void* data) { blocks().give_back(data); }
void release_freed_memory() { blocks().keep_at_most(0); }
#else
void* allocate_bytes(std::size_t size) {
  void* data = std::malloc(size);
#ifdef __linux__
  // Touching a large map page by page takes as long as computing it. The block is not aligned to a
  // huge page: glibc seldom reuses such blocks, and the heap would grow to twice what is in use.
  constexpr std::size_t kHugePage = std::size_t{1} << 21;
  void* whole = data;
  if (data != nullptr && size >= 2 * kHugePage && std::align(kHugePage, 0, whole, size) != nullptr)
    madvise(whole, size / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return data;
}

void free_bytes(void* data) { std::free(data); }

void release_freed_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}
#endif

bool is_forked() { return forked; }

int usable_cores(int asked) {
#ifdef _OPENMP
  int count = omp_get_num_procs();  // It knows which cores the process is bound to.
#else
  int count = std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
#endif
  if (asked > 0) count = asked;
#ifdef __linux__
  double quota = 0, period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) count = std::min(count, static_cast<int>(std::ceil(quota / period)));
#endif
  return count;
}

Processor this_processor() {
#if defined(__x86_64__)
  // Not __builtin_cpu_supports, whose library clang-cl does not link.
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0, saved_registers = 0;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);
  if (!has(ecx, bit_OSXSAVE | bit_AVX | bit_FMA)) return {};
  asm volatile("xgetbv" : "=a"(saved_registers), "=d"(edx) : "c"(0));
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0) return {};
  if (!has(saved_registers, 0x06) || !has(ebx, bit_AVX2)) return {};
  const bool avx512 = has(saved_registers, 0xe0) && has(ecx, bit_AVX512VNNI) &&
                      has(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
  constexpr unsigned kAvxVnni = 1U << 4;
  __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
  return {.avx2 = true, .dot_product = has(eax, kAvxVnni), .avx512 = avx512};
#elif defined(__linux__)
  return {.dot_product = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0};
#elif defined(__APPLE__)
  return {.dot_product = true};
#else
  return {};
#endif
}

}  // namespace partwise
