// Chooses the instruction set at run time.
#include <atomic>
#include <cstdlib>
#include <stdexcept>

#include "partwise/runtime.h"
#include "runtime/system.h"
#include "simd/loops.h"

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

std::vector<const Loops*> usable_tables() {
  const Processor processor = this_processor();
#if defined(__x86_64__)
  std::vector<const Loops*> tables = {&baseline::kLoops};
  if (processor.avx2) tables.push_back(&avx2::kLoops);
  if (processor.dot_product) tables.push_back(&avxvnni::kLoops);
  if (processor.avx512) tables.push_back(&avx512::kLoops);
#else
  std::vector<const Loops*> tables = {&neon::kLoops};
  if (processor.dot_product) tables.push_back(&dotprod::kLoops);
#endif
  return tables;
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
