// Held snapshots are read by the real batched calls, beside bulk writes and their undoing, or beside
// concurrent writes. Each answer must be the snapshot's.
#pragma once

#include <lanework/mvbtree/export.hpp>
#include <map>

#include "parts.hpp"
#include "scheduler.hpp"

namespace harness {

template <AnyWord K, Word V>
class SnapshotScenario {
  using Parts = btree::Tree<K, V, btree::History, SlabRef, EpochRef>;
  using Contents = std::map<u32, V>;
  using Pairs = std::vector<std::pair<K, V>>;
  using Random = std::mt19937_64;

 public:
  void run_beside_bulk_writes() {
    run_beside({[this, random = Random(random_())]() mutable {
      for (u32 round = 0; round < kWorkScale && parts().state()->shape.leaves < kMostLeaves / 2; ++round) {
        const Contents before = contents_;
        const u64 snapshot = take_snapshot();
        for (u32 writes = 1 + random() % 2; writes > 0; --writes) {
          random() % 3 == 0 ? erase(random, true) : insert(random);
          let_others_run();
        }
        if (random() % 2 == 0) continue;
        const lw_status nowhere{};
        const Parts tree = parts();
        btree::undo<Parts>(TestQueue().get(), &tree, &nowhere, snapshot, kBlocks);
        contents_ = before;
      }
    }});
  }

  // For a program that interleaves the threads of each write.
  void run_bulk_writes_alone() {
    snapshots_.push_back({take_snapshot(), contents_});
    insert(random_), erase(random_, false), insert(random_);
    check_range(parts(), Parts::Moment::present(), contents_, 0, kMax<u32>, btree::kAllRows);
    TestQueue queue;
    check_range(parts(), moment_of(snapshots_.back(), parts(), queue), snapshots_.back().contents, 0,
                kMax<u32>, btree::kAllRows);
  }

  // Snapshots that end with their pins make stamps rise beside the readers, with and without copies.
  void run_beside_concurrent_writes() {
    Contents of_writers[2];
    std::vector<Body> writers;
    for (u32 w = 0; w < 2; ++w) {
      for (const auto& pair : contents_) of_writers[pair.first % 2].insert(pair);
      writers.push_back([&, w, tree = parts(), random = Random(random_())]() mutable {
        for (u32 call = 0; call < 12 * kWorkScale; ++call) {
          const u32 number = busy_number(random) / 2 * 2 + w;
          u32 pin = 0;
          const bool is_pinned = random() % 8 == 0;
          if (is_pinned) tree.history.open_snapshot(Tile{}, tree, pin);
          if (random() % 4 == 0) {
            btree::write<btree::Change::erase>(Tile{}, tree, key(number), 0);
            of_writers[w].erase(number);
          } else {
            btree::write<btree::Change::upsert>(Tile{}, tree, key(number), of_writers[w][number] = random());
          }
          if (is_pinned) tree.history.close_snapshot(Tile{}, tree, pin);
          let_others_run();
        }
      });
    }
    run_beside(writers, [&] { contents_ = of_writers[0], contents_.merge(of_writers[1]); });
  }

  // Leaves a history with jumps, perhaps with versions freed from its middle, and perhaps with merges.
  SnapshotScenario() {
    const Parts tree = parts();
    tree.state()->budget = {kMostLeaves, kBlocks};
    btree::plant(Tile{}, tree, pool_.ref.allocate());
    std::vector<u32> numbers;
    for (u32 i = 0; i < filled_; ++i) numbers.push_back(kGap * i);
    write(numbers, random_, false, true);
    for (u32 rounds = 1u << random_() % 4; rounds > 0; --rounds) {
      const u64 version = take_snapshot();
      snapshots_.push_back({version, contents_});
      if (random_() % 4 == 0) erase(random_, random_() % 2);
      if (random_() % 4 != 0) write({busy_number(random_), busy_number(random_)}, random_, false, true);
    }
    for (u32 drops = random_() % snapshots_.size(); drops > 0; --drops) {
      const u64 dropped = random_() % snapshots_.size();
      snapshots_.erase(snapshots_.begin() + dropped), held_.erase(held_.begin() + dropped);
    }
    const lw_status nowhere{};
    const Parts pruned = parts();
    btree::prune<Parts>(TestQueue().get(), &pruned, &nowhere, held_.data(), held_.size(), kBlocks);
  }

 private:
  // A large batch in one place splits a leaf's parent into pieces that are written in a step of their own.
  static constexpr u32 kBlocks = 2048, kMostLeaves = 600, kGap = 1024, kLargeBatch = 700,
                       kMostNumbers = 1200 * kGap;

  struct Snapshot {
    u64 version;
    Contents contents;
  };

  // Both halves of a wide key vary, so a torn one is out of order.
  static K key(u32 number) {
    if constexpr (kSame<K, btree::StringKey>) {
      return string_key(number);
    } else if constexpr (WideWord<K>) {
      return {~u64{number}, number};
    } else {
      return number;
    }
  }

  // Of 16 bytes. Many share their first 8, and so are compared through their records.
  static K string_key(u32 number) {
    static const auto records = [] {
      std::vector<u64> words(kMostNumbers + 2);
      for (u32 i = 0; i <= kMostNumbers; ++i) words[i + 1] = i;
      return words;
    }();
    number = lesser(number, kMostNumbers);
    K key = K::of(number / (8 * kGap), 16);
    key.set_record(&records[number]);
    return key;
  }

  Parts parts() const {
    const lw_host_clock clock{ticks_, held_.empty() ? 0 : held_.back() + 1,
                              held_.empty() ? kMax<u64> : held_.front()};
    return {{state_.address(), inner_.address(), notes_.address(),
             state_.address() + offsetof(lw_tree_state, refusals), kMostLeaves},
            btree::History({history_.address(), clock, log_.address(), 0, kBlocks, 0, true}),
            pool_.ref,
            epoch_.ref};
  }

  u64 take_snapshot() { return held_.emplace_back(ticks_++); }

  // Most writes and reads meet in a few leaves.
  u32 busy_number(Random& random) const { return busy_from_ + random() % busy_span_; }

  void write(const std::vector<u32>& numbers, Random& random, bool erases, bool keeps_leaves) {
    if (numbers.empty()) return;
    std::vector<K> keys;
    std::vector<V> values;
    for (const u32 number : numbers) {
      keys.push_back(key(number));
      erases ? void(contents_.erase(number)) : values.push_back(contents_[number] = random());
    }
    const Parts tree = parts();
    // A graph's replay checks its own room.
    const lw_tree_edit edit{
        {}, 0, random() % 4 == 0 ? LW_EDIT_CHECKED : LW_EDIT_ASSURED, kMax<u32>, keeps_leaves};
    const lw_tree_batch batch{nullptr, keys.data(), erases ? nullptr : values.data(),
                              nullptr, keys.size(), {}};
    const lw_sorted_batch unsorted{};
    btree::write_batch<Parts>(TestQueue().get(), &tree, &edit, &batch, &unsorted);
  }

  void insert(Random& random) {
    std::vector<u32> numbers(random() % 16 == 0 ? kLargeBatch : std::array{2, 8, 25, 70}[random() % 4]);
    const u32 first = busy_number(random), is_run = random() % 2;
    for (u32 i = 0; i < numbers.size(); ++i) numbers[i] = is_run ? first + i : busy_number(random);
    write(numbers, random, false, true);
  }

  void erase(Random& random, bool keeps_leaves) {
    std::vector<u32> numbers;
    const u32 most = 2u << random() % 5;
    for (auto at = contents_.lower_bound(busy_number(random)); at != contents_.end() && numbers.size() < most;
         ++at) {
      if (random() % 8 != 0) numbers.push_back(at->first);
    }
    write(numbers, random, true, keeps_leaves);
  }

  // It lasts as long as the queue.
  static typename Parts::Moment moment_of(const Snapshot& snapshot, const Parts& tree, TestQueue& queue) {
    const lw_moment moment{snapshot.version, reinterpret_cast<u64>(queue.get().scratch<K>(kMostLeaves)),
                           reinterpret_cast<u64>(queue.get().scratch<Handle>(kMostLeaves + 1)), kMostLeaves,
                           LW_MOMENT_BESIDE_WRITERS};
    btree::list_orphans<Parts>(queue.get(), &tree, &moment);
    return btree::History::Moment(moment);
  }

  void run_beside(const std::vector<Body>& writers, const Body& settle = [] {}) {
    std::atomic<size_t> writing{writers.size()};
    std::vector<Body> bodies;
    for (const Body& writer : writers)
      bodies.push_back([&] { writer(), writing.fetch_sub(1, std::memory_order_relaxed); });
    for (u32 reader = 0; reader < 2; ++reader) {
      bodies.push_back([&, tree = parts(), random = Random(random_())]() mutable {
        // The newest snapshot is the one that sees live leaves.
        const Snapshot& snapshot =
            snapshots_[random() % 2 ? snapshots_.size() - 1 : random() % snapshots_.size()];
        TestQueue lasting;
        const auto moment = moment_of(snapshot, tree, lasting);
        for (u32 reads = 0; reads < 60 * kWorkScale && writing.load(std::memory_order_relaxed) != 0;
             ++reads) {
          read(tree, moment, snapshot.contents, random);
          let_others_run();
        }
      });
    }
    run_together(bodies);
    settle();
    check_range(parts(), Parts::Moment::present(), contents_, 0, kMax<u32>, btree::kAllRows);
    u64 len = 0;
    for (const lw_tree_stripe& stripe : parts().state()->len) len += stripe.count;
    require(len == contents_.size(), "the pairs are miscounted");
  }

  void read(const Parts& tree, typename Parts::Moment moment, const Contents& contents,
            Random& random) const {
    const u32 number = busy_number(random);
    if (filled_ > kLargeBatch && random() % 2 == 0) {
      const lw_tree_page page{random() % 2 ? kMax<u64> : filled_ - random() % 200, random() % 2};
      return check_range(tree, moment, contents, random() % (40 * kGap), kGap * (filled_ - random() % 40),
                         page);
    }
    if (random() % 2 == 0) {
      const lw_tree_page page{random() % 2 ? kMax<u64> : 1 + random() % 20, random() % 2};
      return check_range(tree, moment, contents, number - lesser<u32>(number, random() % (8 * kGap)),
                         number + random() % (8 * kGap), page);
    }
    const auto near = contents.lower_bound(number);
    const u32 wanted = near != contents.end() && random() % 2 ? near->first : number;
    const K asked = key(wanted);
    V value = 0;
    u8 validity = 0;
    const lw_tree_batch batch{nullptr, &asked, nullptr, nullptr, 1, {}};
    const lw_tree_answers answers{&validity, nullptr, nullptr, &value, nullptr};
    btree::get_batch<Parts>(TestQueue().get(), &tree, &moment, &batch, &answers);
    require(validity == contents.count(wanted) && (validity == 0 || value == contents.at(wanted)),
            "wrong answer: a get is not the snapshot's");
  }

  static void check_range(const Parts& tree, typename Parts::Moment moment, const Contents& contents,
                          u32 from, u32 to, lw_tree_page page) {
    Pairs expected, seen;
    for (auto at = contents.lower_bound(from); at != contents.upper_bound(to); ++at)
      expected.emplace_back(key(at->first), at->second);
    if (page.is_descending) std::reverse(expected.begin(), expected.end());
    expected.resize(lesser<u64>(expected.size(), page.limit));

    TestQueue queue;
    const K ends[] = {key(from), key(to)};
    u64 offsets[2];
    const lw_tree_batch batch{nullptr, ends, nullptr, ends + 1, 1, {}};
    lw_tree_rows rows{offsets, nullptr, nullptr, 0, true};
    btree::range_batch<Parts>(queue.get(), &tree, &moment, &batch, &page, &rows);
    for (u64 row = 0; row < rows.room; ++row)
      seen.emplace_back(static_cast<K*>(rows.keys)[row], static_cast<V*>(rows.values)[row]);
    require(seen == expected, "wrong answer: a range is not the snapshot's");
  }

  Random random_{seed};
  // From one leaf, through a parent that is about to split, to enough for long ranges.
  const u32 filled_ = seed % 16 == 0 ? 1100 : std::array{0, 12, 40, 130, 140}[random_() % 5];
  const u32 busy_span_ = kGap << random_() % 6, busy_from_ = kGap * (random_() % (filled_ + 1));
  TestPool<SlabRef> pool_{sizeof(Node<K, V>), kBlocks, kBlocks};
  TestEpoch epoch_;
  Memory state_{sizeof(lw_tree_state)}, inner_{btree::inner_nodes_for(kMostLeaves) * sizeof(Node<K, Handle>)},
      notes_{btree::inner_nodes_for(kMostLeaves) * sizeof(lw_inner_note)}, history_{sizeof(lw_history_state)},
      log_{kBlocks * sizeof(lw_old_version)};
  u64 ticks_ = 0;
  std::vector<u64> held_;
  std::vector<Snapshot> snapshots_;
  Contents contents_;
};

}  // namespace harness
