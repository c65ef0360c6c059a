// Writers add checksummed entries, some under the same keys, while cursors walk the list in both directions.
#pragma once

#include <lanework/skiplist/skiplist.hpp>
#include <set>
#include <string>

#include "parts.hpp"
#include "scheduler.hpp"

namespace harness {

class SkipListScenario {
 public:
  SkipListScenario() {
    header_.capacity = 512;
    for (u32 level = 0; level < skiplist::kLevels; ++level) {
      header_.heads[level] = pool_.ref.allocate();
      *static_cast<skiplist::Node*>(pool_.ref.address(header_.heads[level])) = {
          0, kNoHandle, level > 0 ? header_.heads[level - 1] : 0};
    }
  }

  void run() {
    run_together({[&] { write(0); }, [&] { write(1); }, [&] { write(2); }, [&] { read(); }, [&] { read(); }});
    std::set<u32> keys;
    for (u32 key = 0; key < kKeys; ++key) {
      require(additions_[key] == (done_[key] != 0), "wrong answer: a key wasn't added exactly once");
      if (done_[key] != 0) keys.insert(key);
    }
    require(walk(true) == keys && walk(false) == keys && header_.len == keys.size(),
            "wrong answer: the contents");
  }

 private:
  static constexpr u32 kKeys = 24, kSteps = 10;

  static std::string name(u32 key) { return std::string(9 + key, 'k'); }
  static Bytes bytes(const std::string& text) {
    return {reinterpret_cast<const u8*>(text.data()), text.size()};
  }
  static bool is_whole(u64 value, u32 key) { return value >> 8 == Mixer(2)(key) >> 8; }

  void write(u32 writer) {
    std::mt19937_64 random(seed * 3 + writer);
    for (u32 step = 0; step < kSteps; ++step) {
      let_others_run();
      const u32 key = random() % kKeys;
      const Written<u64> written = list_.insert(Solo{}, bytes(name(key)), Mixer(2)(key) >> 8 << 8 | writer);
      require(!written.full && (!written.existed || is_whole(written.previous, key)),
              "wrong answer: an insert");
      additions_[key] += !written.existed;
      done_[key].store(1, std::memory_order_release);
      require(is_whole(list_.get(Solo{}, bytes(name(key))).value, key),
              "wrong answer: a get missed its own insert");
    }
  }

  std::set<u32> walk(bool goes_up) const {
    std::set<u32> seen;
    auto cursor = list_.cursor(Solo{});
    for (goes_up ? cursor.first() : cursor.last(); cursor.is_valid();
         goes_up ? cursor.next() : cursor.previous()) {
      const u32 key = static_cast<u32>(cursor.key().size) - 9;
      require(key < kKeys && cursor.key() == bytes(name(key)) && is_whole(cursor.value(), key),
              "wrong answer: an entry was partial");
      require(seen.empty() || (goes_up ? key > *seen.rbegin() : key < *seen.begin()),
              "wrong answer: a cursor went backward");
      seen.insert(key);
    }
    return seen;
  }

  void read() const {
    for (u32 round = 0; round < 4; ++round) {
      let_others_run();
      std::vector<u32> before;
      for (u32 key = 0; key < kKeys; ++key) {
        if (done_[key].load(std::memory_order_acquire)) before.push_back(key);
      }
      const std::set<u32> seen = walk(round % 2 == 0);
      for (const u32 key : before) require(seen.contains(key), "wrong answer: a cursor missed an entry");
    }
  }

  TestPool<SlabRef> pool_{sizeof(skiplist::Node), 256, 256};
  Memory arena_{8 * 512};
  lw_skiplist_header header_{};
  u64 refusals_ = 0;
  const SkipListWriteRef<Bytes, u64, Ascending, SlabRef> list_{
      {reinterpret_cast<u64>(&header_), arena_.address(), seed, reinterpret_cast<u64>(&refusals_)},
      pool_.ref};
  std::atomic<u32> done_[kKeys]{}, additions_[kKeys]{};
};

}  // namespace harness
