// Optimistic reads and locked writes of a node that other tiles use too. The status word is a sequence lock,
// with its fences as in Boehm, "Can Seqlocks Get Along with Programming Language Memory Models?" (2012).
//
// Reader: acquire the status, load the slots, acquire fence, load the status again. If both loads agree and
//   are unlocked, the slots are one state of the node.
// Writer: the same first two steps, then swap the status for a locked one, which validates the slots.
//   Release fence, store the slots, and release a raised status.
//
// The two fences pair up: a reader that saw any of a writer's stores sees its lock at the second load.
#pragma once

#include <lanework/core/backoff.hpp>
#include <lanework/tile/node.hpp>

namespace lanework::inline LW_BACKEND {

// The first step of a read or a write.
template <AnyWord K, Word V, TileLike T>
LW_DEVICE Status acquire_status(T tile, Node<K, V>* node) {
  // Memory is fetched 64 bytes at a time, and the status is in the last of them. This overlaps the other
  // trips.
  tile.update([&](Lane lane) {
    if (64 * (lane.rank + 1) < sizeof *node) atomic::prefetch(reinterpret_cast<u8*>(node) + 64 * lane.rank);
  });
  return Status(tile.elect(
      [&] { return static_cast<u32>(atomic::load<Order::acquire>(&node->value(node->kStatusSlot))); }));
}

// A copy of a node, taken without its lock. It may be torn until `is_current` validates it, or `try_lock`
// validates it and locks the node.
template <class Image>
class OptimisticRead {
  using Stored = typename Image::Stored;
  using V = typename Image::Value;

 public:
  // `seen` comes from `acquire_status`, and is unlocked.
  template <TileLike T>
  LW_DEVICE OptimisticRead(T tile, Stored* node, Status seen)
      : image(Image::template fetch<Load::fenced>(tile, node)), node_(node), seen_(seen) {
    image.set_status(seen);
  }

  template <TileLike T>
  LW_DEVICE bool is_current(T tile) const {
    tile.in_each_thread([] { atomic::fence_acquire(); });
    return tile.elect([&] { return atomic::load<Order::fenced>(word()) == seen_.bits(); });
  }

  template <TileLike T>
  LW_DEVICE bool try_lock(T tile) const {
    return tile.elect([&] {
      return atomic::compare_exchange<Order::acquire>(word(), seen_.bits(), seen_.locked().bits());
    });
  }

  // Stores the image and unlocks. Whatever the tile wrote before is visible to those who see the new slots.
  template <TileLike T>
  LW_DEVICE void commit(T tile) {
    tile.in_each_thread([] { atomic::fence_release(); });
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

  LW_DEVICE Stored* node() const { return node_; }

  Image image;

 private:
  LW_DEVICE V* word() const { return &node_->value(Stored::kStatusSlot); }

  Stored* node_;
  Status seen_;
};

// Calls `attempt(read)` on fresh copies of the unlocked node, until it returns true.
template <class Image, TileLike T, class Attempt>
LW_DEVICE void retry_on_node(T tile, typename Image::Stored* node, Attempt attempt) {
  retry([&] {
    const Status seen = acquire_status(tile, node);
    if (seen.is_locked()) return false;
    OptimisticRead<Image> read(tile, node, seen);
    return attempt(read);
  });
}

// A consistent copy of the node.
template <class Image, TileLike T>
LW_DEVICE Image read_validated(T tile, typename Image::Stored* node) {
  Image image{};
  retry_on_node<Image>(tile, node, [&](OptimisticRead<Image>& read) {
    image = read.image;
    return read.is_current(tile);
  });
  return image;
}

// Calls `change(image)` under the node's lock, and stores the image if that returns true.
template <class Image, TileLike T, class Change>
LW_DEVICE void modify_locked(T tile, typename Image::Stored* node, Change change) {
  retry_on_node<Image>(tile, node, [&](OptimisticRead<Image>& read) {
    if (!read.try_lock(tile)) return false;
    change(read.image) ? read.commit(tile) : read.abandon(tile);
    return true;
  });
}

}  // namespace lanework::inline LW_BACKEND
