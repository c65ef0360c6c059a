// An exclusive scan of a block's counters, as the middle step of a counting sort. Not for NVRTC.
#pragma once

#include <lanework/tile/block.hpp>

namespace lanework::inline LW_BACKEND::detail {

// In shared memory. Each thread takes a short run of the counts, which it finds through two levels of sums.
template <u32 Count>
class PrefixSums {
 public:
  // Calls `f(i, before, counts[i])` for each `i`, which may change that count. It ends with a barrier.
  template <u32 Threads, class F>
  LW_DEVICE void each(Block<Threads> block, const u32* counts, F f) {
    block.each(kRuns, [&](u32 run) { of_run_[run] = sum_of<kRun>(counts + run * kRun, kRun); });
    block.each(kGroups,
               [&](u32 group) { of_group_[group] = sum_of<kGroup>(of_run_ + group * kGroup, kGroup); });
    block.each(kRuns, [&](u32 run) {
      u32 before = sum_of<kGroups>(of_group_, run / kGroup) +
                   sum_of<kGroup>(of_run_ + run / kGroup * kGroup, run % kGroup);
      LW_UNROLL
      for (u32 i = run * kRun; i < (run + 1) * kRun; ++i) {
        const u32 count = counts[i];
        f(i, before, count);
        before += count;
      }
    });
  }

 private:
  static constexpr u32 kRun = 8, kRuns = Count / kRun, kGroup = 16, kGroups = kRuns / kGroup;
  static_assert(Count % (kRun * kGroup) == 0);

  template <u32 Most>
  static LW_DEVICE u32 sum_of(const u32* numbers, u32 count) {
    u32 sum = 0;
    LW_UNROLL
    for (u32 i = 0; i < Most; ++i) sum += i < count ? numbers[i] : 0;
    return sum;
  }

  u32 of_run_[kRuns], of_group_[kGroups];
};

}  // namespace lanework::inline LW_BACKEND::detail
