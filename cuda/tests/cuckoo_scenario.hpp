// A few tiles make random calls on a tiny, nearly full cuckoo map, and each key's history must be
// linearizable.
#pragma once

#include <lanework/bench/linearizability.hpp>
#include <lanework/cuckoo/batch/displace.hpp>
#include <lanework/cuckoo/cuckoo.hpp>

#include "parts.hpp"
#include "scheduler.hpp"

namespace harness {

using namespace lanework::bench;

template <Word K, TileLike T>
class CuckooScenario {
  using Ref = CuckooMapWriteRef<K, K>;
  using Table = typename Ref::Parts;
  static constexpr u32 kTiles = 4, kCalls = 24 * kWorkScale, kMostBuckets = 5;
  using Histories = std::vector<std::vector<Event>>;

 public:
  void run() {
    Map start;
    // In every other run, some keys start far from their buckets.
    for (K key = 0; key < keys_; ++key) {
      if (seed % 2 == 1 && key % 4 == 1 ? spill(key) : !map_.insert(tile_, key, key).full) start[key] = key;
    }
    std::vector<Body> bodies;
    for (u32 t = 0; t < kTiles; ++t) {
      bodies.push_back([this, t, random = std::mt19937_64(random_())]() mutable {
        for (u32 call = 0; call < kCalls; ++call) {
          let_others_run();
          t < writers_ ? write(events_[t], random, (t + 1) * 1000 + call)
                       : read(events_[t], random() % keys_);
        }
      });
    }
    run_together(bodies);

    u64 len = 0;
    for (K key = 0; key < keys_; ++key) {
      read(events_[kTiles], key);
      len += events_[kTiles].back().rows.size();
      const Histories history = history_of(key);
      histories.note(has_overlap(history));
      require(Linearizer(history).can_start_from(start), "wrong answer: a key's history is not linearizable");
    }
    check_bookkeeping(len);
  }

  // One key goes back and forth between its buckets. Random calls seldom move a key twice during one get.
  void run_with_restless_key() {
    const K key = 1;
    const cuckoo::Place place = table_.place(key);
    map_.insert(tile_, key, 0);
    std::vector<Body> bodies(kTiles - 1, [&] {
      for (u32 call = 0; call < kCalls; ++call) {
        let_others_run();
        require(map_.get(tile_, key).found, "wrong answer: a get missed a key that was moving");
      }
    });
    bodies.push_back([&] {
      for (u32 call = 0, from = place.home; call < kCalls; ++call, from = place.other_than(from)) {
        let_others_run();
        const bool has_moved = cuckoo::lock_and_move(tile_, table_, from, {0, place.other_than(from)});
        require(has_moved == (bucket_count_ > 1), "the key didn't move");
      }
    });
    run_together(bodies);
    check_bookkeeping(1);
  }

  // Tiles add to one key while it moves, and is erased. No unit may be lost, or counted twice.
  void run_with_hot_key() {
    const K key = 1;
    const cuckoo::Place place = table_.place(key);
    u64 erased = 0;
    std::vector<Body> bodies(kTiles - 1, [&] {
      for (u32 call = 0; call < kCalls; ++call) {
        let_others_run();
        map_.insert_or_reduce(tile_, key, 1, Reduction::add);
      }
    });
    bodies.push_back([&] {
      for (u32 call = 0, from = place.home; call < kCalls; ++call, from = place.other_than(from)) {
        let_others_run();
        cuckoo::lock_and_move(tile_, table_, from, {0, place.other_than(from)});
        if (call % 4 == 3) erased += map_.erase(tile_, key).previous;
      }
    });
    run_together(bodies);
    require(erased + map_.erase(tile_, key).previous == (kTiles - 1) * kCalls,
            "wrong answer: an add was lost");
    check_bookkeeping(0);
  }

  // The batches' steps without locks. All threads bring the same keys, which claim, displace and spill until
  // the table is full or has them all. Then they erase the odd ones.
  void run_with_claims() {
    const auto claimer = cuckoo::claimer_of(table_);
    const cuckoo::AnyValue any;
    std::vector<K> all, crowded;
    for (K key = 0; key < keys_; ++key) all.push_back(key);
    const auto note_added = [&] { atomic::add<Order::relaxed>(&table_.stripe()->added, 1); };
    const auto claim = [&](K key, bool spills) {
      auto claimed = claimer.find_or_claim(table_.place(key), entry_of(key), any);
      if (spills && !claimed.slot) claimed = claimer.spill(table_.place(key), entry_of(key), any);
      if (!claimed.is_new) return;
      claimer.fill(claimed.slot, entry_of(key));
      note_added();
    };
    const auto count_present = [&] {
      u64 len = 0;
      for (const K key : all) {
        const Found<K> got = map_.get(tile_, key);
        require(!got.found || got.value == key, "wrong answer: a key has another's value");
        len += got.found;
      }
      check_bookkeeping(len);
      return len;
    };

    // Erasing some keys leaves room in the buckets that the residents of others can move to.
    for (const K key : all) map_.insert(tile_, key, key);
    for (const K key : all) {
      if (table_.place(key).home == 0 || key % 3 == 0) map_.erase(tile_, key);
    }
    on_each_key(all, [&](K key) { claim(key, false); });
    const u64 claimed = count_present();
    std::copy_if(all.begin(), all.end(), std::back_inserter(crowded),
                 [&](K key) { return !map_.contains(tile_, key); });
    on_each_key(crowded, [&](K key) {
      const u32 stuck =
          key % 2 == 0 ? 0 : count_stuck_residents(Tile{}, table_, table_.place(key), table_.stored(key));
      if (displace_resident(table_, table_.place(key), entry_of(key), any, stuck) ==
          cuckoo::Displacement::added)
        note_added();
    });
    require(count_present() >= claimed, "wrong answer: a resident was lost");
    on_each_key(crowded, [&](K key) { claim(key, true); });
    require(count_present() == lesser<u64>(keys_, bucket_count_ * Table::kSlots + 1),
            "wrong answer: a key found no slot");

    on_each_key(all, [&](K key) {
      auto* slot = claimer.find(table_.place(key), table_.stored(key), any);
      if (key % 2 == 1 && slot && claimer.erase(slot))
        atomic::add<Order::relaxed>(&table_.stripe()->removed, 1);
    });
    for (K key = 1; key < keys_; key += 2)
      require(!map_.contains(tile_, key), "wrong answer: an erased key is left");
    count_present();
  }

 private:
  static typename Table::Slot entry_of(K key) { return Table::Slot::of(Table::stored(key), key); }

  bool spill(K key) const {
    const auto claimer = cuckoo::claimer_of(table_);
    auto* slot = claimer.spill(table_.place(key), entry_of(key), cuckoo::AnyValue{}).slot;
    if (slot == nullptr) return false;
    claimer.fill(slot, entry_of(key));
    ++table_.stripe()->added;
    return true;
  }

  template <class Work>
  void on_each_key(const std::vector<K>& keys, Work work) {
    std::vector<Body> bodies;
    for (u32 t = 0; t < kTiles; ++t) {
      bodies.push_back([&, first = random_() % 3] {
        for (size_t i = 0; i < keys.size(); ++i) {
          let_others_run();
          work(keys[(first + i) % keys.size()]);
        }
      });
    }
    run_together(bodies);
  }

  void read(std::vector<Event>& events, K key) const {
    Event event{Kind::range, key, key, {}, now(), 0};
    if (const Found<K> got = map_.get(tile_, key); got.found) event.rows = {{key, got.value}};
    event.ended = now();
    events.push_back(event);
  }

  void write(std::vector<Event>& events, std::mt19937_64& random, K value) const {
    const Kind kinds[] = {Kind::insert, Kind::insert_if_absent, Kind::add, Kind::erase};
    const K key = random() % keys_;
    Event event{kinds[random() % 4], key, value, {}, now(), 0};
    const Written<K> written = event.kind == Kind::insert ? map_.insert(tile_, key, value)
                               : event.kind == Kind::add
                                   ? map_.insert_or_reduce(tile_, key, value, Reduction::add)
                               : event.kind == Kind::erase ? map_.erase(tile_, key)
                                                           : map_.insert_if_absent(tile_, key, value);
    if (written.existed) event.rows = {{key, written.previous}};
    event.ended = now();
    if (!written.full) events.push_back(event);
  }

  Histories history_of(K key) const {
    Histories histories(events_.size());
    for (size_t t = 0; t < events_.size(); ++t) {
      std::copy_if(events_[t].begin(), events_[t].end(), std::back_inserter(histories[t]),
                   [&](const Event& event) { return event.key == key; });
    }
    return histories;
  }

  void check_bookkeeping(u64 len) const {
    u64 stored = 0, counted = 0;
    for (u32 slot = 0; slot < (bucket_count_ + 1) * Table::kSlots; ++slot)
      stored += !table_.slots(0)[slot].is_empty();
    for (u32 i = 0; i < LW_CUCKOO_COUNT_STRIPES; ++i) {
      const lw_cuckoo_stripe& stripe = table_.state()->stripes[i];
      counted += stripe.added - stripe.removed;
    }
    require(stored == len, "wrong answer: a key is stored twice, or out of reach");
    require(counted == len, "the pairs are miscounted");
  }

  T tile_;
  std::mt19937_64 random_{seed};
  const u32 bucket_count_ = seed % 16 == 0 ? 1 : 3 + random_() % (kMostBuckets - 2),
            writers_ = 2 + random_() % 3;
  // A quarter are absent at any time, so these keep the table about full, and keys move both ways.
  const u32 keys_ = bucket_count_ * Table::kSlots * (4 + random_() % 2) / 4;
  Memory buckets_{(kMostBuckets + 1) * LW_CUCKOO_BUCKET_BYTES}, flags_{8}, state_{sizeof(lw_cuckoo_state)},
      homes_{sizeof(lw_cuckoo_homes) * (kMostBuckets + 1)}, refusals_{8};
  const Table table_{{buckets_.address(), flags_.address(), state_.address(), homes_.address(),
                      refusals_.address(), bucket_count_, 6},
                     Mixer(random_())};
  const Ref map_{table_};
  Histories events_{kTiles + 1};
};

}  // namespace harness
