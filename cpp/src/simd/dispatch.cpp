// Chooses the instruction set at run time.
#include <atomic>
#include <cstdlib>
#include <stdexcept>

#include "partwise/runtime.h"
#include "simd/loops.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

namespace partwise {
namespace simd {

#if defined(__x86_64__)
namespace baseline {
extern const Loops kLoops;
}
namespace avx2 {
extern const Loops kLoops;
}
namespace avxvnni {
extern const Loops kLoops;
}
namespace avx512 {
extern const Loops kLoops;
}
#else
namespace neon {
extern const Loops kLoops;
}
namespace dotprod {
extern const Loops kLoops;
}
#endif

namespace {

/// Of four bytes in one instruction: AVX-VNNI, or Arm's.
bool has_dot_product() {
#if defined(__x86_64__)
  // Older versions of Clang cannot ask for it by name.
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & bit_AVXVNNI) != 0;
#elif defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__APPLE__)
  return true;
#else
  return false;
#endif
}

std::vector<const Loops*> usable_tables() {
#if defined(__x86_64__)
  std::vector<const Loops*> tables = {&baseline::kLoops};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    tables.push_back(&avx2::kLoops);
    if (has_dot_product()) tables.push_back(&avxvnni::kLoops);
  }
  if (__builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    tables.push_back(&avx512::kLoops);
  }
  return tables;
#else
  if (has_dot_product()) return {&neon::kLoops, &dotprod::kLoops};
  return {&neon::kLoops};
#endif
}

const Loops* table_named(const std::string& name, const char* setting) {
  std::string names;
  for (const Loops* table : usable_tables()) {
    if (name == table->name) return table;
    names += (names.empty() ? "" : ", ") + std::string(table->name);
  }
  throw std::invalid_argument(setting + (" is '" + name + "', but this processor offers " + names));
}

std::atomic<const Loops*>& current_table() {
  static std::atomic<const Loops*> table = [] {
    const char* name = std::getenv("PARTWISE_SIMD");
    return name != nullptr && *name != 0 ? table_named(name, "PARTWISE_SIMD")
                                         : usable_tables().back();
  }();
  return table;
}

}  // namespace

const Loops& loops() { return *current_table().load(std::memory_order_relaxed); }

}  // namespace simd

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const simd::Loops* table : simd::usable_tables()) names.emplace_back(table->name);
  return names;
}

std::string instruction_set() { return simd::loops().name; }

void use_instruction_set(const std::string& name) {
  simd::current_table() = simd::table_named(name, "the instruction set");
}

}  // namespace partwise
