// Multiversion concurrency control for the B-link tree, by copy-on-write of leaves. Inner nodes have no
// versions.
//
// A snapshot is either *held* by the host, for as long as it likes, or *pinned* by a tile inside a kernel,
// under an epoch pin.
//
// Taking a snapshot reads the clock and advances it. A write stamps its leaf with the clock, and snapshot `v`
// sees the writes stamped `v` or less. Before a leaf's stamp rises past a live snapshot, its contents are
// copied to an old version, which never changes. Both halves of a split keep the same old versions, so
// readers clip those to the live leaf's fences. A merge drops the chains instead. The versions that it cuts
// off are *orphans*, which a snapshot finds by key, in a sorted table of its own.
//
// A leaf has two chains of old versions, newest first:
// - `kept` has those that a held snapshot may see. They are logged, and freed only in the exclusive phase.
// - `recent` has all of them, and serves snapshots that end with a pin. A version that only such snapshots
//   can see is retired as soon as it is made: they are all pinned by then, and later ones stop before they
//   reach it.
// So links may dangle. A link is followed only by a snapshot older than the stamp beside it, and that
// snapshot was live when the link was made, and has kept its target alive since.
//
// A writer locks its leaf, then reads the clock. A snapshot advances the clock, then reads leaves. With a
// sequentially consistent fence between the steps of each, the writer sees the new time or the reader sees
// the lock.
//
// A held snapshot can also be read beside any write that merges no leaves and frees no versions, and takes no
// lock. Before a writer changes a leaf that a snapshot sees, it stores the copy, then the link, then the
// stamp, with a release fence after each. A reader loads the leaf, and after an acquire fence its stamp. If
// any load saw a change, that stamp is new. If it is new, the link leads to a whole copy, which has the
// fences and the neighbour that the leaf had in the snapshot. So the reader never looks at what the writer is
// making.
#pragma once

#include <lanework/mvbtree/abi.h>

#include <lanework/core/search.hpp>
#include <lanework/mvbtree/detail/versions.hpp>

namespace lanework::inline LW_BACKEND::btree {

class History {
 public:
  static constexpr bool kVersioned = true;
  static constexpr u32 kLeafCapacity = 12;

  // Which version a reader sees.
  class Moment {
   public:
    LW_ANYWHERE explicit Moment(const lw_moment& raw) : raw_(raw) {}
    static LW_ANYWHERE Moment present() { return Moment({kMax<u64>, 0, 0, 0, 0}); }

    LW_ANYWHERE bool is_present() const { return raw_.version == kMax<u64>; }
    LW_ANYWHERE bool is_pinned() const { return raw_.kind == LW_MOMENT_PINNED; }
    LW_ANYWHERE bool is_beside_writers() const { return raw_.kind == LW_MOMENT_BESIDE_WRITERS; }
    LW_ANYWHERE u64 version() const { return raw_.version; }

    template <class K>
    LW_ANYWHERE const K* orphan_lows() const {
      return at_address<const K>(raw_.orphan_lows);
    }
    // The handles follow their count.
    LW_DEVICE Handle orphan_handle(u32 i) const {
      // GCC would warn of a null table, in a moment that it can see has no orphans.
      if (raw_.most_orphans == 0) __builtin_unreachable();
      return orphan_words()[i + 1];
    }
    LW_DEVICE u32 orphan_count() const { return raw_.most_orphans == 0 ? 0 : orphan_words()[0]; }
    LW_ANYWHERE u32 most_orphans() const { return raw_.most_orphans; }

   private:
    LW_DEVICE const u32* orphan_words() const { return at_address<const u32>(raw_.orphan_handles); }

    lw_moment raw_;
  };

  LW_ANYWHERE explicit History(const lw_history& raw) : raw_(raw) {}

  LW_ANYWHERE lw_history_state* state() const { return at_address<lw_history_state>(raw_.state); }
  LW_ANYWHERE lw_old_version* log() const { return at_address<lw_old_version>(raw_.log); }

  LW_ANYWHERE bool has_readers() const { return raw_.has_readers; }

  template <class K, class V>
  static LW_DEVICE u64 stamp(Node<K, V>* leaf) {
    return versions::stamp(leaf);
  }

  template <TileLike T, class Leaf>
  static LW_DEVICE u64 stamp(T tile, const Leaf& leaf) {
    return versions::stamp(tile, leaf);
  }

  template <TileLike T, class Leaf>
  static LW_DEVICE bool is_visible(T tile, const Leaf& leaf, const Moment& moment) {
    return moment.is_present() || stamp(tile, leaf) <= moment.version();
  }

  // Turns a live leaf's page into the one that `moment` sees for `key`.
  template <class Tree>
  static LW_DEVICE void rewind(typename Tree::Tile tile, const Tree& tree, const Moment& moment,
                               typename Tree::Key key, Page<typename Tree::Leaf>& page) {
    if (is_visible(tile, page.leaf, moment)) return;
    const Handle older =
        versions::link_in(tile, page.leaf, moment.is_pinned() ? versions::kRecentSlot : versions::kKeptSlot);
    if (!load_version(tile, tree, moment, key, older, page.leaf)) return;
    page.low = greater(page.low, page.leaf.low(tile));
    const auto high = page.leaf.high(tile);
    if (high < page.high) page.high = high, page.next = page.handle;
  }

  // A page that `moment` sees, from any live leaf. It is the key's if that leaf is.
  template <class Tree>
  static LW_DEVICE Page<typename Tree::Leaf> read_beside_writers(typename Tree::Tile tile, const Tree& tree,
                                                                 const Moment& moment, typename Tree::Key key,
                                                                 Handle handle) {
    auto* live = tree.leaf(handle);
    auto leaf = Tree::Leaf::template load<Load::fenced>(tile, live);
    tile.in_each_thread([] { atomic::fence_acquire(); });
    const bool has_changed = tile.elect(
        [&] { return atomic::load<Order::acquire>(versions::stamp_word(live)) > moment.version(); });
    if (has_changed) {
      const Handle older = tile.elect(
          [&] { return static_cast<Handle>(atomic::load<Order::acquire>(versions::kept_word(live))); });
      load_version(tile, tree, moment, key, older, leaf);
    }
    // An old version's neighbour may have been merged away.
    const bool has_next = !has_changed || moment.orphan_count() == 0;
    return {leaf, leaf.low(tile), leaf.high(tile), handle, has_next ? leaf.next(tile) : kNoHandle};
  }

  // Readies a locked leaf for a change, copying it if a snapshot sees it. Runs a fence in every lane.
  // False if there is no room. The caller retires `to_retire`, if it is set, once it has unlocked.
  template <class Tree>
  LW_DEVICE bool preserve(typename Tree::Tile tile, const Tree& tree, typename Tree::Leaf::Stored* live,
                          typename Tree::Leaf& leaf, Handle& to_retire) const {
    tile.in_each_thread([] { atomic::fence_seq_cst(); });
    const u64 now = host().ticks + tile.elect([&] { return atomic::load<Order::acquire>(&state()->ticks); });
    const u64 born = stamp(tile, leaf);
    if (born == now) return true;

    const auto seen_by = static_cast<SeenBy>(tile.elect([&] { return static_cast<u32>(who_sees(born)); }));
    Handle kept = kNoHandle;
    if (seen_by != SeenBy::nobody) {
      const Handle copy = tile.elect([&] { return take_copy(tree.allocator, seen_by, born, now); });
      if (copy == kNoHandle) return false;
      store_version(tile, tree, leaf, seen_by == SeenBy::held ? copy : kNoHandle, now - born,
                    [&] { leaf.store_private(tile, tree.leaf(copy)); });
      leaf.template set_key<versions::kRecentSlot>(tile, copy);
      (seen_by == SeenBy::held ? kept : to_retire) = copy;
    }
    restamp(tile, live, leaf, kept, now);
    return true;
  }

  // Takes a snapshot that lasts until `close_snapshot` gets `pin`.
  template <class Tree>
  LW_DEVICE Moment open_snapshot(typename Tree::Tile tile, const Tree& tree, u32& pin) const {
    pin = tile.elect([&] {
      count_together<Order::relaxed, 1>(&state()->open);
      return tree.reclaimer.pin();
    });
    return Moment({tick(tile), 0, 0, 0, LW_MOMENT_PINNED});
  }

  template <class Tree>
  LW_DEVICE void close_snapshot(typename Tree::Tile tile, const Tree& tree, u32 pin) const {
    tile.elect([&] {
      count_together<Order::release, -1>(&state()->open);
      tree.reclaimer.unpin(pin);
    });
  }

  // Takes a snapshot for the host to adopt, and gives its version. Fails if the table is full.
  template <class Tree>
  LW_DEVICE Found<u64> keep_snapshot(typename Tree::Tile tile, const Tree& tree) const {
    u64* kept = at_address<u64>(raw_.kept);
    const u64 place = tile.elect([&] {
      const u64 ticket = raw_.kept_capacity == 0 ? 0 : take_ticket<Order::relaxed>(kept);
      // Until its version is published, writers treat every leaf as held.
      if (ticket < raw_.kept_capacity) {
        atomic::add<Order::relaxed>(&state()->open, kKeeping);
      } else {
        atomic::add<Order::relaxed>(at_address<u64>(tree.raw.refusals), 1);
      }
      return ticket;
    });
    if (place >= raw_.kept_capacity) return {false, 0};
    const u64 version = tick(tile);
    tile.elect([&] {
      kept[1 + place] = version;
      atomic::fetch_max<Order::relaxed>(&state()->kept_below, version + 1);
      atomic::add<Order::release>(&state()->open, 0 - kKeeping);
    });
    return {true, version};
  }

  // A mixed batch's snapshot. One that nobody keeps is only a version.
  template <class Tree>
  LW_DEVICE u64 snapshot_for_batch(typename Tree::Tile tile, const Tree& tree) const {
    return raw_.kept_capacity == 0 ? tick(tile) : keep_snapshot(tile, tree).value;
  }

  // Whether a snapshot that the host holds sees contents from `born`.
  LW_DEVICE bool is_held(u64 born) const { return born < host().held_below; }

  // The rest is for the exclusive phase, in which the host holds every snapshot.

  LW_DEVICE bool holds_any() const { return is_held(0); }

  // Logs an old version. The log has a place for every block.
  LW_DEVICE void record(Handle handle, u64 born) const {
    log()[take_ticket<Order::relaxed>(&state()->recorded)] = {born, settled_now(), handle};
  }

  // Has `store()` copy a leaf that is about to change to `copy`, which is `kNoHandle` if no snapshot sees it.
  template <TileLike T, class Tree, class Leaf, class Store>
  LW_DEVICE void store_version(T tile, const Tree& tree, Leaf& leaf, Handle copy, Store store) const {
    store_version(tile, tree, leaf, copy, settled_now() - stamp(tile, leaf), store);
  }

  LW_DEVICE void note_merge() const {
    state()->recorded_at_merge = state()->recorded;
    state()->merged_at = settled_now();
    ++state()->merges;
  }

  LW_DEVICE void report(u64 (&counts)[LW_TREE_COUNTS]) const {
    counts[LW_COUNT_VERSIONS] = state()->recorded;
    counts[LW_COUNT_MERGES] = state()->merges;
    counts[LW_COUNT_MERGED_AT] = state()->merged_at;
  }

  // Stamps a leaf as made now, with no old versions.
  template <class Leaf>
  LW_DEVICE void renew(Tile tile, Leaf& leaf) const {
    leaf.template set_key<versions::kKeptSlot>(tile, kNoHandle);
    versions::set_stamp(tile, leaf, settled_now());
  }

  // Stamps a leaf as changed now. `copy` holds its old contents, or is `kNoHandle`.
  template <TileLike T, class Leaf>
  LW_DEVICE void supersede(T tile, typename Leaf::Stored* live, Leaf& leaf, Handle copy) const {
    restamp(tile, live, leaf, copy, settled_now());
  }

 private:
  // One `keep_snapshot` in progress, in the high half of `open`.
  static constexpr u64 kKeeping = 1ull << 32;

  enum class SeenBy { nobody, pinned, held };

  LW_DEVICE lw_host_clock host() const { return raw_.host.ticks == kMax<u64> ? state()->host : raw_.host; }
  // The clock, while no kernel can advance it.
  LW_DEVICE u64 settled_now() const { return host().ticks + state()->ticks; }

  // Who may see contents from `born`. A snapshot registers before it advances the clock, which the caller has
  // read.
  LW_DEVICE SeenBy who_sees(u64 born) const {
    if (is_held(born)) return SeenBy::held;
    const u64 open = atomic::load<Order::acquire>(&state()->open);
    if (open >= kKeeping || born < atomic::load<Order::relaxed>(&state()->kept_below)) return SeenBy::held;
    return open != 0 ? SeenBy::pinned : SeenBy::nobody;
  }

  template <Allocator A>
  LW_DEVICE Handle take_copy(const A& allocator, SeenBy seen_by, u64 born, u64 now) const {
    const Handle copy = allocator.allocate();
    if (copy == kNoHandle || seen_by != SeenBy::held) return copy;
    const u32 entry = take_ticket_below(&state()->recorded, raw_.log_capacity);
    if (entry == raw_.log_capacity) {
      allocator.free(copy);
      return kNoHandle;
    }
    log()[entry] = {born, now, copy};
    return copy;
  }

  // Has `store()` copy a leaf's image as an old version. If that is on the `kept` chain, it gets a jump.
  template <TileLike T, class Tree, class Leaf, class Store>
  LW_DEVICE void store_version(T tile, const Tree& tree, Leaf& leaf, Handle kept, u64 lifetime,
                               Store store) const {
    const Status status = leaf.status();
    leaf.set_status(versions::old_status(status.count(), lifetime));
    store();
    leaf.set_status(status);
    if (kept != kNoHandle && host().oldest < stamp(tile, leaf))
      tile.elect([&] { versions::add_jump(tree, kept, host().oldest); });
  }

  template <TileLike T>
  LW_DEVICE u64 tick(T tile) const {
    const u64 version =
        host().ticks + tile.elect([&] { return take_ticket<Order::acq_rel>(&state()->ticks); });
    tile.in_each_thread([] { atomic::fence_seq_cst(); });
    return version;
  }

  // Gives a leaf's image its new stamp, and its link if `kept` is a copy. Readers get both ahead of any
  // change.
  template <TileLike T, class Leaf>
  LW_DEVICE void restamp(T tile, typename Leaf::Stored* live, Leaf& leaf, Handle kept, u64 now) const {
    if (kept != kNoHandle) leaf.template set_key<versions::kKeptSlot>(tile, kept);
    versions::set_stamp(tile, leaf, now);
    if (!has_readers()) return;
    // With no copy, no snapshot sees the leaf. The store is atomic only so that no reader sees a torn stamp.
    if (kept == kNoHandle)
      return tile.elect([&] { atomic::store<Order::fenced>(versions::stamp_word(live), now); });
    tile.in_each_thread([] { atomic::fence_release(); });
    tile.elect([&] {
      atomic::store<Order::fenced>(versions::kept_word(live), kept);
      atomic::store<Order::release>(versions::stamp_word(live), now);
    });
    tile.in_each_thread([] { atomic::fence_release(); });
  }

  // Loads the version that `moment` sees, on the chain from `older` on. Returns whether it is an orphan.
  template <class Tree>
  static LW_DEVICE bool load_version(typename Tree::Tile tile, const Tree& tree, const Moment& moment,
                                     typename Tree::Key key, Handle older, typename Tree::Leaf& leaf) {
    LW_NO_UNROLL
    while (true) {
      const bool is_orphan = older == kNoHandle;
      if (is_orphan)
        older = moment.orphan_handle(
            last_at_most(moment.orphan_lows<typename Tree::Key>(), moment.orphan_count(), key));
      leaf = Tree::Leaf::template load<Load::streamed>(tile, tree.leaf(older));
      if (is_visible(tile, leaf, moment)) return is_orphan;
      older = moment.is_pinned()
                  ? versions::link_in(tile, leaf, versions::kRecentSlot)
                  : tile.elect([&] { return versions::search_chain(tree, older, moment.version()); });
    }
  }

  lw_history raw_;
};

}  // namespace lanework::inline LW_BACKEND::btree
