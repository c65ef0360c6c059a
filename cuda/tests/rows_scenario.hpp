// Batches that repeat keys are written to a tiny row table that evicts. It must hold what a model does, and
// hand back exactly what it loses.
#pragma once

#include <lanework/rows/detail/places.hpp>
#include <lanework/rows/detail/read.hpp>
#include <lanework/rows/detail/write.hpp>
#include <map>
#include <numeric>

#include "parts.hpp"
#include "scheduler.hpp"

namespace harness {

// A row is one number.
class RowsScenario {
 public:
  void run() {
    rows::set_room(queue_.get(), table_, {rows_.address(), vacant_.address(), kCapacity});
    for (u32 step = 0; step < 6; ++step) {
      std::vector<u64> keys(1 + random_() % kCapacity);
      for (u64& key : keys) key = random_() % kKeys;
      random_() % 5 == 0 ? erase(keys) : write(keys, random_() % 3);
    }
    std::vector<u64> keys(kKeys);
    std::iota(keys.begin(), keys.end(), 0);
    u32 held[kKeys];
    u8 found[kKeys / 8];
    rows::get(queue_.get(), table_, &target_, keys.data(), {}, kKeys, held, found);
    for (const u64 key : keys) {
      require((found[key / 8] >> key % 8 & 1) == model_.count(key),
              "wrong answer: a key was lost, or stayed");
      require(!model_.contains(key) || held[key] == model_[key], "wrong answer: a row");
    }
    u64 faults;
    rows::count_faults(queue_.get(), table_, &target_, kCapacity, &faults);
    require(faults == 0, "wrong answer: a place is lost, or used twice");
  }

 private:
  static constexpr u32 kCapacity = 10, kKeys = 24, kBuckets = 8;

  void erase(const std::vector<u64>& keys) {
    rows::erase(queue_.get(), table_, &target_, keys.data(), keys.size());
    for (const u64 key : keys) model_.erase(key);
  }

  void write(const std::vector<u64>& keys, u32 kind) {
    u32 given[kCapacity], held[kCapacity], evicted_rows[kCapacity];
    u64 evicted_keys[kCapacity], evicted = 0;
    u8 found[divide_up(kCapacity, 8)];
    for (u32& row : given) row = static_cast<u32>(random_());
    const lw_rows_write batch{keys.data(), given, keys.size(), kind,         false,        {LW_RULE_ADD, {}},
                              sizeof(u32), held,  found,       evicted_keys, evicted_rows, &evicted};
    rows::write(queue_.get(), table_, &target_, &batch);

    for (u64 i = 0; i < evicted; ++i) {
      const auto lost = model_.extract(evicted_keys[i]);
      require(lost && lost.mapped() == evicted_rows[i], "wrong answer: an evicted row");
    }
    for (u64 i = 0; i < keys.size(); ++i) {
      if (kind == LW_ROWS_INSERT) model_[keys[i]] = given[i];
      if (kind == LW_ROWS_ADD) model_[keys[i]] += given[i];
      if (kind == LW_ROWS_GET_OR_INSERT)
        require(held[i] == model_.emplace(keys[i], given[i]).first->second, "wrong answer: a get-or-insert");
    }
    require(evicted == 0 || model_.size() == kCapacity, "wrong answer: too many were evicted");
  }

  std::mt19937_64 random_{seed};
  Memory buckets_{(kBuckets + 1) * LW_CUCKOO_BUCKET_BYTES}, flags_{kBuckets + 4},
      index_state_{sizeof(lw_cuckoo_state)}, homes_{sizeof(lw_cuckoo_homes) * (kBuckets + 1)}, refusals_{8};
  const rows::Index index_{{buckets_.address(), flags_.address(), index_state_.address(), homes_.address(),
                            refusals_.address(), kBuckets, 6},
                           Mixer(random_())};
  const lw_cuckoo_target target_{&index_, nullptr, {}};
  Memory state_{sizeof(lw_rows_state)}, rows_{kCapacity * sizeof(u32)}, vacant_{kCapacity * sizeof(u32)};
  const lw_rows_table table_{state_.address(), sizeof(u32), sizeof(u64), true};
  TestQueue queue_;
  std::map<u64, u32> model_;
};

}  // namespace harness
