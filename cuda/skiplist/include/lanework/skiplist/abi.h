/* The skip list's boundary with Rust. A `list` argument points at an lw_skiplist followed by its allocator.
 */
#pragma once

#include <lanework/core/abi.h>

enum {
  LW_SKIPLIST_LEVELS = 16,
  LW_SKIPLIST_NODE_BYTES = 16,
  LW_SKIPLIST_MOST_KEY_BYTES = 1 << 16,
  LW_SKIPLIST_MOST_PAYLOAD_BYTES = 1 << 30
};

enum { LW_SEEK_EQUAL, LW_SEEK_CEIL, LW_SEEK_FLOOR };

/* Which of a key's versions a scan of a memtable gives. The last two are the newest up to a sequence number.
 */
enum { LW_VERSIONS_ALL, LW_VERSIONS_NEWEST, LW_VERSIONS_NEWEST_PUT };

typedef struct lw_skiplist_header {
  lw_u64 len;
  lw_u64 nodes;
  /* The arena's words that have been claimed. A claim that was refused can leave this past the capacity. */
  lw_u64 used;
  /* The highest level that has a node. */
  lw_u32 top;
  lw_u32 heads[LW_SKIPLIST_LEVELS];
  lw_u32 padding;
} lw_skiplist_header;

typedef struct lw_skiplist {
  lw_u64 header;
  lw_u64 arena;
  /* In 8-byte words, below 2^32. */
  lw_u64 capacity;
  lw_u64 seed;
  /* Counts the device calls that found no room. */
  lw_u64 refusals;
} lw_skiplist;

/* Numbers are strings of their width. */
typedef struct lw_skiplist_keys {
  lw_byte_strings strings;
  lw_key_order order;
} lw_skiplist_keys;

/* An entry that a read found or, if `record` is 2^32 - 1, none. */
typedef struct lw_skiplist_hit {
  lw_u64 word;
  lw_u64 record;
} lw_skiplist_hit;

typedef struct lw_skiplist_batch {
  lw_skiplist_keys keys;
  /* A map has `values`. A memtable has payloads, unless it only deletes, and perhaps a byte for each that
   * marks a delete. */
  const void* values;
  lw_u64 value_bytes;
  lw_byte_strings payloads;
  const lw_u8* is_delete;
  lw_u64 first_sequence;
  /* Grows the arena to so many words, and allocates so many nodes, or returns null. Nothing changes before
   * this. */
  const lw_u32* (*make_room)(void* owner, lw_u64 words, lw_u64 nodes);
  void* owner;
  /* Out: the first entry that is past a limit, or else the count. With one, nothing changes. */
  lw_u64 too_long;
} lw_skiplist_batch;

/* With no `from`, there is one scan, of everything. With no `to`, each `from` is a prefix. */
typedef struct lw_skiplist_scan_batch {
  const lw_skiplist_keys* from;
  const lw_skiplist_keys* to;
  lw_u64 sequence;
  lw_u32 versions;
  /* Out, in scratch memory. */
  void* offsets;
  void* hits;
  lw_u64 count;
} lw_skiplist_scan_batch;

typedef struct lw_skiplist_functions {
  lw_u64 list_bytes;
  /* The header is zeroed, and there is a node for each level. */
  lw_failure (*create)(const lw_queue*, const void* list, const lw_u32* heads);
  /* For the exclusive phase. There are from 1 to 2^32 - 1 keys. Waits. */
  lw_failure (*insert)(const lw_queue*, const void* list, lw_skiplist_batch*);
  /* Frees every node. */
  lw_failure (*release)(const lw_queue*, const void* list);

  /* The rest are for the read phase. */
  lw_failure (*seek)(const lw_queue*, const void* list, const lw_skiplist_keys*, lw_u32 how, lw_u64 sequence,
                     lw_skiplist_hit*);
  /* Waits. */
  lw_failure (*scan)(const lw_queue*, const void* list, lw_skiplist_scan_batch*);
  /* Waits, and gives a static string that names a broken invariant, or null. */
  lw_failure (*validate)(const lw_queue*, const void* list, const char** fault);
} lw_skiplist_functions;

enum { LW_COLUMN_FOUND, LW_COLUMN_KEYS, LW_COLUMN_VALUES, LW_COLUMN_KEY_STRINGS, LW_COLUMN_PAYLOADS };

/* A column of some hits, with zeroes or empty strings where there is no entry. */
typedef struct lw_skiplist_column_batch {
  const lw_skiplist_hit* hits;
  lw_u64 count;
  lw_u64 arena;
  lw_key_order order;
  lw_u32 column;
  /* Of a number. */
  lw_u32 width;
  /* Out, in scratch memory: a bitmap, numbers, or strings with their offsets. */
  void* data;
  void* offsets;
  lw_u64 bytes;
} lw_skiplist_column_batch;

#ifndef __CUDACC_RTC__
#ifdef __cplusplus
extern "C" {
#endif
lw_failure lw_skiplist_column_cpu(const lw_queue*, lw_skiplist_column_batch*);
lw_failure lw_skiplist_column_cuda(const lw_queue*, lw_skiplist_column_batch*);
/* A key of 0 bytes is a string. */
const void* lw_ascending_list_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_ascending_list_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_descending_list_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_descending_list_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_memtable_cpu(lw_u32 key_bytes, lw_u32 value_bytes);
const void* lw_memtable_cuda(lw_u32 key_bytes, lw_u32 value_bytes);
#ifdef __cplusplus
}
#endif
#endif
