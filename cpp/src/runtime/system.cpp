#include "runtime/system.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <fstream>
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

}  // namespace

void* allocate_bytes(std::size_t size) {
#ifdef __linux__
  // Touching a large map page by page takes as long as computing it.
  constexpr std::size_t kHugePage = std::size_t{1} << 21;
  if (size >= 2 * kHugePage) {
    size = (size + kHugePage - 1) / kHugePage * kHugePage;
    void* data = std::aligned_alloc(kHugePage, size);
    if (data != nullptr) madvise(data, size, MADV_HUGEPAGE);
    return data;
  }
#endif
  return std::malloc(size);
}

void release_freed_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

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
