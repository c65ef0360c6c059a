// Copies the cells of chosen rows.
#pragma once

#include <lanework/core/algorithms.hpp>
#include <lanework/relational/detail/bitmaps.hpp>
#include <lanework/relational/detail/keys.hpp>

namespace lanework::inline LW_BACKEND::relational {

struct CheckRows;
struct ShiftOffsets;
struct TakeNumbers;
struct TakeStrings;

LW_DEVICE bool has_cell(const lw_key_column& column, i64 row) {
  return static_cast<u64>(row) < column.cells.count && detail::is_valid(column.validity, row);
}

struct Findings {
  u64 bad_from_end, has_nulls;
};

inline void check_rows(Queue queue, const lw_key_column* given, const i64* rows, u64 count, u8* validity,
                       u64* bad_position, u64* has_nulls) {
  const lw_key_column column = *given;
  Findings* findings = queue.zeroed<Findings>(1);
  for_each_bit<CheckRows>(
      queue, 0, count,
      [=] LW_LAMBDA(u64 i) {
        const bool is_valid = has_cell(column, rows[i]);
        if (rows[i] != -1 && static_cast<u64>(rows[i]) >= column.cells.count)
          atomic::fetch_max<Order::relaxed>(&findings->bad_from_end, count - i);
        if (!is_valid && !atomic::load_hint(&findings->has_nulls))
          atomic::store<Order::relaxed>(&findings->has_nulls, 1);
        return is_valid;
      },
      IntoBitmap{validity, count});
  const Findings found = queue.read(findings);
  *bad_position = count - found.bad_from_end, *has_nulls = found.has_nulls;
}

inline void measure_strings(Queue queue, const lw_key_column* given, const i64* rows, u64 count, u64* offsets,
                            u64* end) {
  const lw_key_column column = *given;
  const u64 start = *end, *from_zero = offsets_of(queue, count, [=] LW_LAMBDA(u64 i) -> u64 {
    return has_cell(column, rows[i]) ? ByteStringsRef(column.cells)[rows[i]].size : 0;
  });
  queue.for_each<ShiftOffsets>(count + 1, [=] LW_LAMBDA(u64 i) { offsets[i] = start + from_zero[i]; });
  *end = queue.read(offsets + count);
}

template <class Unit>
void take_numbers(Queue queue, lw_key_column column, const i64* rows, lw_byte_strings to) {
  const u64 units = to.width / sizeof(Unit);
  queue.for_each<TakeNumbers>(to.count * units, [=] LW_LAMBDA(u64 at) {
    const u64 i = units == 1 ? at : at / units;
    const Unit* from = at_address<const Unit>(column.cells.bytes);
    at_address<Unit>(to.bytes)[at] =
        has_cell(column, rows[i]) ? from[rows[i] * units + (at - i * units)] : Unit{0};
  });
}

inline void take(Queue queue, const lw_key_column* given, const i64* rows, lw_byte_strings to) {
  const lw_key_column column = *given;
  switch (column.number_bytes) {
    case 1:
      return take_numbers<u8>(queue, column, rows, to);
    case 2:
      return take_numbers<unsigned short>(queue, column, rows, to);
    case 4:
      return take_numbers<u32>(queue, column, rows, to);
    case 8:
      return take_numbers<u64>(queue, column, rows, to);
  }
  constexpr u32 kLanes = LW_CUDA ? 8 : 1;
  queue.for_each<TakeStrings>(to.count * kLanes, [=] LW_LAMBDA(u64 thread) {
    const u64 i = thread / kLanes;
    if (!has_cell(column, rows[i])) return;
    const Bytes from = ByteStringsRef(column.cells)[rows[i]], room = ByteStringsRef(to)[i];
    for (u64 at = thread % kLanes; at < lesser(from.size, room.size); at += kLanes)
      const_cast<u8*>(room.data)[at] = from.data[at];
  });
}

}  // namespace lanework::inline LW_BACKEND::relational
