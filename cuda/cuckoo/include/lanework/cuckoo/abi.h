/* The cuckoo tables' boundary with Rust. A `table` argument points at an lw_cuckoo followed by its hasher. */
#pragma once

#include <lanework/core/abi.h>

enum {
  LW_CUCKOO_BUCKET_BYTES = 64,
  /* A table with more buckets than a region has a whole number of regions. */
  LW_CUCKOO_REGION_BUCKETS = 512,
  LW_CUCKOO_HINTS = 7,
  LW_CUCKOO_COUNT_STRIPES = 64,
  LW_CUCKOO_MOVE_STRIPES = 4096,
  LW_CUCKOO_SKETCH_REGISTERS = 1024
};

/* What a write does with a key that is present. */
enum { LW_RULE_REPLACE, LW_RULE_KEEP, LW_RULE_ADD, LW_RULE_ADD_FLOATS, LW_RULE_MIN, LW_RULE_MAX };

typedef struct lw_cuckoo_rule {
  lw_u64 kind;
  lw_key_order order; /* of the values */
} lw_cuckoo_rule;

typedef struct lw_cuckoo_stripe {
  lw_u64 added;
  lw_u64 removed;
  lw_u64 padding[2];
} lw_cuckoo_stripe;

/* A table whose buckets, flags, stripes and move counts are all zeroes is empty. */
typedef struct lw_cuckoo {
  lw_u64 buckets; /* one more than `bucket_count` */
  lw_u64 flags;   /* a byte for each bucket, in whole 32-bit words */
  lw_u64 stripes;
  lw_u64 moves;
  lw_u64 refusals; /* a 64-bit count of the calls that found no room */
  lw_u32 bucket_count;
  lw_u32 eviction_bound;
} lw_cuckoo;

/* For a table of rows, `keys` are fingerprints and `values` are rows. Element i then stands for key
   `first_asked + i` of `asked_keys`, and rows are those of `stored_keys`. With none, all keys are taken to
   differ. */
typedef struct lw_cuckoo_batch {
  const void* keys;
  const void* values;
  lw_u64 count;
  const void* stored_keys;
  const void* asked_keys;
  lw_u64 first_asked;
} lw_cuckoo_batch;

typedef struct lw_cuckoo_editor {
  /* `make_room` changes what this points at. */
  const void* table;
  /* Rehashes into a table where more keys may fit. Returns 0 if it can't. */
  lw_u32 (*make_room)(void* owner);
  void* owner;
  lw_cuckoo_rule rule;
  /* Null, or a zero for each element of the batch, to be set where it adds its key. An erase takes only the
     elements for which it is set, and then needs no memory. */
  lw_u8* is_new;
  /* What the caller knows. */
  lw_u32 is_empty;
  /* Whether to use the partitioned path if it is faster. It takes scratch memory of three times the batch. */
  lw_u32 may_partition;
  /* Set once the table may have changed. */
  lw_u32 has_begun;
  /* Set if some keys found no room. None of their elements was applied, and all others were. */
  lw_u32 is_partial;
} lw_cuckoo_editor;

typedef struct lw_cuckoo_survey {
  lw_u64 pairs;
  lw_u64 displaced;
  lw_u64 hints;
  lw_u64 unreachable;
  lw_u64 repeated;
  lw_u64 unclean;
} lw_cuckoo_survey;

/* Results are in the queue's scratch memory. */
typedef struct lw_cuckoo_functions {
  lw_u32 table_bytes;
  lw_u32 bucket_slots;
  /* For a table of rows: the size of a ref to its keys. */
  lw_u64 column_bytes;
  /* Waits. */
  lw_failure (*write)(const lw_queue*, lw_cuckoo_editor*, const lw_cuckoo_batch*);
  lw_failure (*erase)(const lw_queue*, lw_cuckoo_editor*, const lw_cuckoo_batch*);
  /* `values` may be null. Unless it is null, `*validity` is where the bits go, in whole 32-bit words. */
  lw_failure (*get)(const lw_queue*, const void* table, const lw_cuckoo_batch*, void** values,
                    void** validity);
  /* Turns `is_new` into a bitmap. */
  lw_failure (*pack_flags)(const lw_queue*, const lw_u8* flags, lw_u64 count, void** bitmap);
  /* Raises zeroed HyperLogLog registers for the batch's absent keys. */
  lw_failure (*sketch_absent)(const lw_queue*, const void* table, const lw_cuckoo_batch*, lw_u32* registers);
  lw_failure (*export_pairs)(const lw_queue*, const void* table, lw_u64 len, void** keys, void** values);
  lw_failure (*tidy)(const lw_queue*, const void* table);
  /* Waits. */
  lw_failure (*survey)(const lw_queue*, const void* table, lw_cuckoo_survey*);
  /* For a table of rows: the fingerprints of `count` keys from `first` on and, unless null, their rows. */
  lw_failure (*fingerprint)(const lw_queue*, const void* keys, lw_u64 seed, lw_u64 first, lw_u64 count,
                            lw_u32* fingerprints, lw_u32* rows);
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
