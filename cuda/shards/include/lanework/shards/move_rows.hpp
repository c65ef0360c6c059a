// Gathers and scatters rows of any width. A gather gives zeroes for an index that is out of range, and a
// scatter skips it.
#pragma once

#include <lanework/shards/abi.h>

#include <lanework/core/queue.hpp>

namespace lanework::inline LW_BACKEND::shards {

struct MoveNarrowRows;
struct MoveWideRows;

// The address of a source row, or 0.
LW_DEVICE u64 source_row(const lw_moved_column& column, u64 row) {
  if (row < column.first_rows) return column.first + row * column.row_bytes;
  row -= column.first_rows;
  return row < column.second_rows ? column.second + row * column.row_bytes : 0;
}

// The widest word, up to 8 bytes, that all of a column's rows are made of.
inline u32 word_bytes(const lw_moved_column& column) {
  const u64 bits = column.first | column.second | column.to | column.row_bytes | 8;
  return static_cast<u32>(bits & (0 - bits));
}

LW_DEVICE u64 load_word(u64 address, u64 bytes) {
  if (address == 0) return 0;
  if (bytes == 8) return *at_address<const u64>(address);
  if (bytes == 4) return *at_address<const u32>(address);
  return bytes == 2 ? *at_address<const unsigned short>(address) : *at_address<const u8>(address);
}

LW_DEVICE void store_word(u64 address, u64 bytes, u64 word) {
  if (bytes == 8) *at_address<u64>(address) = word;
  if (bytes == 4) *at_address<u32>(address) = static_cast<u32>(word);
  if (bytes == 2) *at_address<unsigned short>(address) = static_cast<unsigned short>(word);
  if (bytes == 1) *at_address<u8>(address) = static_cast<u8>(word);
}

struct RowMove {
  u64 from, to;
};

LW_DEVICE RowMove row_move_of(const lw_move& move, u64 i) {
  const u64 index = at_address<const u64>(move.indices)[i];
  return move.scatters ? RowMove{i, index} : RowMove{index, i};
}

// For rows of one word. Columns share the read of the indices, and have their loads in flight together.
inline void move_narrow_rows(Queue queue, lw_move move) {
  queue.for_each<MoveNarrowRows>(move.count, [=] LW_LAMBDA(u64 i) {
    const RowMove row_move = row_move_of(move, i);
    if (row_move.to >= move.count) return;
    u64 words[LW_MOST_MOVED_COLUMNS] = {};
    LW_UNROLL
    for (u32 c = 0; c < LW_MOST_MOVED_COLUMNS; ++c) {
      if (c < move.column_count)
        words[c] = load_word(source_row(move.columns[c], row_move.from), move.columns[c].row_bytes);
    }
    LW_UNROLL
    for (u32 c = 0; c < LW_MOST_MOVED_COLUMNS; ++c) {
      const u64 bytes = move.columns[c].row_bytes;
      if (c < move.column_count) store_word(move.columns[c].to + row_move.to * bytes, bytes, words[c]);
    }
  });
}

inline void move_wide_rows(Queue queue, lw_move move, lw_moved_column column) {
  const u64 bytes = word_bytes(column), words = column.row_bytes / bytes;
  queue.for_each<MoveWideRows>(move.count * words, [=] LW_LAMBDA(u64 word) {
    const RowMove row_move = row_move_of(move, word / words);
    const u64 from = source_row(column, row_move.from), within = word % words * bytes;
    if (row_move.to < move.count)
      store_word(column.to + row_move.to * column.row_bytes + within, bytes,
                 load_word(from == 0 ? 0 : from + within, bytes));
  });
}

inline void move_rows(Queue queue, const lw_move* move) {
  lw_move narrow = *move;
  narrow.column_count = 0;
  for (u32 c = 0; c < move->column_count; ++c) {
    const lw_moved_column& column = move->columns[c];
    if (word_bytes(column) == column.row_bytes) {
      narrow.columns[narrow.column_count++] = column;
    } else {
      move_wide_rows(queue, *move, column);
    }
  }
  if (narrow.column_count != 0) move_narrow_rows(queue, narrow);
}

}  // namespace lanework::inline LW_BACKEND::shards
