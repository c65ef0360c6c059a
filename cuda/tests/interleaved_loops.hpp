// Makes a batched call's own parallel loops the bodies that run together. Include it before any other header.
#pragma once

#include <functional>

namespace harness {
inline void interleave_loop(unsigned long long count, const std::function<void(unsigned long long)>& f);
}

#define LW_INTERLEAVE_LOOP harness::interleave_loop

#include "scheduler.hpp"

namespace harness {

// Bodies can't start others, so this is off while a scenario runs bodies of its own.
inline bool are_loops_interleaved = false;

inline void interleave_loop(u64 count, const std::function<void(u64)>& f) {
  const u64 threads = are_loops_interleaved ? lesser<u64>(count, 3) : 1;
  std::vector<Body> bodies;
  for (u64 thread = 0; thread < threads; ++thread) {
    bodies.push_back([&, thread] {
      for (u64 i = thread; i < count; i += threads) f(i);
    });
  }
  if (threads == 1) bodies[0]();
  if (threads > 1) run_together(bodies);
}

}  // namespace harness
