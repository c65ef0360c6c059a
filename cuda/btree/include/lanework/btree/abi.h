/* The trees' boundary with Rust. A `tree` argument points at an lw_tree followed by the refs of its history,
   allocator and reclaimer. A `moment` is the history's way to name a version, or null for the present. */
#pragma once

#include <lanework/core/abi.h>

enum { LW_TREE_LEVELS = 12, LW_TREE_LEN_STRIPES = 16 };

enum {
  LW_OP_GET,
  LW_OP_INSERT,
  LW_OP_ERASE,
  LW_OP_CEIL,
  LW_OP_FLOOR,
  LW_OP_COUNT,
  LW_OP_RANGE,
  LW_OP_SNAPSHOT,
  LW_OP_KINDS
};

enum { LW_PROGRESS_PENDING, LW_PROGRESS_ABSENT, LW_PROGRESS_PRESENT };

typedef struct lw_tree_shape {
  lw_u32 leaves;
  lw_u32 inner_nodes;
  /* `leaves` when the index was last built whole. While they are equal, its layout is known. */
  lw_u32 packed_leaves;
  /* How often a leaf lost its last entry since leaves were last merged. */
  lw_u32 emptied;
} lw_tree_shape;

typedef struct lw_tree_stripe {
  lw_u64 count;
  lw_u64 padding[15];
} lw_tree_stripe;

/* What is read all the time and what is written often lie in different cache lines. */
typedef struct lw_tree_state {
  lw_u32 height;
  lw_u32 height_padding[31];
  lw_tree_shape shape;
  lw_u64 refusals;
  lw_u64 shape_padding[13];
  lw_tree_stripe len[LW_TREE_LEN_STRIPES];
} lw_tree_state;

typedef struct lw_tree {
  lw_u64 state;
  /* Room for the inner nodes of any tree with `leaf_budget` leaves. */
  lw_u64 inner_nodes;
  /* A counter of the calls that found no room. */
  lw_u64 refusals;
  lw_u64 leaf_budget;
} lw_tree;

/* Columns in device memory. Those that a call doesn't use are null. */
typedef struct lw_tree_batch {
  const lw_u8* kinds;
  const void* keys;
  const void* values;
  const void* ends;
  lw_u64 count;
  lw_key_order order;
} lw_tree_batch;

/* Columns in the queue's scratch memory, which the caller may keep. Those that a call doesn't fill are null.
 */
typedef struct lw_tree_answers {
  lw_u8* validity;
  void* keys;
  void* values;
  lw_u64* counts;
  lw_u64* offsets;
  void* row_keys;
  void* row_values;
  lw_u64 rows;
} lw_tree_answers;

/* A mixed batch between its rounds. It starts as zeroes, and all its calls share one queue. */
typedef struct lw_tree_mix {
  /* The last entry counts unknown kinds. */
  lw_u64 kind_counts[LW_OP_KINDS + 1];
  lw_u64 rounds;
  /* Operations that the last round left pending: writes with no room, and ranges with too many rows. */
  lw_u64 refused;
  lw_u64 overflowed;
  lw_u8* progress;
  lw_u64* staged_at;
  lw_tree_answers answers;
} lw_tree_mix;

/* Lets a bulk edit ask for memory once it knows how much. It changes nothing before then. */
typedef struct lw_tree_editor {
  const void* tree;
  /* Makes room for `leaves` leaves in all and `versions` more old versions, updates `*tree`, and returns
     `blocks` handles, which the tree owns if the edit succeeds. Null if there is no room. */
  const lw_u32* (*provide)(void* owner, lw_u64 leaves, lw_u64 versions, lw_u64 blocks);
  void* owner;
} lw_tree_editor;

enum { LW_REPACK_THIN, LW_REPACK_ALL, LW_REPACK_WITHOUT_RANGE };

typedef struct lw_tree_repack {
  lw_u64 mode;
  /* Stored keys, for LW_REPACK_WITHOUT_RANGE. */
  lw_u64 from;
  lw_u64 to;
} lw_tree_repack;

typedef struct lw_tree_functions {
  /* The sizes that this table was compiled for, which the host checks against its own. */
  lw_u32 tree_bytes;
  lw_u32 leaf_bytes;
  lw_u32 leaf_capacity;

  /* The exclusive phase. A batch with no values erases. */
  lw_failure (*plant)(const lw_queue*, const void* tree, const lw_u32* first_leaf);
  lw_failure (*uproot)(const lw_queue*, const void* tree);
  lw_failure (*write_few)(const lw_queue*, const void* tree, const lw_tree_batch*);
  lw_failure (*write_bulk)(const lw_queue*, const lw_tree_editor*, const lw_tree_batch*);
  lw_failure (*repack)(const lw_queue*, const lw_tree_editor*, const lw_tree_repack*);
  lw_failure (*collect)(const lw_queue*, const void* tree);

  /* The read phase. */
  lw_failure (*get)(const lw_queue*, const void* tree, const void* moment, const lw_tree_batch*,
                    lw_tree_answers*);
  lw_failure (*nearest)(const lw_queue*, const void* tree, const void* moment, const lw_tree_batch*,
                        lw_u32 kind, lw_tree_answers*);
  lw_failure (*count)(const lw_queue*, const void* tree, const void* moment, const lw_tree_batch*,
                      lw_tree_answers*);
  lw_failure (*range)(const lw_queue*, const void* tree, const void* moment, const lw_tree_batch*,
                      lw_u64 limit, lw_tree_answers*);
  lw_failure (*copy_leaves)(const lw_queue*, const void* tree, const lw_u32* handles, lw_u64 count,
                            void* out);

  /* A mixed batch. Only its rounds touch the tree, in the concurrent phase. */
  lw_failure (*start_mix)(const lw_queue*, const lw_tree_batch*, lw_tree_mix*);
  lw_failure (*mix_round)(const lw_queue*, const void* tree, const lw_tree_batch*, lw_tree_mix*);
  lw_failure (*finish_mix)(const lw_queue*, const lw_tree_batch*, lw_tree_mix*);

  /* The history's own functions, or null. */
  const void* history;
} lw_tree_functions;

/* NVRTC rejects declarations of host functions. */
#ifndef __CUDACC_RTC__
#ifdef __cplusplus
extern "C" {
#endif
/* The shipped trees, over the slab allocator and the epoch reclaimer: an lw_tree_functions, or null. */
const void* lw_btree_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_btree_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
#ifdef __cplusplus
}
#endif
#endif
