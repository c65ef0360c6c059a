/* The versioning policy's boundary with Rust. */
#pragma once

#include <lanework/btree/abi.h>

/* What the host tells writers about its snapshots. */
typedef struct lw_host_clock {
  lw_u64 ticks;
  /* One more than the newest version that the host holds, or zero. */
  lw_u64 held_below;
  /* The oldest that it holds, or all ones. */
  lw_u64 oldest;
} lw_host_clock;

/* Starts as zeroes. Every write reads `ticks`, so it has a cache line to itself. */
typedef struct lw_history_state {
  /* Snapshots taken in kernels. The clock is this plus the host's ticks. */
  lw_u64 ticks;
  /* For graphs, whose arguments can't change. The host keeps it current while there are any. */
  lw_host_clock host;
  lw_u64 ticks_padding[12];
  /* Low half: open snapshots that end with their pins. High half: snapshots that are being kept right now. */
  lw_u64 open;
  /* One more than the newest version that a kernel has kept, or zero. */
  lw_u64 kept_below;
  lw_u64 open_padding[14];
  /* Entries in the log. */
  lw_u32 recorded;
  /* Its first entries, which have all that snapshots may have to find by key. They don't change beside
   * readers. */
  lw_u32 recorded_at_merge;
  /* How many edits have merged leaves, and the clock at the last. */
  lw_u64 merges;
  lw_u64 merged_at;
  /* Whether any old version has a jump. */
  lw_u64 has_jumps;
  lw_u64 recorded_padding[12];
} lw_history_state;

/* An old version of a leaf that a held snapshot may see. Snapshots from `born` to before `until` do. */
typedef struct lw_old_version {
  lw_u64 born;
  lw_u64 until;
  lw_u64 handle;
} lw_old_version;

typedef struct lw_history {
  lw_u64 state;
  /* All ones in a graph, which reads the state's. */
  lw_host_clock host;
  /* An array of lw_old_version. */
  lw_u64 log;
  /* A 64-bit count, then the versions that kernels keep. */
  lw_u64 kept;
  lw_u32 log_capacity;
  lw_u32 kept_capacity;
  /* Whether snapshots may be read beside this write. */
  lw_u64 has_readers;
} lw_history;

enum { LW_MOMENT_HELD, LW_MOMENT_PINNED, LW_MOMENT_BESIDE_WRITERS };

typedef struct lw_moment {
  lw_u64 version;
  /* If leaves may have merged since: the old versions that this snapshot sees, as low fences and handles in
   * key order. Their number comes before the first handle. */
  lw_u64 orphan_lows;
  lw_u64 orphan_handles;
  lw_u32 most_orphans;
  lw_u32 kind;
} lw_moment;

/* Pairs in key order, as the queue's results. */
typedef struct lw_changed_rows {
  void* keys;
  void* old_values;
  void* new_values;
  lw_u64 count;
} lw_changed_rows;

typedef struct lw_difference {
  lw_changed_rows added, changed, removed;
} lw_difference;

typedef struct lw_history_functions {
  /* Exclusive: frees the logged versions that none of `held`, ascending in device memory, sees. With none
   * held it takes no memory. */
  lw_failure (*prune)(const lw_queue*, const void* tree, const lw_status*, const lw_u64* held,
                      lw_u64 held_count, lw_u64 most_versions);
  /* Exclusive: gives each leaf the pairs that a held snapshot sees there. No leaves have merged since that.
   * It takes no memory. */
  lw_failure (*undo)(const lw_queue*, const void* tree, const lw_status*, lw_u64 version,
                     lw_u64 most_versions);
  /* Fills in a moment's orphans. */
  lw_failure (*list_orphans)(const lw_queue*, const void* tree, const lw_moment*);
  /* Waits. */
  lw_failure (*diff)(const lw_queue*, const void* tree, lw_u64 most_versions, lw_u64 older,
                     const lw_moment* newer, const lw_key_order*, lw_difference*);
} lw_history_functions;

/* NVRTC rejects declarations of host functions. */
#ifndef __CUDACC_RTC__
#ifdef __cplusplus
extern "C" {
#endif
/* The shipped trees, over the slab allocator and the epoch reclaimer: an lw_tree_functions, or null. */
const void* lw_mvbtree_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_mvbtree_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_mvbtree_wide_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_mvbtree_wide_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_mvbtree_strings_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_mvbtree_strings_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
#ifdef __cplusplus
}
#endif
#endif
