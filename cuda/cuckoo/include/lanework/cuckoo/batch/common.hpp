// What the host's batched calls share.
#pragma once

#include <lanework/core/algorithms.hpp>
#include <lanework/cuckoo/detail/rule.hpp>
#include <lanework/cuckoo/index.hpp>
#include <lanework/tile/block.hpp>
#include <lanework/tile/launch.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

template <class Table>
const Table& table_at(const void* table) {
  return *static_cast<const Table*>(table);
}

// Equality for a table that holds its own keys.
struct OwnKeys {
  explicit OwnKeys(const lw_cuckoo_batch&) {}
  LW_DEVICE AnyValue of(u64) const { return {}; }
};

// Equality for a table of rows. A row past the stored keys matches nothing, so a short column is harmless.
template <KeyColumn Column>
class OutsideKeys {
 public:
  explicit OutsideKeys(const lw_cuckoo_batch& raw)
      : first_(raw.first_asked), is_given_(raw.stored_keys != nullptr) {
    if (!is_given_) return;
    stored_ = *static_cast<const Column*>(raw.stored_keys);
    asked_ = *static_cast<const Column*>(raw.asked_keys);
  }

  struct HasKey {
    const OutsideKeys& keys;
    u64 i;

    LW_DEVICE bool operator()(u64 row) const {
      return keys.is_given_ && row < keys.stored_.size() &&
             rows_are_equal(keys.stored_, row, keys.asked_, keys.first_ + i);
    }
  };

  LW_DEVICE HasKey of(u64 i) const { return {*this, i}; }

 private:
  Column stored_{}, asked_{};
  u64 first_;
  bool is_given_;
};

// A batch's columns, with their types.
template <class Table, class Equality>
struct Batch {
  using Key = typename Table::Key;
  using Value = typename Table::Value;

  explicit Batch(const lw_cuckoo_batch& raw)
      : keys(static_cast<const Key*>(raw.keys)),
        values(static_cast<const Value*>(raw.values)),
        count(raw.count),
        equality(raw) {}

  LW_DEVICE Value value(u64 i) const {
    if constexpr (Table::kHasValues)
      return values[i];
    else
      return 0;
  }

  const Key* keys;
  const Value* values;
  u64 count;
  Equality equality;
};

template <class Table>
Rule<typename Table::Value> rule_of(const lw_cuckoo_editor& editor) {
  return {static_cast<u32>(editor.rule.kind), KeyOrder<typename Table::Value>(editor.rule.order)};
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
