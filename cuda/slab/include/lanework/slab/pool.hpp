// What the slab and bump allocators have in common: an array of equal blocks, and sharded counts of the free
// ones.
//
// A shard's *tally* is one word, so that one atomic both reserves blocks and says where to look for them. Its
// low half is 2^31 plus the number of unclaimed blocks, and its high half is the search position.
#pragma once

#include <lanework/slab/abi.h>

#include <lanework/slab/allocator.hpp>

namespace lanework::inline LW_BACKEND::detail {

class Pool {
 public:
  LW_ANYWHERE explicit Pool(const lw_pool& raw) : raw_(raw) {}

  LW_DEVICE void* address(Handle handle) const {
    return at_address<u8>(raw_.blocks) + u64{handle} * static_cast<u32>(raw_.block_bytes);
  }
  LW_DEVICE u32* link(Handle handle) const {
    return group(handle / kGroupBlocks)->links + handle % kGroupBlocks;
  }

  // For the host's growth, which runs these two as separate steps: first this, then `offer` for each group.
  // A new pool is given a capacity of 0 once, before any other use.
  LW_DEVICE void set_capacity(u32 capacity) const {
    if (capacity == 0) {
      for (u32 shard = 0; shard < kShards; ++shard)
        atomic::store<Order::relaxed>(tally(shard), kNoneUnclaimed);
    }
    atomic::store<Order::release>(&header()->capacity, capacity);
  }

  static constexpr u32 kGroupBlocks = LW_POOL_GROUP_BLOCKS;

 protected:
  static constexpr u32 kShards = LW_POOL_SHARDS;
  static constexpr u32 kNoneUnclaimed = 1u << 31;

  struct Claim {
    u32 count;
    u32 position;
  };

  LW_DEVICE lw_pool_header* header() const { return at_address<lw_pool_header>(raw_.header); }
  LW_DEVICE lw_pool_group* group(u32 index) const {
    return reinterpret_cast<lw_pool_group*>(header() + 1) + index;
  }
  LW_DEVICE u64* tally(u32 shard) const { return &header()->shards[shard].tally; }

  static LW_DEVICE int unclaimed(u64 tally) {
    return static_cast<int>(static_cast<u32>(tally) - kNoneUnclaimed);
  }

  // Claims up to `wanted` of a shard's blocks, and moves its position past them.
  LW_DEVICE Claim claim(u32 shard, u32 wanted) const {
    const u64 before = atomic::fetch_add<Order::fenced>(tally(shard), (u64{wanted} << 32) - wanted);
    const u32 granted = lesser<u32>(greater(unclaimed(before), 0), wanted);
    const u64 excess = wanted - granted;
    if (excess != 0) atomic::add<Order::relaxed>(tally(shard), excess - (excess << 32));
    return {granted, static_cast<u32>(before >> 32)};
  }

  // The bits of a group's blocks that lie in [from, to).
  static LW_DEVICE u64 bits_between(u32 group, u32 from, u32 to) {
    const u32 first = group * kGroupBlocks;
    return low_bits(to - first) & ~low_bits(greater(from, first) - first);
  }

 private:
  lw_pool raw_;
};

}  // namespace lanework::inline LW_BACKEND::detail
