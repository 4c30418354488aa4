// Threads, memory and instruction sets.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace partwise {

/// The instruction sets that this build and this processor share, the widest last.
std::vector<std::string> instruction_sets();
/// The one in use: the widest, unless PARTWISE_SIMD or use_instruction_set names another.
std::string instruction_set();
/// Not to be called while anything is being computed.
void use_instruction_set(const std::string& name);

/// Threads that a call from this thread uses. By default OMP_NUM_THREADS or every core, within the
/// container's CPU quota.
int thread_count();
/// Sets thread_count() for the whole process; 0 restores the default.
void set_thread_count(int count);
/// Whether calls from this thread are serial, for callers that run one image on each of their
/// threads. Returns the setting before.
bool set_this_thread_serial(bool serial);
/// `check` is called now and then during long work, on the calling thread, and may throw to stop
/// it.
void set_interrupt_check(void (*check)());
/// For long loops: runs that check if it is due.
void check_interrupt();

/// Hands freed memory back to the system. glibc keeps it for the thread that allocated it, so
/// stages that run on other threads would add to the peak and not reuse it.
void release_freed_memory();

/// Calls body(0) .. body(count - 1), handing them out in order, and rethrows an exception from any.
/// Serial when nested, and in a forked child, where OpenMP's threads no longer exist.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body);

}  // namespace partwise
