// The pairs that a warp's screen has passed. They wait until there is work for every lane, as exact distances
// take a warp as long for one lane as for all. All 32 lanes make each call.
#pragma once

#include <lanework/vector/detail/pairs.hpp>

namespace lanework::inline LW_BACKEND::vector {

struct Suspect {
  u32 list, position;
};

// For blocks of up to 256 threads. If `InStrands`, a pair of floats has a lane for each strand.
template <Kind K, bool InStrands = false>
class Suspects {
 public:
  LW_DEVICE Suspects(const AllPairs& pairs, const Candidates& candidates)
      : pairs_(pairs), candidates_(candidates) {}

  // Takes `suspect(i)` for each bit `i` of each lane's `hits`.
  template <class SuspectOf>
  LW_DEVICE void add(u32 hits, SuspectOf suspect) {
    for (u32 lanes; (lanes = __ballot_sync(~0u, hits != 0)) != 0; hits &= hits - 1) {
      if (hits != 0)
        waiting()[count_ + count_bits(lanes & ((1u << lane_in_warp()) - 1))] = suspect(lowest_bit(hits));
      count_ += count_bits(lanes);
      if (count_ >= kAtOnce) count_ = check(pairs_, candidates_, count_, kAtOnce);
    }
  }

  LW_DEVICE void check_all() {
    if (count_ != 0) count_ = check(pairs_, candidates_, count_, 1);
  }

 private:
  static constexpr u32 kLanes = InStrands ? kStrands : 1, kAtOnce = 32 / kLanes;

  static LW_DEVICE Suspect* waiting() {
    __shared__ Suspect of_warp[8][32 + kAtOnce];
    return of_warp[threadIdx.x / 32];
  }

  // Checks the last ones for as long as there are at least `least`, and returns how many are left.
  static LW_OUT_OF_LINE u32 check(const AllPairs& pairs, const Candidates& candidates, u32 count, u32 least) {
    __syncwarp();
    for (; count >= least; count -= lesser(count, kAtOnce)) {
      const u32 turn = lane_in_warp() / kLanes;
      const auto [list, position] = turn < count ? waiting()[count - 1 - turn] : Suspect{kMax<u32>, 0};
      if constexpr (InStrands) {
        const bool counts = pairs.counts(list, position);
        const u64 row = counts ? pairs.row_at(position) : 0;
        const double distance = float_distance_in_strands(
            pairs.measure.metric, counts ? pairs.float_query(list) : nullptr, pairs.rows, row);
        if (counts && lane_in_warp() % kLanes == 0) candidates.offer(list, rank_at(distance, row));
      } else {
        pairs.offer<K>(candidates, list, position);
      }
      __syncwarp();
    }
    return count;
  }

  const AllPairs& pairs_;
  const Candidates& candidates_;
  u32 count_ = 0;
};

}  // namespace lanework::inline LW_BACKEND::vector
