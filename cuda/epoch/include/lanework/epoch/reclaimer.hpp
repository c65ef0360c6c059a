// What structures need of a reclaimer: the counterpart of Rust's `Reclaimer` trait.
#pragma once

#include <lanework/slab/allocator.hpp>

namespace lanework::inline LW_BACKEND {

// Any thread may make any call at any time. A reclaimer serves one allocator for its whole life.
template <class R, class A>
concept Reclaimer = Allocator<A> && requires(const R reclaimer, const A allocator, Handle handle, u32 word) {
  // Until `unpin` gets the returned word, no block retired from now on is freed. Pins may nest.
  { reclaimer.pin() } -> Same<u32>;
  reclaimer.unpin(word);
  // Frees the block once all present pins have ended. It can't fail or wait. Later pins must not reach the
  // block.
  reclaimer.retire(allocator, handle);
  // Does a share of the freeing. Call it after `retire`, holding no lock.
  reclaimer.tidy(allocator);
  // With no pins, `R::kRounds` rounds of `advance`, then `collect` on each of `parts()`, free everything.
  { reclaimer.advance() } -> Same<bool>;
  { reclaimer.parts() } -> Same<u32>;
  reclaimer.collect(allocator, word);
  { +R::kRounds } -> Same<u32>;
};

// A pin for a whole tile, which ends with its scope.
template <class R, TileLike T = Tile>
class Pinned {
 public:
  LW_DEVICE Pinned(T tile, const R& reclaimer)
      : tile_(tile), reclaimer_(reclaimer), pin_(tile.elect([&] { return reclaimer.pin(); })) {}
  LW_DEVICE ~Pinned() {
    tile_.elect([&] { reclaimer_.unpin(pin_); });
  }
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;

 private:
  T tile_;
  R reclaimer_;
  u32 pin_;
};

// A reclaimer that never frees, so pins cost nothing.
class NeverFreeRef {
 public:
  static constexpr u32 kRounds = 0;
  LW_DEVICE u32 pin() const { return 0; }
  LW_DEVICE void unpin(u32) const {}
  template <Allocator A>
  LW_DEVICE void retire(const A&, Handle) const {}
  template <Allocator A>
  LW_DEVICE void tidy(const A&) const {}
  LW_DEVICE bool advance() const { return false; }
  LW_ANYWHERE u32 parts() const { return 0; }
  template <Allocator A>
  LW_DEVICE void collect(const A&, u32) const {}

 private:
  // Every ref is a whole number of 64-bit words, so that refs pack alike in Rust and C++.
  [[maybe_unused]] u64 unused_ = 0;
};

}  // namespace lanework::inline LW_BACKEND
