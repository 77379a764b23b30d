// A thread's priority and CPUs.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <cerrno>
#include <cstring>
#include <thread>

#include "cmac/options.hpp"

namespace cmac::detail {

inline void set_priority(std::thread& thread, int priority) {
  sched_param parameters{};
  parameters.sched_priority = priority;
  const int failure = pthread_setschedparam(thread.native_handle(), priority ? SCHED_FIFO : SCHED_OTHER, &parameters);
  if (failure == EPERM)
    throw Error("forbidden", "this process may not use io_priority " + std::to_string(priority) +
                                 "; raise its `rtprio` limit, or give it CAP_SYS_NICE");
  if (failure) throw Error("bad_input", "io_priority is 0, or from 1 to 99; got " + std::to_string(priority));
}

inline void set_cpus([[maybe_unused]] std::thread& thread, const std::vector<int>& cpus) {
#ifdef __linux__
  cpu_set_t wanted, granted;
  CPU_ZERO(&wanted);
  bool is_valid = true;
  for (int cpu : cpus)
    if ((is_valid &= cpu >= 0 && cpu < CPU_SETSIZE)) CPU_SET(cpu, &wanted);
  // The kernel drops a CPU that it cannot give, and says nothing while one is left.
  if (!is_valid || pthread_setaffinity_np(thread.native_handle(), sizeof wanted, &wanted) ||
      pthread_getaffinity_np(thread.native_handle(), sizeof granted, &granted) || !CPU_EQUAL(&wanted, &granted))
    throw Error("bad_input", "io_cpus names a CPU that this process cannot use; got " + nlohmann::json(cpus).dump());
#else
  throw Error("unsupported", "io_cpus needs Linux; got " + nlohmann::json(cpus).dump());
#endif
}

// Throws `Error` if the system refuses. What is not given stays as the thread inherited it.
inline void schedule(std::thread& thread, std::optional<int> priority, const std::vector<int>& cpus) {
  if (!cpus.empty()) set_cpus(thread, cpus);
  if (priority) set_priority(thread, *priority);
}

}  // namespace cmac::detail
