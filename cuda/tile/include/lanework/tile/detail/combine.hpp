// A scatter-reduce: combines each value of a batch into its target address. Each block pre-aggregates in a
// small table in shared memory, so that a hot target costs it one global atomic. Not for NVRTC.
#pragma once

#include <lanework/core/detail/rule.hpp>
#include <lanework/tile/block.hpp>

namespace lanework::inline LW_BACKEND::detail {

struct CombineValues;

// Consecutive targets that are known to be the likeliest.
template <class V>
struct Likeliest {
  V* first;
  u64 count;
};

// `Reserved` entries are for the likeliest targets. Each other entry belongs to the first target that asks
// for it, and targets that repeat often are likely to be first.
template <class V, u32 Reserved>
struct PartialResults {
  static constexpr u32 kOpenLog2 = Reserved == 0 ? 11 : 10, kOpen = 1 << kOpenLog2;
  u64 owners[kOpen];
  V values[kOpen + Reserved];

  // Null if another target has the entry.
  LW_DEVICE V* open_entry_for(u64 target) {
    const u32 entry = static_cast<u32>(target / sizeof(V)) * 0x9e3779b1 >> (32 - kOpenLog2);
    u64 owner = SharedMemory::load(owners + entry);
    if (owner == 0) owner = SharedMemory::compare_and_swap(owners + entry, 0, target);
    return owner == 0 || owner == target ? values + entry : nullptr;
  }
};

// If a whole warp has one target, as with sorted keys, this leaves its values combined in the first lane.
// Returns whether this lane still has one.
template <class V>
LW_DEVICE bool combine_in_warp([[maybe_unused]] u64 target, [[maybe_unused]] V& value,
                               [[maybe_unused]] Rule<V> rule) {
#if LW_CUDA
  if (__activemask() == ~0u && __all_sync(~0u, target == __shfl_sync(~0u, target, 0))) {
    value = reduce_in_warp(value, [&](V a, V b) { return rule.combine(a, b); });
    return lane_in_warp() == 0;
  }
#endif
  return true;
}

// The batch has `size()` elements, and at most `count`. Each has a `value(i)`, and `target_of(i)` gives the
// address that it goes to, or null.
template <u32 Reserved = 0, class Batch, class TargetOf, class V>
void combine_into(Queue queue, Batch batch, TargetOf target_of, Rule<V> rule, Likeliest<V> likeliest = {}) {
  using Partial = PartialResults<V, Reserved>;
  constexpr u32 kThreads = 512, kMostBlocks = 1024, kLeastShare = (LW_CUDA ? 2 : 16) * kThreads;
  const u32 reserved = static_cast<u32>(lesser<u64>(likeliest.count, Reserved));
  // Few targets get an entry for each lane, as lanes would otherwise take turns.
  u32 copies = 1;
  while (copies < 32 && reserved != 0 && 2 * copies * reserved <= Reserved) copies *= 2;
  for_each_block<Partial, kThreads, 1, CombineValues>(
      queue, lesser<u64>(divide_up(batch.count, kLeastShare), kMostBlocks),
      [=] LW_LAMBDA(Block<kThreads> block, Partial & partial, u64 number) {
        const u64 size = batch.size(), share = greater<u64>(divide_up(size, kMostBlocks), kLeastShare);
        if (number * share >= size) return;
        V* of_likeliest = partial.values + Partial::kOpen;
        block.each(Partial::kOpen + reserved * copies, [&](u32 entry) {
          if (entry < Partial::kOpen) partial.owners[entry] = 0;
          partial.values[entry] = rule.identity();
        });
        block.each(static_cast<u32>(lesser(size - number * share, share)), [&](u32 offset) {
          const u64 i = number * share + offset;
          V value = batch.value(i);
          const u64 target = reinterpret_cast<u64>(target_of(i));
          if (!combine_in_warp(target, value, rule) || target == 0) return;
          const u64 place = (target - reinterpret_cast<u64>(likeliest.first)) / sizeof(V);
          if (V* entry = Reserved != 0 && place < reserved
                             ? of_likeliest + place * copies + (offset & (copies - 1))
                             : partial.open_entry_for(target)) {
            rule.template reduce_into<SharedMemory>(entry, value);
          } else {
            rule.template reduce_into<GlobalMemory>(at_address<V>(target), value);
          }
        });
        const auto pass_on = [&](V* target, V value) {
          if (value != rule.identity()) rule.template reduce_into<GlobalMemory>(target, value);
        };
        block.each(Partial::kOpen,
                   [&](u32 entry) { pass_on(at_address<V>(partial.owners[entry]), partial.values[entry]); });
        block.each(lesser(reserved, Reserved), [&](u32 place) {
          V value = of_likeliest[place * copies];
          for (u32 copy = 1; copy < copies; ++copy)
            value = rule.combine(value, of_likeliest[place * copies + copy]);
          pass_on(likeliest.first + place, value);
        });
      });
}

}  // namespace lanework::inline LW_BACKEND::detail
