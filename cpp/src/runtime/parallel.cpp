#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "partwise/runtime.h"
#include "runtime/require.h"
#include "runtime/system.h"

namespace partwise {
namespace {

std::atomic<int> chosen_count = 0;
std::atomic<void (*)()> interrupt_check = nullptr;
thread_local bool is_serial = false;
thread_local bool in_team = false;
thread_local bool helper = false;

int default_thread_count() {
  // Not omp_get_max_threads(), which threadpoolctl lowers for a while.
  const char* asked = std::getenv("OMP_NUM_THREADS");
  const long chosen = asked == nullptr ? 0 : std::strtol(asked, nullptr, 10);
  return usable_cores(static_cast<int>(std::clamp(chosen, 0L, 1024L)));
}

/// Runs `member`, which must not throw, on this thread and on the others at once.
void run_team(int threads, const std::function<void()>& member) {
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
  member();
#else
  // Apple's Clang comes without OpenMP.
  std::vector<std::future<void> > others(threads - 1);
  for (auto& other : others) other = std::async(std::launch::async, member);
  member();
#endif
}

}  // namespace

int thread_count() {
  static const int by_default = default_thread_count();
  if (is_serial || in_team || is_forked()) return 1;
  return chosen_count > 0 ? chosen_count.load() : by_default;
}

void set_thread_count(int count) {
  require_within("threads", count, 0, 1024);
  chosen_count = count;
}

bool set_this_thread_serial(bool serial) { return std::exchange(is_serial, serial); }

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void check_interrupt() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point last = Clock::now();
  const auto check = interrupt_check.load();
  if (check == nullptr || is_serial || helper) return;
  if (Clock::now() - last < std::chrono::milliseconds(100)) return;
  last = Clock::now();
  check();
}

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body) {
  const int threads = thread_count();
  if (threads == 1 || count < 2) {
    for (std::size_t i = 0; i < count; ++i) {
      check_interrupt();
      body(i);
    }
    return;
  }
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  const auto caller = std::this_thread::get_id();
  run_team(threads, [&] {
    in_team = true;
    helper = std::this_thread::get_id() != caller;
    try {
      for (std::size_t i = next++; i < count && !failed; i = next++) {
        check_interrupt();
        body(i);
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    in_team = false;
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace partwise
