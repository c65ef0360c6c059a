// An allocator of equal blocks. Any thread may allocate or free at any time, also while the pool grows.
//
// A bitmap marks the free blocks, and its words are dealt out to shards in turn. Each shard counts its
// unclaimed blocks. Allocating first claims from that count, then searches the shard for the bits, so a search
// always ends, and a full pool costs one look at each count. Threads that call together share their atomics.
//
// `allocate` fails only if every shard ran out during the call or just before it. Blocks are never touched.
#pragma once

#include <lanework/slab/pool.hpp>

namespace lanework::inline LW_BACKEND {

class SlabRef : public detail::Pool {
 public:
  using Pool::Pool;

  LW_DEVICE Handle allocate() const {
    const Peers peers(header());
    Search search{.shard = stripe_hint() % kShards};
    Handle mine = kNoHandle;
    for (u32 served = 0; served < peers.size();) {
      u64 taken = peers.leads() ? take_some(search, peers.size() - served) : 0;
      peers.sync();
      taken = peers.from_leader(taken);
      if (taken == 0) break;
      const u32 first = peers.from_leader(search.group) * kGroupBlocks, turn = peers.rank() - served;
      if (turn < count_bits(taken)) mine = first + nth_bit(taken, turn);
      served += count_bits(taken);
    }
    return mine;
  }

  LW_DEVICE void free(Handle handle) const {
    const u32 index = handle / kGroupBlocks;
    const Peers peers(group(index));
    const u64 bits = peers.bitwise_or(1ull << handle % kGroupBlocks);
    peers.sync();
    // For the block's next owner. Outside the branch, one fence serves the whole warp.
    atomic::fence_release();
    if (peers.leads()) put_back<Order::fenced>(index, bits);
  }

  // For the host's growth: frees the new blocks of one group.
  LW_DEVICE void offer(u32 group, u32 from, u32 to) const {
    put_back<Order::release>(group, bits_between(group, from, to));
  }

 private:
  struct Search {
    u32 shard;
    u32 shards_tried = 0;
    u32 claimed = 0;   // blocks counted as ours whose bits are still to be found
    u32 position = 0;  // the next bit to try, counted through the shard's words
    u32 group = 0;     // where the last bits came from
  };

  template <Order O>
  LW_DEVICE void put_back(u32 index, u64 bits) const {
    atomic::fetch_or<O>(&group(index)->free_bits, bits);
    atomic::add<Order::relaxed>(tally(index % kShards), count_bits(bits));
  }

  LW_DEVICE u32 group_count() const { return divide_up(atomic::load<Order::acquire>(&header()->capacity), kGroupBlocks); }

  // Takes at least one and at most `wanted` blocks of one group, or none if the pool is exhausted.
  LW_DEVICE u64 take_some(Search& search, u32 wanted) const {
    u32 groups = divide_up(atomic::load_hint(&header()->capacity), kGroupBlocks);
    if (search.claimed == 0 && !claim_from_any_shard(search, wanted)) return 0;
    // In a pool that is filling in order, the bits at the claim's own position are free, and nobody else tries them.
    u64 candidates = low_bits(search.claimed) << search.position % kGroupBlocks;
    while (true) {
      if (search.shard < groups && candidates != 0) {
        const u32 words = divide_up(groups - search.shard, kShards);
        search.group = search.position / kGroupBlocks % words * kShards + search.shard;
        if (const u64 taken = take_bits(search, candidates)) return taken;
      }
      search.position = atomic::fetch_add<Order::relaxed>(tally(search.shard), u64{kGroupBlocks} << 32) >> 32;
      candidates = 1ull << search.position % kGroupBlocks;
      groups = group_count();
    }
  }

  // Tries `candidates`, then whatever else the word turns out to hold.
  LW_DEVICE u64 take_bits(Search& search, u64 candidates) const {
    while (candidates != 0) {
      const u64 free = atomic::fetch_and<Order::acquire>(&group(search.group)->free_bits, ~candidates);
      if (const u64 taken = free & candidates) {
        search.claimed -= count_bits(taken);
        search.position += count_bits(taken);
        return taken;
      }
      candidates = free ^ without_lowest_bits(free, search.claimed);
    }
    return 0;
  }

  LW_DEVICE bool claim_from_any_shard(Search& search, u32 wanted) const {
    for (; search.shards_tried < kShards; ++search.shards_tried, search.shard = (search.shard + 1) % kShards) {
      const bool looks_empty = search.shards_tried > 0 && unclaimed(atomic::load<Order::relaxed>(tally(search.shard))) <= 0;
      if (looks_empty) continue;
      const Claim claimed = claim(search.shard, wanted);
      search.claimed = claimed.count;
      search.position = claimed.position;
      if (claimed.count != 0) return true;
    }
    return false;
  }
};

static_assert(Allocator<SlabRef>);

}  // namespace lanework::inline LW_BACKEND
