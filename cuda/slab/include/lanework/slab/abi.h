/* The allocators' boundary with Rust. */
#pragma once

#include <lanework/core/abi.h>

enum { LW_POOL_SHARDS = 128, LW_POOL_GROUP_BLOCKS = 64 };

/* A cache line each, so that atomics on different shards don't queue together. */
typedef struct lw_pool_shard {
  /* High half: the search position. Low half: 2^31 plus the number of unclaimed blocks. */
  lw_u64 tally;
  lw_u64 padding[15];
} lw_pool_shard;

typedef struct lw_pool_header {
  lw_u32 capacity;
  lw_u32 padding[31];
  lw_pool_shard shards[LW_POOL_SHARDS];
} lw_pool_header;

/* What the pool keeps beside each 64 blocks. */
typedef struct lw_pool_group {
  lw_u64 free_bits;
  lw_u32 links[LW_POOL_GROUP_BLOCKS];
} lw_pool_group;

typedef struct lw_pool {
  lw_u64 blocks;
  /* An lw_pool_header, then the groups. */
  lw_u64 header;
  lw_u64 block_bytes;
} lw_pool;

typedef struct lw_pool_functions {
  /* Offers blocks [from, to), whose memory is mapped and whose new groups are zeroed. */
  lw_failure (*extend)(const lw_queue*, const lw_pool*, lw_u32 from, lw_u32 to);
  /* Fills `handles`. Where the pool ran out, it writes all ones and clears `complete`. Waits, unless that is
   * null. */
  lw_failure (*allocate)(const lw_queue*, const lw_pool*, lw_u32* handles, lw_u64 count, lw_u32* complete);
  /* Skips handles that are all ones. */
  lw_failure (*free)(const lw_queue*, const lw_pool*, const lw_u32* handles, lw_u64 count);
} lw_pool_functions;

/* NVRTC rejects declarations of host functions. */
#ifndef __CUDACC_RTC__
#ifdef __cplusplus
extern "C" {
#endif
const lw_pool_functions* lw_slab_cpu(void);
const lw_pool_functions* lw_slab_cuda(void);
const lw_pool_functions* lw_bump_cpu(void);
const lw_pool_functions* lw_bump_cuda(void);
#ifdef __cplusplus
}
#endif
#endif
