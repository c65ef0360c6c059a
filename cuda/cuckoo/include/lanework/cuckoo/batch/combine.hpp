// Combines a batch's values into those of their keys, on chip first, so that a hot key costs each block one
// atomic on device memory.
#pragma once

#include <lanework/cuckoo/detail/rule.hpp>
#include <lanework/cuckoo/detail/table.hpp>
#include <lanework/tile/block.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct CombineValues;

// Each entry belongs to the first target that asks for it. Keys that repeat often are likely to be first.
template <class V>
struct PartialResults {
  static constexpr u32 kEntries = 2048;
  u64 targets[kEntries];
  V values[kEntries];
};

// `targets` has the address of a value, or null, for each of the batch's elements.
template <class Batch, class V>
void combine_into(Queue queue, V* const* targets, Batch batch, Rule<V> rule) {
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
          const u64 i = number * share + offset, target = reinterpret_cast<u64>(targets[i]);
          if (target == 0) return;
          const u32 entry = scaled(static_cast<u32>(target >> 3) * 0x9e3779b1, Partial::kEntries);
          u64 owner = InBlock::load(partial.targets + entry);
          if (owner == 0) owner = InBlock::swap_if(partial.targets + entry, 0, target);
          if (owner == 0 || owner == target) {
            rule.template reduce_into<InBlock>(partial.values + entry, batch.value(i));
          } else {
            rule.template reduce_into<InDevice>(targets[i], batch.value(i));
          }
        });
        block.each(Partial::kEntries, [&](u32 entry) {
          if (partial.targets[entry] == 0) return;
          rule.template reduce_into<InDevice>(at_address<V>(partial.targets[entry]), partial.values[entry]);
        });
      });
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
