// A row table is an array of rows, and a cuckoo map from each key to an *entry*: its row's place in the
// array, and a stamp of when it was last used. The stamp is in the slot that a lookup has just read, so
// keeping it costs no other trip to memory. Rows never move when keys do.
#pragma once

#include <lanework/rows/abi.h>
#include <lanework/cuckoo/batch/claim.hpp>
#include <lanework/cuckoo/batch/input.hpp>

namespace lanework::inline LW_BACKEND::rows {

using Index = cuckoo::Table<u64, u64, Mixer>;
using IndexSource = cuckoo::TableSource<Index>;

inline constexpr u32 kNoPlace = kMax<u32>;

LW_DEVICE u64 entry_of(u32 place, u32 stamp) { return u64{stamp} << 32 | place; }
LW_DEVICE u32 place_in(u64 entry) { return static_cast<u32>(entry); }
LW_DEVICE u32 stamp_in(u64 entry) { return static_cast<u32>(entry >> 32); }

inline const lw_cuckoo_target& target_at(const void* index) {
  return *static_cast<const lw_cuckoo_target*>(index);
}

// A slot of the index, which may be in key 0's bucket.
LW_DEVICE u64 key_in(const Index& index, u64 bucket, Index::Slot slot) {
  return bucket == index.raw.bucket_count ? 0 : slot.key();
}

struct Table : lw_rows_table {
  LW_DEVICE lw_rows_state& own() const { return *at_address<lw_rows_state>(state); }
  LW_DEVICE u32 now() const { return static_cast<u32>(own().clock); }
  LW_DEVICE u32* vacant() const { return at_address<u32>(own().room.vacant); }

  template <class Unit>
  LW_DEVICE Unit* row(u32 place) const {
    return at_address<Unit>(own().room.rows + place * row_bytes);
  }

  LW_DEVICE u64 key_at(const void* keys, u64 i) const {
    return key_bytes == 8 ? static_cast<const u64*>(keys)[i] : static_cast<const u32*>(keys)[i];
  }

  LW_DEVICE void put_key(void* keys, u64 i, u64 key) const {
    if (key_bytes == 8) {
      static_cast<u64*>(keys)[i] = key;
    } else {
      static_cast<u32*>(keys)[i] = static_cast<u32>(key);
    }
  }

  // Its place, or `kNoPlace`. No key comes or goes beside this.
  LW_DEVICE u32 find(const Index& index, u64 key, bool is_use) const {
    Index::Slot* slot = claimer_of(index).find(index.place(key), index.stored(key), cuckoo::AnyValue{});
    if (slot == nullptr) return kNoPlace;
    const u64 entry = GlobalMemory::load(Index::value_of(slot));
    if (is_use && evicts && stamp_in(entry) != now())
      GlobalMemory::store(Index::value_of(slot), entry_of(place_in(entry), now()));
    return place_in(entry);
  }
};

// One thread's share of a row, which is copied in *units* of 4 to 16 bytes.
struct Part {
  u32 first, end, step;

  template <class F>
  LW_DEVICE void each(F f) const {
    LW_NO_UNROLL
    for (u32 unit = first; unit < end; unit += step) f(unit);
  }
};

// Calls `body(i, Part)` with parts that cover each of `count` rows. Neighbouring threads get neighbouring
// units.
template <class Name, class Body>
void for_each_part(Queue queue, u64 count, u64 row_units, Body body) {
  const u32 units = static_cast<u32>(row_units), lanes = LW_CUDA ? power_of_two_from(lesser(units, 64)) : 1;
  const u32 shift = __builtin_ctz(lanes);
  queue.for_each<Name>(
      count << shift,
      [=] LW_LAMBDA(u64 thread) {
        body(thread >> shift, Part{static_cast<u32>(thread) & (lanes - 1), units, lanes});
      },
      divide_up(1 << 16, units));
}

using WideUnit = Chunk<u32>;

// Whether rows can be copied in `WideUnit`s.
template <class... Pointers>
bool is_aligned(const Table& table, Pointers... pointers) {
  return (table.row_bytes | ... | reinterpret_cast<u64>(pointers)) % sizeof(WideUnit) == 0;
}

}  // namespace lanework::inline LW_BACKEND::rows
