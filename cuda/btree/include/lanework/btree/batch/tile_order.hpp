// Which part of a mixed batch each tile runs.
//
// If the batch's keys ascend or descend, tiles that run together would contend for a few leaves' locks. So
// they take parts that lie far apart. Any other batch runs in its own order, which keeps its loads coalesced.
#pragma once

#include <lanework/btree/batch/common.hpp>

namespace lanework::inline LW_BACKEND::btree {

class TileOrder {
 public:
  TileOrder(Queue queue, u64 writes, u64 tiles)
      : tiles_(tiles), trend_(writes >= 1 << 14 && tiles < kPrime ? queue.scratch<u32>(1) : nullptr) {}

  // Counts the samples whose keys ascend, less those that descend. A sample's two keys are 48 apart, so that
  // in a batch that cycles through kinds they are usually of one kind.
  template <class Tree>
  LW_DEVICE void sample(Grid grid, const Batch<Tree>& batch) const {
    constexpr u64 kSpan = 48;
    grid.each_block<u32>(trend_ != nullptr, [&](Block<kGridBlockThreads> block, u32& trend, u64) {
      block.each(1, [&](u32) { trend = 0; });
      block.each(kSamples, [&](u64 sample) {
        const u64 i = (batch.count - kSpan - kSamples) / kSamples / 2 * 2 * sample + sample;
        const auto key = batch.key(i), later = batch.key(i + kSpan);
        SharedMemory::fetch_add(&trend, u32{key < later} - u32{later < key});
      });
      block.each(1, [&](u32) { *trend_ = trend; });
    });
  }

  u64 tiles() const { return tiles_; }

  // A tile past the end stays there.
  LW_DEVICE u64 operator[](u64 tile) const {
    // Four standard deviations of random keys.
    constexpr u32 kChance = kSamples / 4;
    const bool is_ordered = trend_ != nullptr && *trend_ + kChance > 2 * kChance;
    return is_ordered && tile < tiles_ ? tile * kPrime % tiles_ : tile;
  }

 private:
  static constexpr u32 kSamples = 256;
  static constexpr u64 kPrime = 2654435761;

  u64 tiles_;
  u32* trend_;
};

}  // namespace lanework::inline LW_BACKEND::btree
