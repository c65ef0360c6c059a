// Nodes that are each held by one thread, so that a warp has 32 in flight.
//
// A thread stores 16 bytes at a time, and by itself each such store is a request to L2, which takes only
// about 40 G of them a second. So a warp passes its nodes through shared memory, in *bursts* of 64 bytes, and
// four threads store each burst with one request.
#pragma once

#include <lanework/btree/batch/common.hpp>

namespace lanework::inline LW_BACKEND::btree {

// One thread that acts as all of a tile's lanes, and so has a whole node in its registers.
using SerialTile = NodeTile<Solo>;
template <class Image>
using SerialImage = NodeImage<typename Image::Key, typename Image::Value, Image::kCapacity, SerialTile>;

LW_DEVICE bool any_in_warp(bool flag) { return LockstepTile{}.any_in_step(flag); }

// Gives zeroes for `kNoHandle`. `locate(handle)` is a node's address.
template <class Image, class Locate>
LW_DEVICE SerialImage<Image> load_if_any(Handle handle, Locate locate) {
  if (handle == kNoHandle) return {};
  return SerialImage<Image>::template load<Load::settled>(SerialTile{}, locate(handle));
}

#if LW_CUDA
// A warp's shared memory. Its halves take turns, as a grid's other steps leave little.
struct BurstStage {
  static constexpr u32 kChunks = 4, kNodes = 16;

  static LW_DEVICE BurstStage& of_warp() {
    __shared__ BurstStage stages[kGridBlockThreads / 32];
    return stages[threadIdx.x / 32];
  }

  // The exclusive or spreads both the writes and the reads over the banks.
  LW_DEVICE uint4& chunk(u32 node, u32 i) { return chunks[node][i ^ node / 2 % kChunks]; }

  uint4 chunks[kNodes][kChunks];
  // Where each thread's node goes.
  uint4* targets[32];
};
#endif

// `store_live` for all of a warp's threads together, in a `Grid`. Those that have no node pass `kNoHandle`.
// It may leave out the entries before slot `first`.
//
// It takes no null address, as ptxas 13.0 can test one too early after choosing it. `cargo xtask hazards`
// finds such code.
template <class Image, class Locate>
LW_DEVICE void store_in_step(Image& image, Handle handle, Locate locate, u32 first = 0) {
  const SerialTile alone;
  if (!any_in_warp(handle != kNoHandle)) return;
// This crashes ptxas 12.4, and 12.9 is the oldest that is known to take it.
#if LW_CUDA && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1209
  using Stored = typename Image::Stored;
  constexpr u32 kChunks = BurstStage::kChunks, kNodes = BurstStage::kNodes,
                kBurstBytes = kChunks * sizeof(uint4);
  constexpr u32 kKeyBursts = sizeof(Stored::keys) / kBurstBytes, kBursts = sizeof(Stored) / kBurstBytes;
  struct Bursts {
    uint4 at[kBursts][kChunks];
  };
  Stored stored;
  image.for_slots(alone, [&](Lane, u32 slot, auto& key, auto& value) {
    stored.key(slot) = key, stored.value(slot) = value;
  });
  stored.value(Stored::kStatusSlot) = image.status().bits();
  const auto bursts = bit_cast<Bursts>(stored);

  BurstStage& stage = BurstStage::of_warp();
  const u32 lane = threadIdx.x % 32;
  if (handle != kNoHandle) stage.targets[lane] = reinterpret_cast<uint4*>(locate(handle));
  const u32 has_node = __ballot_sync(~0u, handle != kNoHandle);
  const u32 has_lower_half = has_node & __ballot_sync(~0u, first < kNodeSlots / 2);
  LW_UNROLL
  for (u32 burst = 0; burst < kBursts; ++burst) {
    const bool is_lower_half =
        burst < kKeyBursts ? 2 * (burst + 1) <= kKeyBursts : 2 * (burst + 1) <= kKeyBursts + kBursts;
    LW_UNROLL
    for (u32 turn = 0; turn < 32; turn += kNodes) {
      LW_UNROLL
      for (u32 i = 0; i < kChunks; ++i) {
        if (lane - turn < kNodes) stage.chunk(lane % kNodes, i) = bursts.at[burst][i];
      }
      __syncwarp();
      LW_UNROLL
      for (u32 round = 0; round < kNodes; round += 32 / kChunks) {
        const u32 from = round + lane / kChunks, i = lane % kChunks;
        if ((is_lower_half ? has_lower_half : has_node) >> (turn + from) & 1)
          __stwb(stage.targets[turn + from] + burst * kChunks + i, stage.chunk(from, i));
      }
      __syncwarp();
    }
  }
#else
  if (handle != kNoHandle) image.store_changes(alone, locate(handle), first, kNodeSlots);
#endif
}

}  // namespace lanework::inline LW_BACKEND::btree
