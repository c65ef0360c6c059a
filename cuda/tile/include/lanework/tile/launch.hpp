// Launches one tile for each index, on either back end. Not for NVRTC.
//
// `Name` is as in <lanework/core/queue.hpp>. `BlocksPerSm` limits registers so that this many blocks fit on a
// multiprocessor.
#pragma once

#include <lanework/core/function.hpp>
#include <lanework/tile/tile.hpp>

namespace lanework::inline LW_BACKEND {

// Small, as a block keeps its place until its slowest tile is done.
inline constexpr u32 kTileBlockThreads = 128;

// Calls `body(Tile, i)` for each `i` below `count`.
template <class Name, u32 BlocksPerSm = 1, class Body>
void for_each_tile(Queue queue, u64 count, Body body) {
#if LW_CUDA
  queue.launch<kTileBlockThreads, BlocksPerSm, Name>(count * kTileLanes, [=] LW_LAMBDA(u64 thread) {
    if (thread / kTileLanes < count) body(Tile{}, thread / kTileLanes);
  });
#else
  queue.for_each(count, [&](u64 i) { body(Tile{}, i); }, 1 << 10);
#endif
}

// Calls `body(Solo, i)` for each `i` below `count`.
template <class Name, u32 BlocksPerSm = 1, class Body>
void for_each_solo(Queue queue, u64 count, Body body) {
#if LW_CUDA
  queue.launch<kTileBlockThreads, BlocksPerSm, Name>(count, [=] LW_LAMBDA(u64 i) {
    if (i < count) body(Solo{}, i);
  });
#else
  queue.for_each(count, [&](u64 i) { body(Solo{}, i); }, 1 << 10);
#endif
}

// Calls `body(LockstepTile, i)` likewise. To fill the last warp, a few tiles may get an `i` of `count` or
// more.
template <class Name, u32 BlocksPerSm = 1, class Body>
void for_each_tile_in_lockstep(Queue queue, u64 count, Body body) {
#if LW_CUDA
  queue.launch<kTileBlockThreads, BlocksPerSm, Name>(count * kTileLanes, [=] LW_LAMBDA(u64 thread) {
    if (thread / 32 * 32 < count * kTileLanes) body(LockstepTile{}, thread / kTileLanes);
  });
#else
  queue.for_each(count, [&](u64 i) { body(LockstepTile{}, i); }, 1 << 8);
#endif
}

// The same, for kernels with no name.
template <u32 BlocksPerSm = 1, class Body>
void for_each_tile(Queue queue, u64 count, Body body) {
  for_each_tile<Unnamed, BlocksPerSm>(queue, count, body);
}
template <u32 BlocksPerSm = 1, class Body>
void for_each_solo(Queue queue, u64 count, Body body) {
  for_each_solo<Unnamed, BlocksPerSm>(queue, count, body);
}
template <u32 BlocksPerSm = 1, class Body>
void for_each_tile_in_lockstep(Queue queue, u64 count, Body body) {
  for_each_tile_in_lockstep<Unnamed, BlocksPerSm>(queue, count, body);
}

}  // namespace lanework::inline LW_BACKEND
