/* The cuckoo tables' boundary with Rust. A `table` argument points at an lw_cuckoo followed by its hasher. */
#pragma once

#include <lanework/core/abi.h>

enum {
  LW_CUCKOO_BUCKET_BYTES = 64,
  /* A table with more buckets than a region has a whole number of regions. */
  LW_CUCKOO_REGION_BUCKETS = 512,
  LW_CUCKOO_HINTS = 7,
  LW_CUCKOO_COUNT_STRIPES = 64,
  LW_CUCKOO_HOME_STRIPES = 4096,
  LW_CUCKOO_REACH_STRIPES = 64,
  LW_CUCKOO_PLACING_ROUNDS = 3,
  /* Hints are rebuilt after one slot in this many has been erased. */
  LW_CUCKOO_TIDY_SHARE = 4
};

/* What kernels' calls on the keys of some home buckets tell each other. */
typedef struct lw_cuckoo_homes {
  lw_u64 pins;  /* see detail/pins.hpp */
  lw_u32 moves; /* see detail/read.hpp */
  lw_u32 padding;
} lw_cuckoo_homes;

typedef struct lw_cuckoo_stripe {
  lw_u64 added;
  lw_u64 removed;
  lw_u64 padding[2];
} lw_cuckoo_stripe;

/* A table's counters, in device memory. */
typedef struct lw_cuckoo_state {
  lw_cuckoo_stripe stripes[LW_CUCKOO_COUNT_STRIPES];
  lw_u32 reach[LW_CUCKOO_REACH_STRIPES];
  lw_u64 spills;
  lw_u64 removed_at_tidy;

  /* The rest belongs to the batch that is running. */
  lw_u64 unplaced;                                 /* elements that found no room, if they may not spill */
  lw_u64 refusals[LW_CUCKOO_PLACING_ROUNDS];       /* walks that failed */
  lw_u64 listed[3 * LW_CUCKOO_PLACING_ROUNDS + 2]; /* elements that are left after each step */
  lw_u64 new_keys;                                 /* of a replay */
  lw_u32 is_refused;                               /* likewise */
  lw_u32 goes_on;                                  /* one thread's decision, for its whole grid */
} lw_cuckoo_state;

/* A table whose memory is all zeroes is empty. */
typedef struct lw_cuckoo {
  lw_u64 buckets; /* one more than `bucket_count` */
  lw_u64 flags;   /* a byte for each bucket, in whole 32-bit words */
  lw_u64 state;
  lw_u64 homes;
  lw_u64 refusals; /* a 64-bit count of the calls that found no room */
  lw_u32 bucket_count;
  lw_u32 eviction_bound;
} lw_cuckoo;

/* Device memory that outlasts rehashes, where a graph's kernels find the present table. That follows it. */
typedef struct lw_cuckoo_root {
  lw_u64 refused_replays;
  lw_u64 capacity;
} lw_cuckoo_root;

/* An index has no `keys` or `values`. Element i stands for row `first_asked + i` of `asked_keys`, and
   the table's rows are those of `stored_keys`. */
typedef struct lw_cuckoo_batch {
  const void* keys;
  const void* values;
  lw_u64 count;
  const void* stored_keys;
  const void* asked_keys;
  lw_u64 first_asked;
  lw_u64 fingerprint_seed;
} lw_cuckoo_batch;

typedef struct lw_cuckoo_target {
  const void* table;
  /* Null, unless the call is being captured. It is then used in place of `table`. */
  lw_cuckoo_root* root;
  /* Where a write or an erase publishes the table's keys and its spills. */
  lw_status status;
} lw_cuckoo_target;

typedef struct lw_cuckoo_write {
  lw_rule rule;
  /* Null if the table has a slot for every element: keys then spill, and the call doesn't wait. Otherwise it
     waits. If some keys found no room, it sets `*is_partial`, and the bits here of all other keys' elements.
     Those were applied, and the rest were not. The bitmap is in whole words. */
  lw_u32* applied;
  lw_u32* is_partial;
  /* Null, or for a bitmap of the elements that added their keys. If the call is partial, they are taken out
     again, after the counts have been published. */
  lw_u8* is_new;
  /* With `is_new`: null, or for the value that each key has afterwards. */
  void* held;
  /* Whether to leave out the elements whose bits are already set in `applied`. */
  lw_u32 resumes;
  lw_u32 is_empty;
} lw_cuckoo_write;

typedef struct lw_cuckoo_survey {
  lw_u64 pairs;
  lw_u64 displaced;
  lw_u64 spilled;
  lw_u64 hints;
  lw_u64 unreachable;
  lw_u64 repeated;
  lw_u64 unclean;
} lw_cuckoo_survey;

typedef struct lw_cuckoo_functions {
  lw_u32 table_bytes;
  lw_u32 bucket_slots;
  /* For an index: the size of a ref to its keys. */
  lw_u64 column_bytes;
  /* `values` may be null. */
  lw_failure (*get)(const lw_queue*, const lw_cuckoo_target*, const lw_cuckoo_batch*, void* values,
                    lw_u8* found);
  lw_failure (*write)(const lw_queue*, const lw_cuckoo_target*, const lw_cuckoo_batch*,
                      const lw_cuckoo_write*);
  /* It tidies the table if that is due, even for no elements. */
  lw_failure (*erase)(const lw_queue*, const lw_cuckoo_target*, const lw_cuckoo_batch*);
  /* Waits, and gives about how many distinct keys of the batch are absent. */
  lw_failure (*estimate_absent)(const lw_queue*, const void* table, const lw_cuckoo_batch*, lw_u64* keys);
  /* Adds the pairs of `from` to the empty table `to`. Unless they may spill, some may be left out. */
  lw_failure (*rehash)(const lw_queue*, const void* from, const void* to, lw_u32 may_spill);
  /* Makes this the table of graphs, and reports its counts. */
  lw_failure (*publish)(const lw_queue*, const void* table, lw_u64 capacity, lw_cuckoo_root*, lw_status);
  /* Either column may be null. */
  lw_failure (*export_pairs)(const lw_queue*, const void* table, lw_u64 len, void* keys, void* values);
  /* Waits. */
  lw_failure (*survey)(const lw_queue*, const void* table, lw_cuckoo_survey*);
} lw_cuckoo_functions;

#ifndef __CUDACC_RTC__
#ifdef __cplusplus
extern "C" {
#endif
const void* lw_cuckoo_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_cuckoo_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_cuckoo_index_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_cuckoo_index_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
#ifdef __cplusplus
}
#endif
#endif
