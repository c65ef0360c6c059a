// An allocator that hands out blocks in order and never takes them back. Any thread may allocate at any time,
// also while the pool grows.
#pragma once

#include <lanework/slab/pool.hpp>

namespace lanework::inline LW_BACKEND {

class BumpRef : public detail::Pool {
 public:
  using Pool::Pool;

  LW_DEVICE Handle allocate() const {
    const Peers peers(header());
    u32 granted = 0, first = 0;
    if (peers.leads()) {
      granted = claim(0, peers.size()).count;
      // A claim's position moves back when a claim is refused, so handles come from a counter of their own.
      first = static_cast<u32>(atomic::fetch_add<Order::relaxed>(tally(1), u64{granted} << 32) >> 32);
    }
    granted = peers.from_leader(granted);
    first = peers.from_leader(first);
    return peers.rank() < granted ? first + peers.rank() : kNoHandle;
  }

  // The first of `count` blocks in a row. If there are not that many, it takes none and gives `kNoHandle`.
  LW_DEVICE Handle allocate_run(u64 count) const {
    for (u64 seen = atomic::load<Order::relaxed>(tally(0));
         count <= static_cast<u64>(greater(unclaimed(seen), 0));) {
      const u64 found = atomic::compare_and_swap<Order::fenced>(tally(0), seen, seen + (count << 32) - count);
      if (found == seen)
        return static_cast<u32>(atomic::fetch_add<Order::relaxed>(tally(1), count << 32) >> 32);
      seen = found;
    }
    return kNoHandle;
  }

  LW_DEVICE void free(Handle) const {}

  // For the host's growth: adds the new blocks of one group.
  LW_DEVICE void offer(u32 group, u32 from, u32 to) const {
    atomic::add<Order::release>(tally(0), count_bits(bits_between(group, from, to)));
  }
};

static_assert(Allocator<BumpRef>);

}  // namespace lanework::inline LW_BACKEND
