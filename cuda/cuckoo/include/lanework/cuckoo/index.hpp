// A cuckoo table whose keys live outside it, for use in kernels. It stores 32-bit row numbers under 32-bit
// fingerprints, and the caller says whether a row has the key that it means. Calls are made as in
// <lanework/cuckoo/cuckoo.hpp>.
#pragma once

#include <lanework/cuckoo/detail/write.hpp>
#include <lanework/hash/mixer.hpp>
#include <lanework/hash/xxhash.hpp>

namespace lanework::inline LW_BACKEND {

// Rows of keys: the counterpart of Rust's `KeyColumn` trait. Equal keys have equal hashes.
template <class C>
concept KeyColumn = requires(const C column, u64 row, u64 seed) {
  { column.size() } -> Same<u64>;
  { hash_of_row(column, row, seed) } -> Same<u64>;
  { rows_are_equal(column, row, column, row) } -> Same<bool>;
};

LW_DEVICE u64 hash_of_row(const ByteStringsRef& keys, u64 row, u64 seed) { return XxHash64(seed)(keys[row]); }

LW_DEVICE bool rows_are_equal(const ByteStringsRef& keys, u64 row, const ByteStringsRef& others,
                              u64 other_row) {
  return keys[row] == others[other_row];
}

namespace cuckoo {

using IndexTable = Table<u32, u32, Mixer>;

// Key 0's bucket is for one key, so no fingerprint is 0.
LW_DEVICE u32 fingerprint_of(u64 hash) { return greater(static_cast<u32>(hash >> 32 ^ hash), 1); }

// In each call, `hash` is the key's under `seed()`, and `has_key(row)` is called in single lanes, for rows
// with its fingerprint.
template <Phase P>
class IndexRef {
 public:
  LW_ANYWHERE IndexRef(const IndexTable& table, u64 seed) : table_(table), seed_(seed) {}

  LW_DEVICE u64 seed() const { return seed_; }

  template <class HasKey, TileLike T>
  LW_DEVICE Found<u32> get(T tile, u64 hash, HasKey has_key) const {
    return cuckoo::get<P>(tile.alone(), table_, fingerprint_of(hash), has_key);
  }

  // Makes `row` the key's row. Other tiles see what this one wrote before, so it may have written the row's
  // key.
  template <class HasKey, TileLike T>
  LW_DEVICE Written<u32> insert(T tile, u64 hash, u32 row, HasKey has_key) const
    requires(P == Phase::concurrent)
  {
    tile.alone().in_each_thread([] { atomic::fence_release(); });
    return write<Change::upsert>(tile.alone(), table_, fingerprint_of(hash), row, has_key);
  }

  template <class HasKey, TileLike T>
  LW_DEVICE Written<u32> insert_if_absent(T tile, u64 hash, u32 row, HasKey has_key) const
    requires(P == Phase::concurrent)
  {
    tile.alone().in_each_thread([] { atomic::fence_release(); });
    return write<Change::add>(tile.alone(), table_, fingerprint_of(hash), row, has_key);
  }

  template <class HasKey, TileLike T>
  LW_DEVICE Written<u32> erase(T tile, u64 hash, HasKey has_key) const
    requires(P == Phase::concurrent)
  {
    return write<Change::erase>(tile.alone(), table_, fingerprint_of(hash), 0, has_key);
  }

 private:
  IndexTable table_;
  u64 seed_;
};

}  // namespace cuckoo

using CuckooIndexReadRef = cuckoo::IndexRef<Phase::read>;
using CuckooIndexWriteRef = cuckoo::IndexRef<Phase::concurrent>;

}  // namespace lanework::inline LW_BACKEND
