// Epoch-based reclamation (Fraser, "Practical Lock-Freedom", 2004): delays freeing an unlinked block until no
// reader can still hold it. Readers *pin* the epoch, and writers *retire* blocks to a limbo list. Any thread
// may make any call at any time, in any number of kernels.
//
// Pins are counted, not announced by each thread, so a grid may have any size, and a block that isn't
// resident holds nothing up. Retired blocks are chained through the allocator's link words, so they outlive
// the kernel and need no memory.
//
// Invariants:
// - Every pin is of the current epoch or the one before: the epoch passes `e + 1` only after pins of `e` end.
// - A block retired in epoch `e` can be reached only under pins of `e` or earlier, so it is free at `e + 2`.
// - A collector pins the epoch `e` while it takes the bucket of `e - 2`. Retirements then go to the buckets
//   of `e + 1` and earlier, which is why there are four.
#pragma once

#include <lanework/epoch/abi.h>

#include <lanework/core/backoff.hpp>
#include <lanework/epoch/reclaimer.hpp>

namespace lanework::inline LW_BACKEND {

class EpochRef {
 public:
  // Each advance lets one bucket expire.
  static constexpr u32 kRounds = LW_EPOCH_BUCKETS;

  LW_ANYWHERE explicit EpochRef(const lw_epoch& raw) : raw_(raw) {}

  LW_DEVICE u32 pin() const {
    while (true) {
      const u64 epoch = atomic::load<Order::relaxed>(&header()->epoch);
      const u32 pin = stripe_hint() % LW_EPOCH_PIN_STRIPES * kBuckets + epoch % kBuckets;
      count_together<Order::relaxed, 1>(counter(pin));
      // Either `advance` sees this count, or the second look sees its new epoch.
      atomic::fence_seq_cst();
      if (atomic::load<Order::acquire>(&header()->epoch) == epoch) return pin;
      unpin(pin);
    }
  }

  // Release: the reads made under the pin come before any reuse.
  LW_DEVICE void unpin(u32 pin) const { count_together<Order::release, -1>(counter(pin)); }

  template <Allocator A>
  LW_DEVICE void retire(const A& allocator, Handle handle) const {
    lw_epoch_limbo* limbo = own_limbo();
    u32* link = allocator.link(handle);
    atomic::store<Order::relaxed>(link, kLinkPending);
    // The block was unlinked before this reading of the epoch.
    atomic::fence_seq_cst();
    const u64 epoch = atomic::load<Order::fenced>(&header()->epoch);
    const u32 older = atomic::exchange<Order::fenced>(&limbo->heads[epoch % kBuckets], handle + 1);
    atomic::store<Order::relaxed>(link, older);
    const u64 retired = atomic::fetch_add<Order::relaxed>(&limbo->retired, 1) + 1;
    if ((retired & (raw_.advance_period - 1)) == 0) advance();
  }

  template <Allocator A>
  LW_DEVICE void tidy(const A& allocator) const {
    collect(allocator, stripe_hint() & (raw_.limbos - 1));
  }

  // Moves to the next epoch, unless a pin of the previous one remains.
  LW_DEVICE bool advance() const {
    const u64 epoch = atomic::load<Order::acquire>(&header()->epoch);
    atomic::fence_seq_cst();
    LW_NO_UNROLL
    for (const lw_epoch_pins& pins : header()->pins) {
      if (atomic::load<Order::fenced>(&pins.counts[(epoch + 1) % 2]) != 0) return false;
    }
    atomic::fence_acquire();
    return atomic::compare_exchange<Order::acq_rel>(&header()->epoch, epoch, epoch + 1);
  }

  // The limbo lists are striped, and each stripe has a bucket for each of four epochs.
  LW_ANYWHERE u32 parts() const { return raw_.limbos; }

  // Frees the expired blocks of one limbo.
  template <Allocator A>
  LW_DEVICE void collect(const A& allocator, u32 part) const {
    lw_epoch_limbo* limbo = limbos() + part;
    const u64 epoch = atomic::load<Order::relaxed>(&header()->epoch);
    if (atomic::load<Order::relaxed>(&limbo->heads[(epoch + 2) % kBuckets]) == 0) return;
    free_expired(*this, allocator, limbo);
  }

 private:
  static constexpr u32 kBuckets = LW_EPOCH_BUCKETS;
  // Stands in a block's link for the two steps between joining a chain and learning its successor.
  static constexpr u32 kLinkPending = ~0u;

  template <Allocator A>
  static LW_OUT_OF_LINE void free_expired(EpochRef self, A allocator, lw_epoch_limbo* limbo) {
    const u32 pinned = self.pin();
    u32 chain = atomic::exchange<Order::acquire>(&limbo->heads[(pinned + 2) % kBuckets], 0);
    self.unpin(pinned);
    u64 freed = 0;
    for (Backoff backoff; chain != 0;) {
      const u32 rest = atomic::load<Order::fenced>(allocator.link(chain - 1));
      if (rest == kLinkPending) {
        backoff.pause();
        continue;
      }
      allocator.free(chain - 1);
      chain = rest;
      ++freed;
    }
    atomic::add<Order::relaxed>(&limbo->freed, freed);
  }

  LW_DEVICE lw_epoch_header* header() const { return at_address<lw_epoch_header>(raw_.header); }
  LW_DEVICE lw_epoch_limbo* limbos() const { return reinterpret_cast<lw_epoch_limbo*>(header() + 1); }
  LW_DEVICE lw_epoch_limbo* own_limbo() const { return limbos() + (stripe_hint() & (raw_.limbos - 1)); }
  LW_DEVICE u32* counter(u32 pin) const { return &header()->pins[pin / kBuckets].counts[pin % 2]; }

  lw_epoch raw_;
};

}  // namespace lanework::inline LW_BACKEND
