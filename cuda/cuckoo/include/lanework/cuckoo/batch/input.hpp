// A batched call's table and columns, as its kernels take them.
#pragma once

#include <lanework/core/hardware.hpp>
#include <lanework/cuckoo/index.hpp>
#include <lanework/tile/block.hpp>
#include <lanework/tile/launch.hpp>

namespace lanework::inline LW_BACKEND::cuckoo {

struct FingerprintKeys;

template <class Table>
const Table& table_at(const void* table) {
  return *static_cast<const Table*>(table);
}

template <class Table>
LW_ANYWHERE Table* table_after(lw_cuckoo_root* root) {
  return reinterpret_cast<Table*>(root + 1);
}

// Where a kernel gets the table from. A CUDA graph's arguments are frozen and it outlives rehashes, so its
// kernels read the table's description from device memory, after the `root`. Others get it by value.
template <class Table>
class TableSource {
 public:
  explicit TableSource(const Table& table) : given_(table) {}
  explicit TableSource(const lw_cuckoo_target& target)
      : given_(table_at<Table>(target.table)), root_(target.root) {}

  LW_DEVICE Table table() const { return root_ ? *table_after<Table>(root_) : given_; }

  // Whether this is a replay for which the table has no room.
  LW_DEVICE bool is_refused(const Table& table) const { return root_ && table.state()->is_refused; }

 private:
  Table given_;
  lw_cuckoo_root* root_ = nullptr;
};

// Equality for a table that holds its own keys.
struct OwnKeys {
  LW_DEVICE AnyValue of(u64) const { return {}; }
};

// Equality for an index, as in <lanework/cuckoo/index.hpp>. A row past the stored keys matches nothing, so a
// short column is harmless.
template <KeyColumn Column>
struct ExternalKeys {
  Column stored{}, asked{};
  u64 first_asked = 0;
  // A rehash has no columns, and needs none: its keys all differ.
  bool has_columns = false;

  struct HasKey {
    const ExternalKeys& keys;
    u64 i;

    LW_DEVICE bool operator()(u64 row) const {
      return keys.has_columns && row < keys.stored.size() &&
             rows_are_equal(keys.stored, row, keys.asked, keys.first_asked + i);
    }
  };

  LW_DEVICE HasKey of(u64 i) const { return {*this, i}; }
};

// For an index, the keys are fingerprints and the values are rows.
template <class Table, class Equality>
struct Batch {
  const typename Table::Key* keys;
  const typename Table::Value* values;
  u64 count;
  Equality equality{};
  // If only the device knows the count, it is what this has beyond `before`, up to `count`.
  const u64* total = nullptr;
  u64 before = 0;

  LW_DEVICE u64 size() const { return total ? lesser(*total - lesser(*total, before), count) : count; }
  LW_DEVICE typename Table::Value value(u64 i) const { return Table::kHasValues ? values[i] : 0; }
  LW_DEVICE typename Table::Slot entry(u64 i) const {
    return Table::Slot::of(Table::stored(keys[i]), value(i));
  }

  // Not for an index.
  Batch slice(u64 first, u64 most) const {
    return {keys + first,  values ? values + first : nullptr, lesser(count - first, most), equality, total,
            before + first};
  }
};

// Calls `body(i)` for each of a batch's elements. A count that only the device knows is often far below its
// bound, so fewer threads then take turns.
template <class Name, class Batch, class Body>
void for_each_element(Queue queue, Batch batch, Body body) {
#if LW_CUDA
  const u64 threads =
      batch.total ? lesser<u64>(batch.count, hardware().scaled_by_multiprocessors(2048) * 256) : batch.count;
  queue.for_each<Name>(threads, [=] LW_LAMBDA(u64 first) {
    LW_NO_UNROLL
    for (u64 i = first, size = batch.size(); i - lane_in_warp() < size; i += threads) {
      if (i < size) body(i);
      // After a loop on an atomic, a warp's threads would otherwise stay apart for all their later turns.
      __syncwarp();
    }
  });
#else
  queue.for_each<Name>(batch.size(), body);
#endif
}

// The most elements for which a direct write, or an index, takes scratch memory.
inline constexpr u64 kSliceElements = LW_CUDA ? 1 << 24 : 1 << 18;

template <class Table>
Batch<Table, OwnKeys> batch_of(const lw_cuckoo_batch& raw) {
  return {static_cast<const typename Table::Key*>(raw.keys),
          static_cast<const typename Table::Value*>(raw.values), raw.count};
}

template <KeyColumn Column>
void take_fingerprints(Queue queue, Column column, u64 seed, u64 first, u64 count, u32* fingerprints,
                       u32* rows) {
  queue.for_each<FingerprintKeys>(count, [=] LW_LAMBDA(u64 i) {
    fingerprints[i] = fingerprint_of(hash_of_row(column, first + i, seed));
    rows[i] = static_cast<u32>(first + i);
  });
}

// Cuts a batch into slices. It takes its scratch memory when it is made.
template <class Table, class Equality>
class Slicer {
 public:
  Slicer(Queue queue, const lw_cuckoo_batch& raw)
      : queue_(queue), raw_(raw), columns_(kHasOwnKeys ? nullptr : queue.scratch<u32>(2 * most())) {}

  u64 count() const { return raw_.count; }
  u64 most() const { return lesser(raw_.count, kSliceElements); }

  // Calls `work(Batch, first)` for each slice.
  template <class Work>
  void for_each(Work work) const {
    for (u64 first = 0; first < raw_.count; first += kSliceElements) work(slice_at(first), first);
  }

 private:
  static constexpr bool kHasOwnKeys = kSame<Equality, OwnKeys>;

  Batch<Table, Equality> slice_at(u64 first) const {
    if constexpr (kHasOwnKeys) {
      return batch_of<Table>(raw_).slice(first, kSliceElements);
    } else {
      using Column = decltype(Equality::stored);
      const Equality equality{*static_cast<const Column*>(raw_.stored_keys),
                              *static_cast<const Column*>(raw_.asked_keys), raw_.first_asked + first, true};
      const u64 count = lesser(raw_.count - first, kSliceElements);
      take_fingerprints(queue_, equality.asked, raw_.fingerprint_seed, equality.first_asked, count, columns_,
                        columns_ + most());
      return {columns_, columns_ + most(), count, equality};
    }
  }

  Queue queue_;
  lw_cuckoo_batch raw_;
  u32* columns_;
};

LW_DEVICE bool is_set(const u32* bitmap, u64 i) { return bitmap[i / 32] >> i % 32 & 1; }

LW_DEVICE void set_bit(u32* bitmap, u64 i) {
  const Peers peers(bitmap + i / 32);
  const u32 bits = static_cast<u32>(peers.bitwise_or(1u << i % 32));
  if (peers.leads()) GlobalMemory::set_bits(bitmap + i / 32, bits);
}

// The part of a bitmap, which may be null, for the slice that starts at `first`.
template <class T>
T* bits_from(T* bitmap, u64 first) {
  return bitmap ? bitmap + first / 32 : nullptr;
}

}  // namespace lanework::inline LW_BACKEND::cuckoo
