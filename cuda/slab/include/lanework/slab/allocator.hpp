// What structures need of an allocator: the counterpart of Rust's `Allocator` trait.
#pragma once

#include <lanework/tile/tile.hpp>

namespace lanework::inline LW_BACKEND {

// Any thread may make any call at any time, and none waits for memory.
template <class A>
concept Allocator = requires(const A allocator, Handle handle) {
  // A block with unspecified contents, or `kNoHandle`. It sees all that its last owner did before `free`.
  { allocator.allocate() } -> Same<Handle>;
  allocator.free(handle);
  // Never changes, and is aligned to 16 bytes.
  { allocator.address(handle) } -> Same<void*>;
  // The block's *link word*, which lies outside it and is for whoever owns it. A reclaimer chains blocks
  // through it while they are read.
  { allocator.link(handle) } -> Same<u32*>;
};

// One block for the whole tile.
template <Allocator A, TileLike T>
LW_DEVICE Handle allocate_for_tile(T tile, const A& allocator) {
  return tile.elect([&] { return allocator.allocate(); });
}

}  // namespace lanework::inline LW_BACKEND
