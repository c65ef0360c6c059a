// Point and range reads of a tree, in either phase, and of the present or a snapshot.
//
// In the concurrent phase each leaf is read under its sequence lock. A read of the present that spans several
// leaves validates its read set afterwards: if no status word has changed, all held their contents at once.
#pragma once

#include <lanework/btree/detail/index.hpp>

namespace lanework::inline LW_BACKEND::btree {

// The leaves that a walk read, in constant space, for `was_atomic` to validate.
struct ReadSet {
  Handle first, last;
  u32 hops;
  u32 status_sum;  // of all but the last
};

template <class Tree, Phase P>
class Reader {
  using Tile = typename Tree::Tile;
  using K = typename Tree::Key;
  using V = typename Tree::Value;
  using Leaf = typename Tree::Leaf;

 public:
  LW_DEVICE Reader(const Tree& tree, typename Tree::Moment moment) : tree_(tree), moment_(moment) {}

  // The page for a key. `guess` is its live leaf, one to the left of that, or `kNoHandle`.
  LW_DEVICE Page<Leaf> open(Tile tile, K key, Handle guess = kNoHandle) const {
    if constexpr (P == Phase::concurrent) {
      Leaf live{};
      Handle handle = kNoHandle;
      seek_leaf(tile, tree_, key, guess, [&](OptimisticRead<Leaf>& leaf, Handle at) {
        live = leaf.image;
        handle = at;
        return leaf.is_current(tile);
      });
      return page_of(tile, key, handle, live);
    } else {
      if constexpr (Tree::kVersioned) {
        if (moment_.is_beside_writers()) return open_beside_writers(tile, key, guess);
      }
      if (guess == kNoHandle) guess = descend(tile, tree_, key);
      return settle(tile, key, guess, Leaf::template load<Load::streamed>(tile, tree_.leaf(guess)));
    }
  }

  // For the read phase: whether a leaf that `descend` found is sure to answer for the key as it stands. It
  // never is for the greatest key.
  template <TileLike T>
  LW_DEVICE bool answers([[maybe_unused]] T tile, K key, [[maybe_unused]] const Leaf& leaf) const {
    const bool covers = key == routing_key(key);
    if constexpr (Tree::kVersioned) return Tree::History::is_visible(tile, leaf, moment_) && covers;
    return covers;
  }

  // For the read phase: the page for a key, given the leaf that `descend` found.
  LW_DEVICE Page<Leaf> settle(Tile tile, K key, Handle handle, Leaf leaf) const {
    while (key > leaf.high(tile)) {
      handle = leaf.next(tile);
      leaf = Leaf::template load<Load::streamed>(tile, tree_.leaf(handle));
    }
    return page_of(tile, key, handle, leaf);
  }

  // Calls `visit(leaf, entries)` with the entries of each page in [from, to], while it returns true.
  // `from` must not exceed `to`.
  template <class Visit>
  LW_DEVICE ReadSet walk(Tile tile, K from, K to, Handle guess, Visit visit) const {
    for (ReadSet read_set{};; ++read_set.hops) {
      const Page<Leaf> page = open(tile, from, guess);
      if (read_set.hops == 0) read_set.first = page.handle;
      read_set.last = page.handle;
      const bool more = visit(page.leaf, page.leaf.entries_within(tile, from, lesser(to, page.high)));
      if (!more || to <= page.high) return read_set;
      read_set.status_sum += page.leaf.status().bits();
      from = page.high + 1;
      guess = page.next;
    }
  }

  // Whether all that a walk read was true at one instant. Leaves are only added, so the same number of hops
  // reaches the same last leaf only through the same leaves. Unlocked statuses only rise, so equal sums mean
  // equal terms. A locked one may have fallen, as it can hold the new count of entries already.
  LW_DEVICE bool was_atomic(Tile tile, const ReadSet& read_set) const {
    if (is_frozen() || read_set.hops == 0) return true;
    return tile.elect([&] {
      using Stored = typename Leaf::Stored;
      Handle handle = read_set.first;
      u32 sum = 0;
      for (u32 hop = 0; hop < read_set.hops; ++hop) {
        Stored* leaf = tree_.leaf(handle);
        const Status status(static_cast<u32>(atomic::load<Order::fenced>(&leaf->value(Stored::kStatusSlot))));
        if (status.is_locked()) return false;
        sum += status.bits();
        handle = static_cast<Handle>(atomic::load<Order::acquire>(&leaf->value(Stored::kNextSlot)));
      }
      return handle == read_set.last && sum == read_set.status_sum;
    });
  }

  LW_DEVICE Found<V> get(Tile tile, K key) const { return open(tile, key).leaf.find(tile, key); }

  LW_DEVICE FoundPair<K, V> ceil(Tile tile, K key) const {
    while (true) {
      FoundPair<K, V> least{};
      const ReadSet read_set = walk(tile, key, kMax<K>, kNoHandle, [&](const Leaf& leaf, u32 entries) {
        if (entries != 0) least = pair_at(tile, leaf, lowest_bit(entries));
        return entries == 0;
      });
      if (was_atomic(tile, read_set)) return least;
    }
  }

  LW_DEVICE FoundPair<K, V> floor(Tile tile, K key) const {
    // Leaves have no left links: search again from the top for each one.
    for (K upto = key;;) {
      const Page<Leaf> page = open(tile, upto);
      const u32 entries = page.leaf.entries_within(tile, page.low, upto);
      if (entries == 0 && page.low != 0) {
        upto = page.low - 1;
        continue;
      }
      FoundPair<K, V> greatest{};
      if (upto == key || is_frozen())
        return entries != 0 ? pair_at(tile, page.leaf, highest_bit(entries)) : greatest;

      // The leaves that were passed over may have gained keys since.
      const ReadSet read_set = walk(tile, page.low, key, page.handle, [&](const Leaf& leaf, u32 within) {
        if (within != 0) greatest = pair_at(tile, leaf, highest_bit(within));
        return true;
      });
      if (was_atomic(tile, read_set) && (greatest.found || page.low == 0)) return greatest;
      upto = key;
    }
  }

  struct Scanned {
    u64 rows;
    bool finished;
    ReadSet read_set;
  };

  // Calls `emit(row, key, value)` for the first `limit` pairs in [from, to], each in one lane, and counts
  // them. Gives up after `most_leaves` leaves. An `emit` that returns a `bool` is called in order, until that
  // is false.
  template <class Emit>
  LW_DEVICE Scanned scan(Tile tile, K from, K to, Emit emit, u64 limit = kMax<u64>,
                         u32 most_leaves = kMax<u32>, Handle guess = kNoHandle) const {
    Scanned scanned{.rows = 0, .finished = true, .read_set = {}};
    if (from > to) return scanned;
    scanned.read_set = walk(tile, from, to, guess, [&](const Leaf& leaf, u32 entries) {
      scanned.finished = most_leaves-- != 0;
      if constexpr (kSame<decltype(emit(scanned.rows, from, V{})), bool>) {
        for (; entries != 0 && scanned.rows < limit; entries &= entries - 1, ++scanned.rows) {
          const FoundPair<K, V> pair = pair_at(tile, leaf, lowest_bit(entries));
          if (!tile.elect([&] { return emit(scanned.rows, pair.key, pair.value); })) limit = scanned.rows + 1;
        }
      } else {
        leaf.for_entries(tile, entries, [&](u32 n, K key, V value) {
          if (scanned.rows + n < limit) emit(scanned.rows + n, key, value);
        });
        scanned.rows = lesser(scanned.rows + count_bits(entries), limit);
      }
      return scanned.finished && scanned.rows < limit;
    });
    return scanned;
  }

  // Likewise from the other end, for a version that doesn't change. Each leaf takes a search from the top.
  template <class Emit>
  LW_DEVICE Scanned scan_back(Tile tile, K from, K to, Emit emit, u64 limit,
                              u32 most_leaves = kMax<u32>) const {
    Scanned scanned{.rows = 0, .finished = true, .read_set = {}};
    LW_NO_UNROLL
    for (bool has_more = from <= to; has_more && scanned.rows < limit;) {
      if (most_leaves-- == 0) return {.rows = scanned.rows, .finished = false, .read_set = {}};
      const Page<Leaf> page = open(tile, to);
      const u32 entries = page.leaf.entries_within(tile, greater(from, page.low), to);
      const u64 end = scanned.rows + count_bits(entries);
      page.leaf.for_entries(tile, entries, [&](u32 n, K key, V value) {
        if (end - 1 - n < limit) emit(end - 1 - n, key, value);
      });
      scanned.rows = lesser(end, limit);
      has_more = page.low > from, to = page.low - 1;
    }
    return scanned;
  }

 private:
  // Any live leaf leads to a version that the snapshot sees, and only the right one has the key within its
  // fences. From a guess that is too far left, it follows the snapshot's sibling links, and restarts from the
  // root at doubling intervals. So it never waits for a write to end.
  LW_DEVICE Page<Leaf> open_beside_writers(Tile tile, K key, Handle guess) const {
    LW_NO_UNROLL
    for (u32 hops = 1;; ++hops) {
      if (guess == kNoHandle) guess = guess_leaf(tile, tree_, key);
      if (guess != kNoHandle) {
        const Page<Leaf> page = Tree::History::read_beside_writers(tile, tree_, moment_, key, guess);
        const bool is_left = key > page.high;
        if (!is_left && key >= page.low) return page;
        guess = is_left && (hops < 16 || count_bits(hops) != 1) ? page.next : kNoHandle;
      }
      // Drops stale hints from the cache.
      if (guess == kNoHandle) tile.in_each_thread([] { atomic::fence_acquire(); });
    }
  }

  LW_DEVICE bool is_frozen() const { return P == Phase::read || !moment_.is_present(); }

  LW_DEVICE Page<Leaf> page_of(Tile tile, [[maybe_unused]] K key, Handle handle, const Leaf& live) const {
    Page<Leaf> page{live, live.low(tile), live.high(tile), handle, live.next(tile)};
    if constexpr (Tree::kVersioned) Tree::History::rewind(tile, tree_, moment_, key, page);
    return page;
  }

  static LW_DEVICE FoundPair<K, V> pair_at(Tile tile, const Leaf& leaf, u32 slot) {
    return {true, leaf.key(tile, slot), leaf.value(tile, slot)};
  }

  const Tree& tree_;
  typename Tree::Moment moment_;
};

// An `emit` for scans that only count.
struct EmitNothing {
  template <class K, class V>
  LW_DEVICE void operator()(u64, K, V) const {}
};

// Scans the present in the concurrent phase, and returns the number of rows.
//
// In a versioned tree the scan is linearizable. A short one that no writer disturbs is validated
// optimistically, which costs writers nothing. Any other starts again from row 0, in a snapshot of its own.
template <class Tree, class Emit>
LW_DEVICE u64 scan_present(typename Tree::Tile tile, const Tree& tree, typename Tree::Key from,
                           typename Tree::Key to, Emit emit) {
  auto moment = Tree::Moment::present();
  if constexpr (!Tree::kVersioned) {
    return Reader<Tree, Phase::concurrent>(tree, moment).scan(tile, from, to, emit).rows;
  } else {
    constexpr u32 kOptimisticTries = 3, kOptimisticLeaves = 16;
    u32 pin = 0;
    for (u32 tries = 1;; ++tries) {
      const Reader<Tree, Phase::concurrent> reader(tree, moment);
      const auto scanned =
          reader.scan(tile, from, to, emit, kMax<u64>, moment.is_present() ? kOptimisticLeaves : kMax<u32>);
      if (scanned.finished && reader.was_atomic(tile, scanned.read_set)) {
        if (!moment.is_present()) tree.history.close_snapshot(tile, tree, pin);
        return scanned.rows;
      }
      if (!scanned.finished || tries == kOptimisticTries)
        moment = tree.history.open_snapshot(tile, tree, pin);
    }
  }
}

}  // namespace lanework::inline LW_BACKEND::btree
