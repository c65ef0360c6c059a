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

/* Why a batch changed nothing. It is all zeroes for one that was applied. */
typedef struct lw_skiplist_refusal {
  /* One more than the position of the first entry that is too long, or has bad offsets. */
  lw_u64 invalid_entry;
  /* What the batch would have added. */
  lw_u64 words;
  lw_u64 nodes;
} lw_skiplist_refusal;

typedef struct lw_skiplist_header {
  lw_u64 len;
  lw_u64 nodes;
  /* Blocks that were allocated and never linked. A bump allocator doesn't take them back. */
  lw_u64 discarded;
  /* The arena's words that have been claimed. A claim that was refused can leave this past the capacity. */
  lw_u64 used;
  /* The arena's 8-byte words, below 2^32. A replay or a running kernel sees here what it has since grown to.
   */
  lw_u64 capacity;
  /* Of the last batch that the host waited for. */
  lw_skiplist_refusal refusal;
  /* Replays that found no room, and replays whose strings were invalid, since the last check. */
  lw_u64 full_replays;
  lw_u64 invalid_replays;
  /* The highest level that has a node. */
  lw_u32 top;
  lw_u32 heads[LW_SKIPLIST_LEVELS];
  lw_u32 padding;
} lw_skiplist_header;

typedef struct lw_skiplist {
  lw_u64 header;
  lw_u64 arena;
  lw_u64 seed;
  /* Counts the device calls that found no room. */
  lw_u64 refusals;
} lw_skiplist;

/* Numbers are strings of their width. */
typedef struct lw_skiplist_keys {
  lw_byte_strings strings;
  /* No read goes past so many bytes, though a replay may find other offsets than those that were checked. */
  lw_u64 bytes;
  lw_key_order order;
} lw_skiplist_keys;

typedef struct lw_skiplist_batch {
  lw_skiplist_keys keys;
  /* A map has `values`. A memtable has payloads, unless it only deletes, and perhaps a byte for each that
   * marks a delete. */
  const void* values;
  lw_u64 value_bytes;
  lw_byte_strings payloads;
  const lw_u8* is_delete;
  lw_u64 first_sequence;
  /* A batch that needs more nodes doesn't try the allocator, which might not take back what it gave. */
  lw_u64 most_nodes;
  /* Whether the host reads the header's `refusal` next. Otherwise a refusal counts as a replay's. */
  lw_u64 is_awaited;
  /* A longer batch is applied in pieces, which share their scratch memory. The host makes sure that all fit.
   */
  lw_u64 piece_keys;
  /* For the arena's words, and the blocks that the list has allocated. */
  lw_status status;
} lw_skiplist_batch;

/* The columns that a read writes, each of which may be null. A row with no entry has zeroes. */
typedef struct lw_skiplist_rows {
  /* Numbers or, with string keys, each row's record: 4 bytes, which are all ones for none. */
  void* keys;
  void* values;
  /* Of the keys. */
  lw_key_order order;
  lw_u32 key_bytes;
  lw_u32 value_bytes;
} lw_skiplist_rows;

typedef struct lw_skiplist_seek_batch {
  lw_skiplist_keys keys;
  lw_u64 sequence;
  lw_u64 how;
  /* A row and a bit for each key. */
  lw_skiplist_rows rows;
  lw_u8* found;
} lw_skiplist_seek_batch;

enum { LW_SCAN_ALL, LW_SCAN_RANGES, LW_SCAN_PREFIXES };

typedef struct lw_skiplist_scan_batch {
  /* A scan of everything has neither, and prefixes are in `from`. */
  lw_skiplist_keys from;
  lw_skiplist_keys to;
  lw_u64 sequence;
  /* About how many nodes the scans pass, or 0 if that is not known. It only sizes the work. */
  lw_u64 likely_nodes;
  /* Each scan gives only so many rows, from its start or backwards from its end. */
  lw_u64 limit;
  lw_u64 is_descending;
  lw_u32 kind;
  lw_u32 versions;
  /* Out: the rows before each scan, and then all of them, whether or not they fit. */
  lw_u64* offsets;
  /* Out, unless it is null: each scan's rows. */
  lw_u64* counts;
  /* What `count_rows` leaves in scratch memory for `write_rows`. The starts count rows before the limit is
   * applied. */
  const void* spans;
  const lw_u64* span_starts;
  const lw_u64* range_starts;
} lw_skiplist_scan_batch;

typedef struct lw_skiplist_functions {
  lw_u64 list_bytes;
  /* The header is zeroed, and there is a node for each level. */
  lw_failure (*create)(const lw_queue*, const void* list, const lw_u32* heads);
  /* For the exclusive phase. There are from 1 to 2^32 - 1 keys. */
  lw_failure (*insert)(const lw_queue*, const void* list, const lw_skiplist_batch*);
  /* Sets the capacity, once the arena has grown to it. Users' kernels may be running. */
  lw_failure (*extend)(const lw_queue*, lw_skiplist_header*, lw_u64 capacity);
  /* Frees every node. */
  lw_failure (*release)(const lw_queue*, const void* list);

  /* The rest are for the read phase. */
  lw_failure (*seek)(const lw_queue*, const void* list, const lw_skiplist_seek_batch*);
  lw_failure (*count_rows)(const lw_queue*, const void* list, lw_skiplist_scan_batch*);
  /* Writes the first `room` rows. */
  lw_failure (*write_rows)(const lw_queue*, const void* list, const lw_skiplist_scan_batch*,
                           const lw_skiplist_rows*, lw_u64 room);
  /* Waits, and gives a static string that names a broken invariant, or null. */
  lw_failure (*validate)(const lw_queue*, const void* list, const char** fault);
} lw_skiplist_functions;

/* The keys or payloads of some records, with empty strings where there is none. */
typedef struct lw_skiplist_gather_batch {
  lw_u64 arena;
  const lw_u32* records;
  lw_u64 count;
  lw_u64 takes_payloads;
  /* Out: one more offset than strings, and a result that holds `total` bytes. */
  lw_u64* offsets;
  void* bytes;
  lw_u64 total;
} lw_skiplist_gather_batch;

#ifndef __CUDACC_RTC__
#ifdef __cplusplus
extern "C" {
#endif
/* These wait. */
lw_failure lw_skiplist_gather_strings_cpu(const lw_queue*, lw_skiplist_gather_batch*);
lw_failure lw_skiplist_gather_strings_cuda(const lw_queue*, lw_skiplist_gather_batch*);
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
