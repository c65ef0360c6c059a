/* The row table's boundary with Rust. An `index` argument is the `lw_cuckoo_target` of a map of 64-bit pairs.
 */
#pragma once

#include <lanework/core/abi.h>

/* Where the rows are. */
typedef struct lw_rows_room {
  lw_u64 rows;
  lw_u64 vacant; /* a stack of the places that erases gave up, 32 bits each */
  lw_u64 capacity;
} lw_rows_room;

/* In device memory, so that a graph's kernels see it as it is at each replay. It starts as zeroes. */
typedef struct lw_rows_state {
  lw_rows_room room;
  lw_u64 vacant_count;
  lw_u64 used;  /* the places below this hold rows, or are on the stack */
  lw_u64 hand;  /* the bucket at which the next search for old keys starts */
  lw_u64 clock; /* counts the calls that use keys */
  lw_u64 refused_writes;
  lw_u64 refused_keys; /* the new keys of the last of those */
} lw_rows_state;

/* What never changes. */
typedef struct lw_rows_table {
  lw_u64 state;
  lw_u64 row_bytes;
  lw_u32 key_bytes;
  lw_u32 evicts;
} lw_rows_table;

enum { LW_ROWS_INSERT, LW_ROWS_GET_OR_INSERT, LW_ROWS_ADD };

typedef struct lw_rows_write {
  const void* keys;
  const void* rows;
  lw_u64 count;
  lw_u32 kind;
  lw_u32 has_one_row;
  /* For an add. */
  lw_rule rule;
  lw_u64 value_bytes;
  /* For a get-or-insert: each key's row afterwards, and whether the key was there before. */
  void* held;
  lw_u8* found;
  /* A table that evicts needs these, with room for `count`. The last may be there for any. */
  void* evicted_keys;
  void* evicted_rows;
  lw_u64* evicted_count;
} lw_rows_write;

typedef struct lw_rows_functions {
  /* `rows` may be null, and the keys then don't count as used. */
  lw_failure (*get)(const lw_queue*, lw_rows_table, const void* index, const void* keys, lw_validity,
                    lw_u64 count, void* rows, lw_u8* found);
  /* If the table doesn't evict and has no room, this only counts a refusal. */
  lw_failure (*write)(const lw_queue*, lw_rows_table, const void* index, const lw_rows_write*);
  lw_failure (*erase)(const lw_queue*, lw_rows_table, const void* index, const void* keys, lw_u64 count);
  lw_failure (*export_pairs)(const lw_queue*, lw_rows_table, const void* index, lw_u64 len, void* keys,
                             void* rows);
  lw_failure (*set_room)(const lw_queue*, lw_rows_table, lw_rows_room);
  /* Moves the `len` rows to the first places. */
  lw_failure (*pack)(const lw_queue*, lw_rows_table, const void* index, lw_u64 len);
  /* Waits, and counts the places below `used` that aren't claimed just once, by a key or by the stack. */
  lw_failure (*count_faults)(const lw_queue*, lw_rows_table, const void* index, lw_u64 capacity,
                             lw_u64* faults);
} lw_rows_functions;

#ifdef __cplusplus
extern "C" {
#endif
const lw_rows_functions* lw_rows_cpu(void);
const lw_rows_functions* lw_rows_cuda(void);
#ifdef __cplusplus
}
#endif
