// A scatter-reduce: combines each value of a batch into its target address. Each block pre-aggregates in a
// small table in shared memory, so that a hot target costs it one global atomic. Not for NVRTC.
#pragma once

#include <lanework/core/detail/rule.hpp>
#include <lanework/tile/block.hpp>

namespace lanework::inline LW_BACKEND::detail {

struct CombineValues;

// Each entry belongs to the first target that asks for it. Targets that repeat often are likely to be first.
template <class V>
struct PartialResults {
  static constexpr u32 kEntriesLog2 = 11, kEntries = 1 << kEntriesLog2;
  u64 targets[kEntries];
  V values[kEntries];
};

// The batch has `size()` elements, and at most `count`. Each has a `value(i)`, and `target_of(i)` gives the
// address that it goes to, or null.
template <class Batch, class TargetOf, class V>
void combine_into(Queue queue, Batch batch, TargetOf target_of, Rule<V> rule) {
  using Partial = PartialResults<V>;
  constexpr u32 kThreads = 512, kMostBlocks = 1024, kLeastShare = (LW_CUDA ? 2 : 16) * kThreads;
  for_each_block<Partial, kThreads, 1, CombineValues>(
      queue, lesser<u64>(divide_up(batch.count, kLeastShare), kMostBlocks),
      [=] LW_LAMBDA(Block<kThreads> block, Partial & partial, u64 number) {
        const u64 size = batch.size(), share = greater<u64>(divide_up(size, kMostBlocks), kLeastShare);
        if (number * share >= size) return;
        block.each(Partial::kEntries, [&](u32 entry) {
          partial.targets[entry] = 0;
          partial.values[entry] = rule.identity();
        });
        block.each(static_cast<u32>(lesser(size - number * share, share)), [&](u32 offset) {
          const u64 i = number * share + offset;
          const V value = batch.value(i);
          const u64 target = reinterpret_cast<u64>(target_of(i));
          if (target == 0) return;
          const u32 entry = static_cast<u32>(target / sizeof(V)) * 0x9e3779b1 >> (32 - Partial::kEntriesLog2);
          u64 owner = SharedMemory::load(partial.targets + entry);
          if (owner == 0) owner = SharedMemory::compare_and_swap(partial.targets + entry, 0, target);
          if (owner == 0 || owner == target) {
            rule.template reduce_into<SharedMemory>(partial.values + entry, value);
          } else {
            rule.template reduce_into<GlobalMemory>(at_address<V>(target), value);
          }
        });
        block.each(Partial::kEntries, [&](u32 entry) {
          if (partial.targets[entry] == 0) return;
          rule.template reduce_into<GlobalMemory>(at_address<V>(partial.targets[entry]),
                                                  partial.values[entry]);
        });
      });
}

}  // namespace lanework::inline LW_BACKEND::detail
