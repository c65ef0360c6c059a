// A warp's queue, in shared memory, of the pairs that passed its screen. They wait until there is one for
// every lane, as exact distances take a warp as long for one lane as for all. All 32 lanes make each call.
//
// The exact distance of wide float vectors is a long chain of loads. So those hits go to a backlog in global
// memory while it has room, and a later kernel spreads them over the whole device.
#pragma once

#include <lanework/vector/detail/pairs.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct CheckBacklog;

// Each pair has a team of lanes, one for each partial sum.
LW_DEVICE void offer_in_team(const AllPairs& pairs, const Candidates& candidates, Hit hit) {
  const bool counts = pairs.counts(hit.list, hit.position);
  const u64 row = counts ? pairs.row_at(hit.position) : 0;
  const Octet* query = counts ? pairs.float_query(hit.list) : nullptr;
  const double distance = float_distance_in_team(pairs.measure.metric, query, pairs.rows, row);
  if (counts && lane_in_warp() % kPartialSums == 0) candidates.offer(hit.list, rank_at(distance, row));
}

inline constexpr u32 kNoList = kMax<u32>;

// For blocks of up to 256 threads. Only floats that are checked `InTeams` have a backlog.
template <Kind K, bool InTeams = false>
class HitQueue {
 public:
  LW_DEVICE HitQueue(const AllPairs& pairs, const Candidates& candidates, Backlog backlog = {})
      : pairs_(pairs), candidates_(candidates), backlog_(backlog) {}

  // Takes `hit_of(i)` for each bit `i` of each lane's `hits`.
  template <class HitOf>
  LW_DEVICE void add(u32 hits, HitOf hit_of) {
    for (u32 lanes; (lanes = __ballot_sync(~0u, hits != 0)) != 0; hits &= hits - 1) {
      if (hits != 0)
        waiting()[count_ + count_bits(lanes & ((1u << lane_in_warp()) - 1))] = hit_of(lowest_bit(hits));
      count_ += count_bits(lanes);
      if (count_ >= 32) pass_on(32);
    }
  }

  LW_DEVICE void flush() {
    if (count_ != 0) pass_on(count_);
  }

 private:
  static LW_DEVICE Hit* waiting() {
    __shared__ Hit of_warp[8][64];
    return of_warp[threadIdx.x / 32];
  }

  // Dequeues the last `count`, at most 32, to the backlog or to their exact distances.
  LW_DEVICE void pass_on(u32 count) {
    count_ -= count;
    __syncwarp();
    if constexpr (InTeams) {
      u64 first = lane_in_warp() == 0 ? atomic::fetch_add<Order::relaxed>(backlog_.count, count) : 0;
      first = lesser(__shfl_sync(~0u, first, 0), backlog_.room);
      const u32 left_behind = static_cast<u32>(lesser<u64>(count, backlog_.room - first));
      count -= left_behind;
      if (lane_in_warp() < left_behind)
        backlog_.hits[first + lane_in_warp()] = waiting()[count_ + count + lane_in_warp()];
    }
    if (count != 0) check(pairs_, candidates_, count_, count);
    __syncwarp();
  }

  static LW_OUT_OF_LINE void check(const AllPairs& pairs, const Candidates& candidates, u32 first,
                                   u32 count) {
    const auto at = [&](u32 i) { return i < count ? waiting()[first + i] : Hit{kNoList, 0}; };
    if constexpr (InTeams) {
      for (u32 i = 0; i < count; i += 32 / kPartialSums)
        offer_in_team(pairs, candidates, at(i + lane_in_warp() / kPartialSums));
    } else {
      const auto [list, position] = at(lane_in_warp());
      pairs.offer<K>(candidates, list, position);
    }
  }

  const AllPairs& pairs_;
  const Candidates& candidates_;
  Backlog backlog_;
  u32 count_ = 0;
};

inline Backlog make_backlog(Queue queue, u64 lists) {
  const u64 room = std::clamp<u64>(lists << 12, 1 << 16, 1 << 22);
  u64* memory = queue.scratch<u64>(room + 1);
  return {reinterpret_cast<Hit*>(memory + 1), memory, room};
}

inline void check_backlog(Queue queue, AllPairs pairs, Candidates candidates, Backlog backlog) {
  const u64 threads = hardware().scaled_by_multiprocessors(132 * 6) * 128;
  queue.launch<128, 6, CheckBacklog>(threads, [=] LW_LAMBDA(u64 thread) {
    const u64 count = lesser(*backlog.count, backlog.room);
    for (u64 i = thread / kPartialSums; __any_sync(~0u, i < count); i += threads / kPartialSums)
      offer_in_team(pairs, candidates, i < count ? backlog.hits[i] : Hit{kNoList, 0});
  });
}

}  // namespace lanework::inline LW_BACKEND::vector
