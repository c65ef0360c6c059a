// The ids of rows, and the sets of rows that come from them.
#pragma once

#include <lanework/core/algorithms.hpp>
#include <lanework/core/peers.hpp>
#include <lanework/hash/mixer.hpp>
#include <lanework/hash/xxhash.hpp>
#include <lanework/vector/detail/row_set.hpp>

namespace lanework::inline LW_BACKEND::vector {

// The kernels' names.
struct GatherIds;
struct GatherNumbers;
struct GatherText;
struct NumberRows;
struct SetRowBits;
struct KeepLiveRows;
struct FindNumbersInUse;
struct FindRowsInBitset;

// A `KeyColumn`. An id has only one form, so ids of different kinds differ.
struct Ids : lw_vector_ids {
  LW_ANYWHERE u64 size() const { return count; }
  LW_DEVICE u8& kind(u64 row) const { return at_address<u8>(kinds)[row]; }
  LW_DEVICE u64& low_word(u64 row) const { return at_address<u64>(low)[row]; }

  LW_DEVICE lw_vector_id operator[](u64 row) const {
    const bool is_uuid = kind(row) == LW_ID_UUID || kind(row) == LW_ID_UPPER_UUID;
    return {kind(row), low_word(row), is_uuid ? at_address<u64>(high)[row] : 0};
  }

  LW_DEVICE Bytes text_of(u64 place) const {
    return {at_address<u8>(text) + (place & low_bits(LW_ID_TEXT_OFFSET_BITS)),
            place >> LW_ID_TEXT_OFFSET_BITS};
  }
};

LW_DEVICE u64 hash_of_row(const Ids& ids, u64 row, u64 seed) {
  const lw_vector_id id = ids[row];
  if (id.kind == LW_ID_TEXT) return XxHash64(seed)(ids.text_of(id.low));
  return Mixer(Mixer(seed)(id.high) + id.kind)(id.low);
}

LW_DEVICE bool rows_are_equal(const Ids& ids, u64 row, const Ids& others, u64 other_row) {
  const lw_vector_id a = ids[row], b = others[other_row];
  if (a.kind != b.kind) return false;
  return a.kind == LW_ID_TEXT ? ids.text_of(a.low) == others.text_of(b.low)
                              : a.low == b.low && a.high == b.high;
}

inline void gather_ids(Queue queue, const lw_vector_ids* raw, const u32* rows, u64 count,
                       lw_vector_id* gathered) {
  const Ids ids{*raw};
  queue.for_each<GatherIds>(count, [=] LW_LAMBDA(u64 i) { gathered[i] = ids[rows[i]]; });
}

inline void gather_numbers(Queue queue, const lw_vector_ids* raw, const u32* rows, u64 count, u64 most,
                           u64* numbers, u32* are_numbers) {
  const Ids ids{*raw};
  u32* has_others = queue.zeroed<u32>(1);
  queue.for_each<GatherNumbers>(count, [=] LW_LAMBDA(u64 i) {
    numbers[i] = ids.low_word(rows[i]);
    if (ids.kind(rows[i]) != LW_ID_NUMBER || numbers[i] > most) atomic::store<Order::relaxed>(has_others, 1);
  });
  *are_numbers = !queue.read(has_others);
}

inline void gather_text(Queue queue, const lw_vector_ids* raw, const u64* pieces, u64 count, u8* text) {
  const Ids ids{*raw};
  queue.for_each<GatherText>(count, [=] LW_LAMBDA(u64 i) {
    const Bytes id = ids.text_of(pieces[2 * i]);
    for (u64 byte = 0; byte < id.size; ++byte) text[pieces[2 * i + 1] + byte] = id.data[byte];
  });
}

inline void number_rows(Queue queue, const lw_vector_ids* raw, const lw_vector_run* runs, u64 run_count,
                        u64 first, u64 count) {
  const Ids ids{*raw};
  queue.for_each<NumberRows>(count, [=] LW_LAMBDA(u64 i) {
    const u64 row = first + i;
    const lw_vector_run run =
        runs[partition_point(1, run_count, [&](u64 j) { return runs[j].first_row <= row; }) - 1];
    if (row - run.first_row >= run.count) return;
    ids.kind(row) = LW_ID_NUMBER;
    ids.low_word(row) = run.first_number + (row - run.first_row);
  });
}

inline void set_bits(Queue queue, const u32* rows, u64 count, u32* bitmap) {
  queue.for_each<SetRowBits>(count, [=] LW_LAMBDA(u64 i) {
    atomic::fetch_or<Order::relaxed>(bitmap + rows[i] / 32, 1u << rows[i] % 32);
  });
}

inline void keep_live(Queue queue, const u32* rows, const u8* validity, u64 count,
                      const lw_vector_row_set* raw, u64 first_own, void** kept, u64* found) {
  const RowSet live{*raw};
  u32* out = queue.result<u32>(count);
  u64* total = queue.zeroed<u64>(1);
  queue.for_each<KeepLiveRows>(count, [=] LW_LAMBDA(u64 i) {
    const bool is_valid = validity == nullptr || (validity[i / 8] >> i % 8 & 1);
    const bool counts = is_valid && rows[i] != first_own + i && live.has(rows[i]);
    out[i] = counts ? rows[i] : kMax<u32>;
    if (counts) count_together<Order::relaxed, 1>(total);
  });
  *kept = out;
  *found = queue.read(total);
}

inline void numbers_in_use(Queue queue, const lw_vector_ids* raw, const lw_vector_row_set* live_rows,
                           u64 least, u64 end, void** numbers, u64* found) {
  const Ids ids{*raw};
  const RowSet live{*live_rows};
  // The first pass only counts.
  u64* out = nullptr;
  for (u32 pass = 0; pass < 2; ++pass) {
    u64* total = queue.zeroed<u64>(1);
    queue.for_each<FindNumbersInUse>(ids.size(), [=] LW_LAMBDA(u64 row) {
      if (ids.kind(row) != LW_ID_NUMBER || ids.low_word(row) - least >= end - least || !live.has(row)) return;
      const u64 place = take_ticket<Order::relaxed>(total);
      if (out) out[place] = ids.low_word(row);
    });
    *found = queue.read(total);
    if (!out) *numbers = out = queue.result<u64>(*found);
    if (*found == 0) return;
  }
}

inline void rows_in_bitset(Queue queue, const lw_vector_ids* raw, const lw_vector_row_set* live_rows,
                           const u8* bitset, u64 bytes, void** bitmap, u64* found) {
  const Ids ids{*raw};
  const RowSet live{*live_rows};
  const u64 words = divide_up(ids.size(), 32);
  u32* bits = queue.result<u32>(words);
  const auto is_wanted = [=] LW_LAMBDA(u64 row) -> bool {
    if (row >= ids.size() || ids.kind(row) != LW_ID_NUMBER || !live.has(row)) return false;
    const u64 number = ids.low_word(row);
    return number / 8 < bytes && (bitset[number / 8] >> number % 8 & 1);
  };
  queue.for_each<FindRowsInBitset>(4 * words, [=] LW_LAMBDA(u64 at) {
    u32 byte = 0;
    for (u32 bit = 0; bit < 8; ++bit) byte |= u32{is_wanted(8 * at + bit)} << bit;
    reinterpret_cast<u8*>(bits)[at] = static_cast<u8>(byte);
  });
  const u64* before =
      offsets_of(queue, words, [=] LW_LAMBDA(u64 word) -> u64 { return count_bits(bits[word]); });
  *bitmap = bits;
  *found = queue.read(before + words);
}

}  // namespace lanework::inline LW_BACKEND::vector
