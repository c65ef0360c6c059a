/* The trees' boundary with Rust. A `tree` argument points at an lw_tree followed by the refs of its history,
   allocator and reclaimer. A `moment` is the history's way to name a version, or null for the present. */
#pragma once

#include <lanework/core/abi.h>

/* After a split, a node takes at least LW_LEAST_FANOUT more entries to split again. */
enum { LW_TREE_LEVELS = 12, LW_TREE_LEN_STRIPES = 16, LW_LEAST_FANOUT = 6 };

enum { LW_LONGEST_STRING_KEY = 1 << 15, LW_MOST_KEY_FIELDS = 4 };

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

/* The words of a tree's status. Inserts are always reported as 0, so that the host can sum those in flight.
 */
enum {
  LW_COUNT_LEAVES,
  LW_COUNT_INDEX_SLACK,
  LW_COUNT_INSERTS,
  LW_COUNT_VERSIONS,
  LW_COUNT_MERGES,
  LW_COUNT_MERGED_AT,
  LW_COUNT_NEEDED_LEAVES,
  LW_COUNT_NEEDED_COPIES,
  LW_COUNT_ASCENDED,
  LW_TREE_COUNTS
};

typedef struct lw_tree_shape {
  lw_u32 leaves;
  lw_u32 inner_nodes;
  /* How often a concurrent erase took a leaf's last entry, since all leaves were last looked at. */
  lw_u32 emptied;
  /* A bit each for the last batch of erases and of inserts: whether it ascended. */
  lw_u32 ascended;
} lw_tree_shape;

/* The room that the host has made. It is on the device so that a graph sees later growth. */
typedef struct lw_tree_budget {
  /* The inner nodes suffice while the leaves and the index's slack are within this. */
  lw_u32 leaves;
  /* The blocks of a pool that is the tree's own. */
  lw_u32 blocks;
} lw_tree_budget;

typedef struct lw_tree_stripe {
  lw_u64 count;
  lw_u64 padding[15];
} lw_tree_stripe;

/* What the steps of an exclusive kernel tell each other. It is all zeroes between kernels. */
typedef struct lw_tree_steps {
  /* For each level: the nodes that split, in the upper half, and the nodes that this added. */
  lw_u64 splits[LW_TREE_LEVELS + 1];
  /* Likewise, for those whose pieces are left to a step of their own. */
  lw_u64 large_splits[LW_TREE_LEVELS + 1];
  lw_u64 kinds[LW_OP_KINDS + 1];
  lw_u32 needed_leaves;
  lw_u32 needed_copies;
  lw_u32 is_unsorted;
  lw_u32 has_crowded_leaf;
  lw_u32 crowded_keys;
  lw_u32 stock_taken;
  lw_u32 spare_copies_taken;
  lw_u32 has_merged;
  lw_u32 has_long_undo;
  lw_u32 cramped_leaves;
  /* For each level, the nodes whose children may merge. */
  lw_u32 to_merge[LW_TREE_LEVELS + 1];
  /* For each round of an erased range, the inner nodes freed. */
  lw_u32 freed[LW_TREE_LEVELS + 1];
} lw_tree_steps;

/* A stored key. A narrow one is the low end of the first word. */
typedef struct lw_stored_key {
  lw_u64 words[2];
} lw_stored_key;

/* The two paths from the root that bound an erased range. */
typedef struct lw_tree_cut {
  lw_u32 left[LW_TREE_LEVELS + 1];
  lw_u32 right[LW_TREE_LEVELS + 1];
  lw_stored_key right_low;
  /* From this level up, the paths end up as one. */
  lw_u32 lowest_united;
  /* The levels on which that takes a join. */
  lw_u32 joins;
} lw_tree_cut;

/* What is read all the time and what is written often lie in different cache lines. */
typedef struct lw_tree_state {
  lw_u32 height;
  /* Merging may leave inner nodes thin. The index then takes as much room as one with this many more leaves
   * might. */
  lw_u32 index_slack;
  lw_tree_budget budget;
  lw_u32 height_padding[28];
  lw_tree_shape shape;
  /* Of single writes after room was made for them, which must not happen. */
  lw_u64 refusals;
  /* These two are what the host's `check` reports. */
  lw_u64 refused_replays;
  lw_u64 invalid_batches;
  lw_u64 shape_padding[11];
  lw_tree_stripe len[LW_TREE_LEN_STRIPES];
  lw_tree_steps steps;
  lw_tree_cut cut;
} lw_tree_state;

/* What is kept beside each inner node. It starts as zeroes. */
typedef struct lw_inner_note {
  /* 0 while the node is free. */
  lw_u32 level;
  /* An exclusive kernel's, and 0 between them. */
  lw_u32 claim;
  /* The `n`th node to be taken is `n` plus note `n`'s offset, so the notes from `inner_nodes` on list the
   * free ones. */
  lw_u32 free_offset;
} lw_inner_note;

typedef struct lw_tree {
  lw_u64 state;
  lw_u64 inner_nodes;
  lw_u64 inner_notes;
  /* A counter of the calls that found no room. */
  lw_u64 refusals;
  /* The host's bound, which sizes scratch memory. */
  lw_u64 most_leaves;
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

/* A batch's distinct stored keys in order, their positions or 4-byte values, and their number. */
typedef struct lw_sorted_batch {
  void* keys;
  lw_u32* tags;
  lw_u64* values; /* null, or 8-byte values in the same order */
  lw_u32* count;
} lw_sorted_batch;

/* A place for each query, in those that aren't null. */
typedef struct lw_tree_answers {
  lw_u8* validity;
  /* A `get` may fill this, with a byte for each query, in place of `validity`. */
  lw_u8* bools;
  void* keys;
  void* values;
  lw_u64* counts;
} lw_tree_answers;

/* Lists in Arrow's layout. The rows past `room` are left out. If `is_sized_by_call`, the call waits, sets
   `room`, and makes both columns as results. */
typedef struct lw_tree_rows {
  lw_u64* offsets;
  void* keys;
  void* values;
  lw_u64 room;
  lw_u32 is_sized_by_call;
} lw_tree_rows;

enum {
  /* The host has made room. */
  LW_EDIT_ASSURED,
  /* If the budget lacks room, change nothing and count a refused replay. */
  LW_EDIT_CHECKED,
  /* Change nothing, and report the room needed. */
  LW_EDIT_COUNT_ONLY
};

/* How an exclusive kernel gets its room. */
typedef struct lw_tree_edit {
  lw_status status;
  /* The address of exactly the handles that the edit needs, or 0 to take them from the allocator. */
  lw_u64 stock;
  lw_u32 mode;
  /* The blocks that merges may take beyond that, for snapshots' copies. Without one, a merge is skipped. */
  lw_u32 spare_copies;
  /* Whether an erase leaves thin leaves as they are. */
  lw_u64 keeps_leaves;
} lw_tree_edit;

/* Which of each range's pairs are wanted: the first `limit`, from either end. */
typedef struct lw_tree_page {
  lw_u64 limit;
  lw_u64 is_descending;
} lw_tree_page;

enum { LW_FOLD_SUM, LW_FOLD_MIN, LW_FOLD_MAX };

typedef struct lw_tree_fold {
  lw_u64 kind;
  /* Of the values. */
  lw_key_order order;
} lw_tree_fold;

/* What an insert of absent keys works on. Each column has a place for each key. */
typedef struct lw_absent_write {
  void* held;
  lw_u8* is_new;
  lw_u32* leaves;
  lw_u8* new_bits;
} lw_absent_write;

/* A mixed batch, between its rounds. */
typedef struct lw_tree_mix {
  lw_tree_answers answers;
  /* For each operation: a copy of its kind, unless this is null; how far it is; and where its rows were put.
   */
  lw_u8* kinds;
  lw_u8* progress;
  lw_u64* staged_at;
  /* At least the writes, and the ranges that are pending. */
  lw_u64 writes;
  lw_u64 ranges;
  /* A bit for each kind that the batch may have. */
  lw_u64 allowed_kinds;
  lw_u64 rounds;
  /* The writes that the last round had no room for. */
  lw_u64 refused;
} lw_tree_mix;

typedef struct lw_tree_functions {
  /* The sizes that this table was compiled for, which the host checks against its own. */
  lw_u32 tree_bytes;
  lw_u32 leaf_bytes;
  lw_u32 leaf_capacity;

  /* The exclusive phase. A batch with no values erases. None waits. */
  lw_failure (*sort)(const lw_queue*, const lw_tree_batch*, const lw_sorted_batch*);
  /* The sorted batch's columns may be null. */
  lw_failure (*write)(const lw_queue*, const void* tree, const lw_tree_edit*, const lw_tree_batch*,
                      const lw_sorted_batch*);
  lw_failure (*erase_range)(const lw_queue*, const void* tree, const lw_tree_edit*, const lw_stored_key* from,
                            const lw_stored_key* to);
  /* Before an insert of `held`, which then has the old value of each key that has one, and after it. Neither
     takes memory. */
  lw_failure (*keep_present)(const lw_queue*, const void* tree, const lw_tree_batch*, const lw_absent_write*);
  lw_failure (*settle_absent)(const lw_queue*, const void* tree, const lw_tree_batch*,
                              const lw_absent_write*);
  /* Null unless the keys are strings. With no `arena` it waits, and counts the words of the records in use.
     It then moves them to one. Each pair of calls has a new `round`. */
  lw_failure (*move_strings)(const lw_queue*, const void* tree, lw_u64 round, lw_u64* arena, lw_u64* words);
  lw_failure (*merge_all)(const lw_queue*, const void* tree, const lw_tree_edit*, lw_u32 only_if_thin);
  /* Replaces the contents by ascending pairs, in `leaves` full leaves. It reuses the old leaves that no
     snapshot sees, and the stock has the other `fresh`. With no stock and no old leaves to reuse, it takes
     the pool's first blocks. */
  lw_failure (*rebuild)(const lw_queue*, const void* tree, const lw_tree_edit*, const lw_tree_batch*,
                        lw_u32 leaves, lw_u32 fresh);
  /* Frees the live leaves, and takes no memory. */
  lw_failure (*uproot)(const lw_queue*, const void* tree);
  lw_failure (*collect)(const lw_queue*, const void* tree);
  lw_failure (*report)(const lw_queue*, const void* tree, const lw_status*);

  /* The read phase. */
  lw_failure (*get)(const lw_queue*, const void* tree, const void* moment, const lw_tree_batch*,
                    const lw_tree_answers*);
  lw_failure (*nearest)(const lw_queue*, const void* tree, const void* moment, const lw_tree_batch*,
                        lw_u32 kind, const lw_tree_answers*);
  lw_failure (*count)(const lw_queue*, const void* tree, const void* moment, const lw_tree_batch*,
                      lw_u64* counts);
  lw_failure (*range)(const lw_queue*, const void* tree, const void* moment, const lw_tree_batch*,
                      const lw_tree_page*, lw_tree_rows*);
  /* Sums have 8 bytes. An empty range gives zero or, with no `validity`, what changes no other result. */
  lw_failure (*reduce)(const lw_queue*, const void* tree, const void* moment, const lw_tree_batch*,
                       const lw_tree_fold*, const lw_tree_answers*);
  lw_failure (*copy_leaves)(const lw_queue*, const void* tree, const lw_u32* handles, lw_u64 count,
                            void* out);

  /* A mixed batch. Given an edit, one round does it all in the exclusive phase, with no ranges. With null, a
     round runs in the concurrent phase, and waits. The last count of kinds is of unknown ones, and counting
     waits too. */
  lw_failure (*count_kinds)(const lw_queue*, const lw_tree_batch*, lw_u64* counts);
  lw_failure (*mix_round)(const lw_queue*, const void* tree, const lw_tree_edit*, const lw_tree_batch*,
                          lw_tree_mix*);
  lw_failure (*gather_rows)(const lw_queue*, const lw_tree_batch*, const lw_tree_mix*, lw_tree_rows*);

  /* The history's own functions, or null. */
  const void* history;
} lw_tree_functions;

/* One number of a key, in the user's columns. */
typedef struct lw_key_field {
  lw_u64 address;
  lw_u32 stride;
  lw_u32 bytes;
  lw_key_order order;
  lw_u64 is_big_endian;
} lw_key_field;

/* From the most significant on. */
typedef struct lw_key_fields {
  lw_key_field at[LW_MOST_KEY_FIELDS];
  lw_u32 count;
  lw_u32 stored_bytes;
} lw_key_fields;

/* Conversions between the user's columns and stored keys. */
typedef struct lw_key_functions {
  lw_failure (*pack)(const lw_queue*, const lw_key_fields*, lw_u64 count, void* stored);
  /* Gives zeroes where `validity`, unless it is null, has no bit. */
  lw_failure (*unpack)(const lw_queue*, const void* stored, const lw_u8* validity, lw_u64 count,
                       const lw_key_fields*);
  /* `records` has a word for each string and for each 8 bytes, and one more. With `as_prefixes`, each key is
     the greatest that starts with its string. */
  lw_failure (*pack_strings)(const lw_queue*, const lw_byte_strings*, lw_u32 as_prefixes, lw_u64* records,
                             void* stored);
  /* Waits. Sums the words of the keys' records or, with `in_bytes`, their lengths. Unless `kinds` is null,
     only inserts count. `offsets` has one more element than there are keys, and `total` is on the host. */
  lw_failure (*measure_strings)(const lw_queue*, const void* stored, const lw_u8* kinds, lw_u64 count,
                                lw_u32 in_bytes, lw_u64* offsets, lw_u64* total);
  /* Copies the records to those offsets of `arena`, and points the keys there. */
  lw_failure (*keep_strings)(const lw_queue*, void* stored, lw_u64 count, const lw_u64* offsets,
                             lw_u64* arena);
  lw_failure (*unpack_strings)(const lw_queue*, const void* stored, lw_u64 count, const lw_u64* offsets,
                               lw_u8* bytes);
} lw_key_functions;

/* NVRTC rejects declarations of host functions. */
#ifndef __CUDACC_RTC__
#ifdef __cplusplus
extern "C" {
#endif
/* The shipped trees, over the slab allocator and the epoch reclaimer: an lw_tree_functions, or null. */
const void* lw_btree_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_btree_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_btree_wide_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_btree_wide_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_btree_strings_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_btree_strings_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
const lw_key_functions* lw_keys_cpu(void);
const lw_key_functions* lw_keys_cuda(void);
#ifdef __cplusplus
}
#endif
#endif
