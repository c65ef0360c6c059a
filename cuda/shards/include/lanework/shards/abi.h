/* The boundary between Rust and the kernels that deal a batch out to shards, and put their answers together.
 */
#pragma once

#include <lanework/core/abi.h>

enum { LW_MOST_SHARDS = 1024, LW_MOST_MOVED_COLUMNS = 2 };

typedef struct lw_partition {
  lw_u64 count;
  /* 4 or 8 bytes each, which are hashed. If `key_bytes` is 0, they are 32-bit numbers of shards instead. */
  lw_u64 keys;
  lw_u32 key_bytes;
  lw_u32 shards;
  /* The shard whose rows come after all others. */
  lw_u64 last;
  /* The outputs: the rows of each shard, each row's place, and the keys in their places unless that is 0. */
  lw_u64 counts;
  lw_u64 places;
  lw_u64 grouped;
} lw_partition;

/* The source is `first` followed by `second`. Their rows, and those of `to`, have `row_bytes`. */
typedef struct lw_moved_column {
  lw_u64 first;
  lw_u64 first_rows;
  lw_u64 second;
  lw_u64 second_rows;
  lw_u64 to;
  lw_u64 row_bytes;
} lw_moved_column;

typedef struct lw_move {
  lw_u64 count;
  lw_u64 indices;
  /* Whether the indices are of the destination's `count` rows, and not of the source's. */
  lw_u32 scatters;
  lw_u32 column_count;
  lw_moved_column columns[LW_MOST_MOVED_COLUMNS];
} lw_move;

/* Each query has some runs of rows, which follow those of the query before. */
typedef struct lw_merge {
  lw_u64 queries;
  lw_u64 runs_of_query;
  lw_u64 runs;
  lw_u64 starts;
  lw_u64 lengths;
  lw_u64 rows;
  /* One for each row, which ascend in each run. If this is 0, runs are joined end to end. */
  lw_u64 distances;
  lw_u64 limit;
  /* The outputs: `queries + 1` offsets, and room for `rows` row numbers. */
  lw_u64 offsets;
  lw_u64 merged;
} lw_merge;

typedef struct lw_shards_functions {
  lw_failure (*partition)(const lw_queue*, const lw_partition*);
  lw_failure (*count_repeats)(const lw_queue*, const void* keys, lw_u32 key_bytes, lw_u64 count,
                              lw_u64 samples, lw_u64* repeats);
  lw_failure (*move_rows)(const lw_queue*, const lw_move*);
  lw_failure (*merge)(const lw_queue*, const lw_merge*);
} lw_shards_functions;

#ifdef __cplusplus
extern "C" {
#endif
const lw_shards_functions* lw_shards_cpu(void);
const lw_shards_functions* lw_shards_cuda(void);
#ifdef __cplusplus
}
#endif
