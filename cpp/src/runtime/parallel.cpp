#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <thread>
#include <utility>

#include "partwise/runtime.h"
#include "runtime/require.h"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace partwise {
namespace {

std::atomic<int> chosen_count = 0;
std::atomic<void (*)()> interrupt_check = nullptr;
std::atomic<bool> forked = false;
thread_local bool is_serial = false;
thread_local bool in_team = false;
thread_local bool helper = false;

[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

int default_thread_count() {
#ifdef _OPENMP
  // Not omp_get_max_threads(), which threadpoolctl lowers for a while.
  const char* asked = std::getenv("OMP_NUM_THREADS");
  const long chosen = asked == nullptr ? 0 : std::strtol(asked, nullptr, 10);
  int count = chosen > 0 ? static_cast<int>(std::min(chosen, 1024L)) : omp_get_num_procs();
#else
  int count = 1;
#endif
  double quota = 0, period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  if (quota > 0 && period > 0) count = std::min(count, static_cast<int>(std::ceil(quota / period)));
  return count;
}

}  // namespace

int thread_count() {
  static const int by_default = default_thread_count();
  if (is_serial || in_team || forked) return 1;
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
#pragma omp parallel num_threads(threads)
  {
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
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace partwise
