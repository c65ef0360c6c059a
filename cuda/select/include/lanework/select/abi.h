/* Selection's boundary with Rust. */
#pragma once

#include <lanework/core/abi.h>

/* `rows` arrays of `length` keys, `stride` apart. `k` is from 1 to `length`. A key of 16 bits is ordered as
 * the upper half of one of 32, and its rows are shorter than 2^32 - 1. */
typedef struct lw_select_batch {
  const void* keys;
  lw_u64 rows;
  lw_u64 length;
  lw_u64 stride;
  /* Null, or how many of each row's keys count. A place that is then left over gets `padding`. */
  const lw_u64* lengths;
  lw_u64 padding;
  lw_u64 k;
  lw_key_order order;
  /* So many of the lowest ordered keys rank above all others, as negative NaNs may have to. */
  lw_u64 rotation;
  /* Beyond this many bytes of scratch memory, rows take turns. */
  lw_u64 scratch_budget;
  /* Null to give indices. */
  const void* payload;
  /* For each row: `k` keys and their values or, if `chosen_values` is null, the kth key. */
  void* chosen_keys;
  void* chosen_values;
  lw_u32 key_bytes;
  lw_u32 value_bytes;
  lw_u32 takes_largest;
  lw_u32 is_sorted;
} lw_select_batch;

typedef struct lw_select_functions {
  lw_failure (*select)(const lw_queue*, const lw_select_batch*);
} lw_select_functions;

#ifdef __cplusplus
extern "C" {
#endif
const lw_select_functions* lw_select_cpu(void);
const lw_select_functions* lw_select_cuda(void);
#ifdef __cplusplus
}
#endif
