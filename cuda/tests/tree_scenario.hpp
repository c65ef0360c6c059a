// A few tiles make random calls on a small tree, and the history of their answers must be linearizable.
#pragma once

#include <lanework/bench/linearizability.hpp>
#include <lanework/btree/export.hpp>
#include <lanework/mvbtree/mvbtree.hpp>

#include "parts.hpp"
#include "scheduler.hpp"

namespace harness {

using namespace lanework::bench;

// The calls are on numbers of type `K`, which the tree has as keys of type `Key`.
template <Word K, class H, TileLike Caller, AnyWord Key = K>
class TreeScenario {
  static constexpr bool kVersioned = H::kVersioned;
  static constexpr u32 kTiles = 4, kCalls = 10 * kWorkScale, kMostBlocks = 4096, kMostKept = 2;
  using Parts = btree::Tree<Key, K, H, SlabRef, EpochRef>;
  using Ref = std::conditional_t<kVersioned, VersionedBTreeWriteRef<Key, K>, BTreeWriteRef<Key, K>>;

 public:
  void run() {
    fill();
    const Map start = contents_;
    std::vector<Body> bodies;
    for (u32 t = 0; t < kTiles; ++t) {
      bodies.push_back([this, t, random = std::mt19937_64(random_())]() mutable {
        for (u32 call = 0; call < kCalls; ++call) make_call(events_[t], random, (t + 1) * 1000 + call);
      });
    }
    run_together(bodies);
    histories.note(has_overlap(events_));

    events_.push_back({{Kind::range, 0, kMax<K>, {}, now(), kMax<u64> - 1}});
    events_.back()[0].rows = read(tree(), 0, kMax<K>);
    require(Linearizer(events_).can_start_from(start), "wrong answer: the history is not linearizable");
    check_bookkeeping(events_.back()[0].rows.size());
  }

  // One writer is halfway through an erase, and another has only locked its leaf. Their statuses have the old
  // sum.
  void run_half_done_writes() {
    plant();
    for (K key = 0; key < 30; ++key) tree().insert(Caller{}, key, key);
    const btree::Reader<Parts, Phase::concurrent> reader(parts_, Parts::Moment::present());
    const btree::ReadSet read_set = reader.scan(tile_, 0, kMax<K>, btree::EmitNothing{}).read_set;
    require(read_set.hops >= 2 && reader.was_atomic(tile_, read_set), "an undisturbed range is not accepted");
    auto first = Parts::Leaf::template load<Load::settled>(tile_, parts_.leaf(read_set.first));
    auto second = Parts::Leaf::template load<Load::settled>(tile_, parts_.leaf(first.next(tile_)));
    first.erase(tile_, 0);
    first.store_locked(tile_, parts_.leaf(read_set.first));
    second.store_locked(tile_, parts_.leaf(first.next(tile_)));
    require(!reader.was_atomic(tile_, read_set), "wrong answer: a range passed over a write");
  }

 private:
  Ref tree() const { return Ref(parts_); }

  // Both halves of a wide key vary, so that it can be torn.
  static Key as_key(K number) {
    if constexpr (WideWord<Key>) {
      return number == kMax<K> ? Key(kMax<Key>) : Key{number, number};
    } else {
      return number;
    }
  }

  Parts make_parts() {
    const lw_tree raw{state_.address(), inner_.address(), notes_.address(),
                      state_.address() + offsetof(lw_tree_state, refusals), kMostBlocks};
    if constexpr (kVersioned) {
      const H history({history_.address(),
                       {0, 0, kMax<u64>},
                       log_.address(),
                       kept_.address(),
                       kMostBlocks,
                       kMostKept,
                       false});
      return {raw, history, pool_.ref, epoch_.ref};
    } else {
      return {raw, {}, pool_.ref, epoch_.ref};
    }
  }

  void plant() {
    parts_.state()->budget.leaves = kMostBlocks;
    btree::plant(tile_, parts_, pool_.ref.allocate());
  }

  // Leaves the keys in play among full leaves, among empty ones, or under an inner node that is about to
  // split.
  void fill() {
    plant();
    const u32 filled = std::array{0, 11, 40, 90 + static_cast<int>(random_() % 16)}[random_() % 4];
    const u32 erased_share = std::array{0, 0, 8, 10}[random_() % 4];
    for (u32 i = 0; i < filled; ++i) tree().insert(Caller{}, as_key(4 * i), contents_[4 * i] = i);
    for (u32 i = 0; i < filled; ++i) {
      if (random_() % 10 < erased_share && contents_.erase(4 * i)) tree().erase(Caller{}, as_key(4 * i));
    }
    span_ = 8u << random_() % 5;
    base_ = random_() % 2 ? 4 * filled - std::min(span_ / 2, 4 * filled) : 0;

    // With few blocks to spare, freed ones are reused at once, and some writes are refused.
    hoard_ = pool_.drain();
    for (u32 spare = std::array{2, 6, 12, 60}[random_() % 4]; spare > 0; --spare, hoard_.pop_back())
      pool_.ref.free(hoard_.back());
  }

  template <class Source>
  Rows read(const Source& source, K from, K to) const {
    Rows rows;
    rows.resize(source.range(Caller{}, as_key(from), as_key(to), [&](u64 row, Key key, K value) {
      rows.resize(std::max<size_t>(rows.size(), row + 1));
      rows[row] = {static_cast<K>(low_word(key)), value};
    }));
    return rows;
  }

  void make_call(std::vector<Event>& events, std::mt19937_64& random, K value) const {
    const K key = random() % 50 == 0 ? kMax<K> : base_ + random() % span_;
    const K end = key + std::min<K>(random() % (2 * span_), kMax<K> - key);
    Event event{Kind::range, key, key, {}, now(), 0};
    const u32 choice = random() % (kVersioned ? 16 : 11);
    if (choice < 7) {
      event = {choice < 4 ? Kind::insert : Kind::erase, key, value, {}, event.began, 0};
      const Written<K> written =
          choice < 4 ? tree().insert(Caller{}, as_key(key), value) : tree().erase(Caller{}, as_key(key));
      if (written.full) return;
      if (written.existed) event.rows = {{key, written.previous}};
    } else if (choice < 9) {
      if (const Found<K> got = tree().get(Caller{}, as_key(key)); got.found) event.rows = {{key, got.value}};
    } else if (choice < 11) {
      event.kind = choice == 9 ? Kind::ceil : Kind::floor;
      auto got = choice == 9 ? tree().ceil(Caller{}, as_key(key)) : tree().floor(Caller{}, as_key(key));
      if (got.found) event.rows = {{static_cast<K>(low_word(got.key)), got.value}};
    } else if constexpr (kVersioned) {
      event.argument = end;
      if (!read_atomically(event, choice - 11)) return;
    }
    if (event.ended == 0) event.ended = now();
    events.push_back(event);
  }

  // As a range of the present, or from a pinned or a kept snapshot.
  bool read_atomically(Event& event, u32 way) const {
    const Ref ref = tree();
    const auto read_twice = [&](const auto& snapshot) {
      event.ended = now();
      event.rows = read(snapshot, event.key, event.argument);
      require(event.rows == read(snapshot, event.key, event.argument), "wrong answer: a snapshot changed");
    };
    if (way < 2) {
      event.rows = read(ref, event.key, event.argument);
    } else if (way < 4 || seed % 4 != 0) {
      read_twice(ref.snapshot(Caller{}));
    } else {
      const Found<SnapshotRef> kept = ref.keep_snapshot(Caller{});
      if (kept.found) read_twice(ref.at(kept.value));
      return kept.found;
    }
    return true;
  }

  void check_bookkeeping(u64 len) const {
    const lw_tree_state& state = *parts_.state();
    for (const lw_tree_stripe& stripe : state.len) len -= stripe.count;
    require(len == 0, "the pairs are miscounted");

    u32 leaves = 0;
    for (Handle leaf = btree::descend(tile_, parts_, Key{0}); leaf != kNoHandle; ++leaves) {
      const auto image = Parts::Leaf::template load<Load::settled>(tile_, parts_.leaf(leaf));
      require(image.low(tile_) == kMax<Key> || btree::descend(tile_, parts_, image.low(tile_)) == leaf,
              "the index lacks a leaf");
      leaf = image.next(tile_);
    }
    require(leaves == state.shape.leaves, "the leaves are miscounted");

    epoch_.collect_all(pool_.ref);
    u32 logged = 0;
    if constexpr (kVersioned) logged = parts_.history.state()->recorded;
    require(pool_.drain().size() + hoard_.size() + leaves + logged == kBlocks,
            "a block leaked, or was freed twice");
  }

  static constexpr u32 kBlocks = 100;
  Tile tile_;
  std::mt19937_64 random_{seed};
  TestPool<SlabRef> pool_{sizeof(Node<Key, K>), kBlocks, kBlocks};
  TestEpoch epoch_;
  Memory state_{sizeof(lw_tree_state)}, inner_{64 * sizeof(Node<Key, Handle>)},
      notes_{64 * sizeof(lw_inner_note)}, history_{sizeof(lw_history_state)};
  Memory log_{kBlocks * sizeof(lw_old_version)}, kept_{(kMostKept + 1) * sizeof(u64)};
  const Parts parts_ = make_parts();
  Map contents_;
  std::vector<Handle> hoard_;
  std::vector<std::vector<Event>> events_{kTiles};
  u32 base_ = 0, span_ = 0;
};

}  // namespace harness
