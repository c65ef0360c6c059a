// Reading and changing a node that other tiles use too. The status word is a sequence lock.
//
// Reader: acquire the status, load the slots, acquire fence, load the status again. If both looks agree and
//   are unlocked, the slots are one state of the node.
// Writer: the same first two steps, then swap the status for a locked one, which also proves the slots.
//   Release fence, store the slots, and release a raised status.
//
// The two fences pair up: a reader that saw any of a writer's stores sees its lock at the second look.
#pragma once

#include <lanework/core/backoff.hpp>
#include <lanework/tile/node.hpp>

namespace lanework::inline LW_BACKEND {

// A tile's look at a shared node. The image may be torn until `is_current` or `try_lock` says otherwise.
template <class Image>
class Glimpse {
  using Stored = typename Image::Stored;
  using V = typename Image::Value;

 public:
  // Fails, without loading the slots, if the node is locked.
  template <TileLike T>
  LW_DEVICE bool take(T tile, Stored* node) {
    node_ = node;
    // The status shares its sector with a few values only. This overlaps the trip to memory for the rest.
    tile.update([&](Lane lane) { atomic::prefetch(reinterpret_cast<u8*>(node) + lane.rank * (sizeof(Stored) / 4)); });
    seen_ = Status(tile.elect([&] { return static_cast<u32>(atomic::load<Order::acquire>(word())); }));
    if (seen_.is_locked()) return false;
    image = Image::template fetch<Load::fenced>(tile, node);
    image.set_status(seen_);
    return true;
  }

  template <TileLike T>
  LW_DEVICE bool is_current(T tile) const {
    tile.each([](Lane) { atomic::fence_acquire(); });
    return tile.elect([&] { return atomic::load<Order::fenced>(word()) == seen_.bits(); });
  }

  template <TileLike T>
  LW_DEVICE bool try_lock(T tile) const {
    return tile.elect(
        [&] { return atomic::compare_exchange<Order::acquire>(word(), seen_.bits(), seen_.locked().bits()); });
  }

  // Stores the image and unlocks. Whatever the tile wrote before is visible to those who see the new slots.
  template <TileLike T>
  LW_DEVICE void commit(T tile) {
    tile.each([](Lane) { atomic::fence_release(); });
    commit_after_fence(tile);
  }

  // `commit`, for a tile whose every lane has run a release fence, or a stronger one, since it took the lock.
  template <TileLike T>
  LW_DEVICE void commit_after_fence(T tile) {
    image.store_locked(tile, node_);
    tile.elect([&] { atomic::store<Order::release>(word(), image.status().changed().bits()); });
  }

  // Unlocks and leaves the node as it was.
  template <TileLike T>
  LW_DEVICE void abandon(T tile) const {
    tile.elect([&] { atomic::store<Order::release>(word(), seen_.bits()); });
  }

  Image image;

 private:
  LW_DEVICE V* word() const { return &node_->value(Stored::kStatusSlot); }

  Stored* node_;
  Status seen_;
};

// One state of the node.
template <class Image, TileLike T>
LW_DEVICE Image read_validated(T tile, typename Image::Stored* node) {
  Glimpse<Image> glimpse;
  for (Backoff backoff; !glimpse.take(tile, node) || !glimpse.is_current(tile);) backoff.pause();
  return glimpse.image;
}

// Waits for the node's lock. The caller ends with `commit` or `abandon`.
template <class Image, TileLike T>
LW_DEVICE Glimpse<Image> lock(T tile, typename Image::Stored* node) {
  Glimpse<Image> glimpse;
  for (Backoff backoff; !glimpse.take(tile, node) || !glimpse.try_lock(tile);) backoff.pause();
  return glimpse;
}

}  // namespace lanework::inline LW_BACKEND
