/* Kernels that only the benchmarks need. Keys and values both have `word_bytes` bytes. */
#pragma once

#include <lanework/core/abi.h>

enum {
  LW_CALL_INSERT,
  LW_CALL_INSERT_IF_ABSENT,
  LW_CALL_ADD,
  LW_CALL_ERASE,
  LW_CALL_CEIL,
  LW_CALL_FLOOR,
  LW_CALL_GET,
  LW_CALL_RANGE,
  /* Ends once the snapshot is taken. Its range is read afterwards. */
  LW_CALL_SNAPSHOT
};

enum { LW_CALL_REFUSED = 1 << 30 };

/* A device-side call, and its outcome. */
typedef struct lw_call {
  lw_u32 kind;
  lw_u32 key;
  /* The value to write, or the range's end. */
  lw_u32 argument;
  /* How many pairs it read or replaced, or LW_CALL_REFUSED. */
  lw_u32 rows;
  /* Ticks of its caller's clock, from 1. */
  lw_u32 began;
  lw_u32 ended;
} lw_call;

typedef struct lw_row {
  lw_u32 key;
  lw_u32 value;
} lw_row;

typedef struct lw_script {
  lw_u32 calls_each;
  lw_u32 by_tiles;
  /* Whether the callers that share a clock run in different warps. */
  lw_u32 are_apart;
} lw_script;

typedef struct lw_bench_functions {
  lw_failure (*allocate_by_tile)(const lw_queue*, const void* slab, lw_u32* handles, lw_u64 count);
  /* The baseline, a sorted array. With null outputs, the sorted columns stay in scratch memory. */
  lw_failure (*sort)(const lw_queue*, lw_u32 word_bytes, const void* keys, const void* values, lw_u64 count,
                     void* sorted_keys, void* sorted_values);
  lw_failure (*search)(const lw_queue*, lw_u32 word_bytes, const void* keys, const void* values, lw_u64 count,
                       const void* queries, lw_u64 query_count, void* found);
  /* Even positions insert their key and value. Odd ones count from their key to their end, in a snapshot of
   * their own. */
  lw_failure (*insert_and_snapshot)(const lw_queue*, lw_u32 word_bytes, const void* tree, const void* keys,
                                    const void* values, const void* ends, lw_u64 count, lw_u64* counts);
  /* One device-side call for each pair, by a thread or by a tile. */
  lw_failure (*insert_each)(const lw_queue*, lw_u32 word_bytes, const void* map, const void* keys,
                            const void* values, lw_u64 count, lw_u32 by_tile);
  /* Each thread inserts a pair into a plain tree. */
  lw_failure (*insert_by_threads)(const lw_queue*, lw_u32 word_bytes, const void* tree, const void* keys,
                                  const void* values, lw_u64 count);
} lw_bench_functions;

#ifdef __cplusplus
extern "C" {
#endif
const lw_bench_functions* lw_bench_cpu(void);
const lw_bench_functions* lw_bench_cuda(void);
#ifdef __cplusplus
}
#endif
