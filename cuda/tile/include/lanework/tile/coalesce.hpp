// Coalesces the output of a warp's tiles. Each tile writes only a few rows or bits, and global memory is
// several times faster with whole lines, so rows are staged in shared memory. Not for NVRTC.
#pragma once

#include <lanework/tile/launch.hpp>

namespace lanework::inline LW_BACKEND {

// For a body of `for_each_tile_in_lockstep` in which each tile's rows, [first, end), follow those of the tile
// before. `produce(emit)` calls `emit(n, key, value)` for its `n`th row, and each row reaches `out.put(row,
// key, value)`.
template <class K, class V, class Out, class Produce>
LW_DEVICE void write_coalesced(u64 first, [[maybe_unused]] u64 end, const Out& out, Produce produce) {
#if LW_CUDA
  // Rows past the window go straight out.
  constexpr u32 kWindow = 320, kWarps = kTileBlockThreads / 32;
  __shared__ K keys[kWarps][kWindow];
  __shared__ V values[kWarps][kWindow];
  const u32 warp = threadIdx.x / 32;
  const u64 base = __shfl_sync(~0u, first, 0);
  const u32 staged = static_cast<u32>(lesser<u64>(__shfl_sync(~0u, end, 31) - base, kWindow));
  produce([&](u64 n, K key, V value) {
    const u64 at = first - base + n;
    if (at >= kWindow) return out.put(first + n, key, value);
    keys[warp][at] = key;
    values[warp][at] = value;
  });
  __syncwarp();
  for (u32 at = lane_in_warp(); at < staged; at += 32) out.put(base + at, keys[warp][at], values[warp][at]);
#else
  produce([&](u64 n, K key, V value) { out.put(first + n, key, value); });
#endif
}

// For a body of `for_each_tile_in_lockstep`: sets bit `4 * i + rank` of a bitmap of `count` bits to each
// lane's answer.
template <class F>
LW_DEVICE void write_bits([[maybe_unused]] LockstepTile tile, u8* bitmap, [[maybe_unused]] u64 count, u64 i,
                          F f) {
#if LW_CUDA
  const u32 bits = __ballot_sync(~0u, f(Lane{lane_in_warp() % kTileLanes}));
  if (lane_in_warp() % 8 == 0 && 4 * i < count) bitmap[i / 2] = static_cast<u8>(bits >> lane_in_warp());
#else
  // One thread runs both tiles of a byte, in order.
  const u32 bits = tile.ballot(f);
  bitmap[i / 2] = static_cast<u8>(i % 2 == 0 ? bits : bitmap[i / 2] | bits << 4);
#endif
}

}  // namespace lanework::inline LW_BACKEND
