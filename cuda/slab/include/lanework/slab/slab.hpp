// A concurrent allocator of equal blocks of global memory. Any thread may allocate or free at any time, also
// while the pool grows.
//
// A bitmap marks the free blocks, and its words belong to the shards round-robin. Each shard counts its
// unclaimed blocks. Allocating first reserves from that count, then searches the shard for the bits, so a
// search always ends, and a full pool costs one load of each count. Atomics are warp-aggregated.
//
// `allocate` fails only if every shard ran out during the call or just before it. Blocks are never touched.
#pragma once

#include <lanework/slab/pool.hpp>

namespace lanework::inline LW_BACKEND {

class SlabRef : public detail::Pool {
 public:
  using Pool::Pool;

  // The usual case has no loop. In one that waits on memory, the hardware lets the rest of the warp run
  // ahead, and every tile call after that is serialised: 2.4 G blocks/s for tiles on an H100.
  LW_DEVICE Handle allocate() const {
    const Peers peers(header());
    Search search{.shard = stripe_hint() % kShards};
    u64 taken = 0;
    if (peers.leads()) {
      const u32 groups = divide_up(atomic::load_hint(&header()->capacity), kGroupBlocks);
      // A small pool's other shards have nothing.
      if (groups < kShards) search.shard %= greater(groups, 1);
      claim_from_shard(search, peers.size());
      // In a pool that is filling in order, the bits at the claim's position are free, and nobody else tries
      // them.
      if (search.claimed != 0 && find_group(search, groups))
        taken = take_bits(search, bits_at_position(search));
    }
    const Share share = distribute(peers, search, taken, 0);
    return share.served == peers.size() ? share.mine : serve_the_rest(*this, peers, search, share);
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

  struct Share {
    u32 served;  // the peers that have a block
    Handle mine;
  };

  // Gives the blocks that the leader took to the next peers in rank.
  static LW_DEVICE Share distribute(Peers peers, const Search& search, u64 taken, u32 served,
                                    Handle mine = kNoHandle) {
    peers.sync();
    taken = peers.from_leader(taken);
    const u32 first = peers.from_leader(search.group) * kGroupBlocks, turn = peers.rank() - served;
    return {served + count_bits(taken), turn < count_bits(taken) ? first + nth_bit(taken, turn) : mine};
  }

  static LW_OUT_OF_LINE Handle serve_the_rest(SlabRef slab, Peers peers, Search search, Share share) {
    while (share.served < peers.size()) {
      const u32 before = share.served;
      const u64 taken = peers.leads() ? slab.take_some(search, peers.size() - before) : 0;
      share = distribute(peers, search, taken, before, share.mine);
      if (share.served == before) break;
    }
    return share.mine;
  }

  // Takes at least one and at most `wanted` blocks of one group, or none if the pool is exhausted.
  LW_DEVICE u64 take_some(Search& search, u32 wanted) const {
    while (search.claimed == 0) {
      if (search.shards_tried++ == kShards) return 0;
      search.shard = (search.shard + 1) % kShards;
      if (unclaimed(atomic::load<Order::relaxed>(tally(search.shard))) > 0) claim_from_shard(search, wanted);
    }
    while (true) {
      if (find_group(search, divide_up(atomic::load<Order::acquire>(&header()->capacity), kGroupBlocks))) {
        const u64 free = atomic::load<Order::relaxed>(&group(search.group)->free_bits);
        const u64 own = bits_at_position(search);
        const u64 candidates = (free & own) == own ? own : free ^ without_lowest_bits(free, search.claimed);
        if (candidates != 0) {
          if (const u64 taken = take_bits(search, candidates)) return taken;
          continue;
        }
      }
      search.position = atomic::fetch_add<Order::relaxed>(tally(search.shard), u64{kGroupBlocks} << 32) >> 32;
    }
  }

  LW_DEVICE void claim_from_shard(Search& search, u32 wanted) const {
    const Claim claimed = claim(search.shard, wanted);
    search.claimed = claimed.count;
    search.position = claimed.position;
  }

  // Finds the group at the search's position. A stale count of groups may leave the shard none.
  static LW_DEVICE bool find_group(Search& search, u32 groups) {
    if (search.shard >= groups) return false;
    search.group =
        search.position / kGroupBlocks % divide_up(groups - search.shard, kShards) * kShards + search.shard;
    return true;
  }

  static LW_DEVICE u64 bits_at_position(const Search& search) {
    return low_bits(search.claimed) << search.position % kGroupBlocks;
  }

  LW_DEVICE u64 take_bits(Search& search, u64 candidates) const {
    const u64 taken =
        atomic::fetch_and<Order::acquire>(&group(search.group)->free_bits, ~candidates) & candidates;
    search.claimed -= count_bits(taken);
    search.position += count_bits(taken);
    return taken;
  }
};

static_assert(Allocator<SlabRef>);

}  // namespace lanework::inline LW_BACKEND
