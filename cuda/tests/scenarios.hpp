// Each `.cpp` file here runs the real device algorithms on the host: `PROGRAM SEEDS [SCENARIO]`.
// `cargo xtask concurrency` builds them for the seeded scheduler and for ThreadSanitizer.
#pragma once

#include <unistd.h>

#include <string>

#include "scheduler.hpp"

namespace harness {

inline void report(const Tally& tally, const char* what) {
  if (tally.all == 0) return;
  std::printf(", %llu of %llu %s", tally.overlapping, tally.all, what);
  require(!kMustOverlap || tally.overlapping > 0, "no calls overlapped, so the runs show nothing");
}

inline void run_scenarios(int count, char** arguments,
                          std::initializer_list<std::pair<const char*, void (*)()>> scenarios) {
  const u64 seeds = count > 1 ? std::stoull(arguments[1]) : 100;
  for (const auto& [name, run] : scenarios) {
    if (count > 2 && !std::string(name).starts_with(arguments[2])) continue;
    scenario = name;
    runs = histories = {};
    for (seed = 0; seed < seeds; ++seed) {
      // A run takes milliseconds. This ends one that is stuck.
      alarm(60);
      run();
    }
    std::printf("  %s: %llu runs", name, seeds);
    report(runs, "schedules were interleaved");
    report(histories, "histories had overlapping calls");
    std::printf("\n");
  }
}

}  // namespace harness
