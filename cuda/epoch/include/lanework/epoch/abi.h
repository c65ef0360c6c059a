/* The reclaimers' boundary with Rust. All state starts as zeroes. */
#pragma once

#include <lanework/slab/abi.h>

enum { LW_EPOCH_PIN_STRIPES = 16, LW_EPOCH_BUCKETS = 4 };

typedef struct lw_epoch_pins {
  /* By the parity of the epoch that was pinned. */
  lw_u32 counts[2];
  lw_u32 padding[30];
} lw_epoch_pins;

typedef struct lw_epoch_header {
  lw_u64 epoch;
  lw_u64 padding[15];
  lw_epoch_pins pins[LW_EPOCH_PIN_STRIPES];
} lw_epoch_header;

typedef struct lw_epoch_limbo {
  /* For each epoch modulo 4, one more than the handle that was retired last. */
  lw_u32 heads[LW_EPOCH_BUCKETS];
  lw_u64 retired;
  lw_u64 freed;
} lw_epoch_limbo;

typedef struct lw_epoch {
  /* An lw_epoch_header, then the limbos. */
  lw_u64 header;
  /* A power of two. */
  lw_u32 limbos;
  /* A power of two: a limbo tries to advance the epoch once in this many retirements. */
  lw_u32 advance_period;
} lw_epoch;

typedef struct lw_epoch_functions {
  lw_failure (*retire)(const lw_queue*, const lw_epoch*, const lw_pool* slab, const lw_u32* handles,
                       lw_u64 count);
  lw_failure (*collect)(const lw_queue*, const lw_epoch*, const lw_pool* slab);
} lw_epoch_functions;

/* NVRTC rejects declarations of host functions. */
#ifndef __CUDACC_RTC__
#ifdef __cplusplus
extern "C" {
#endif
const lw_epoch_functions* lw_epoch_cpu(void);
const lw_epoch_functions* lw_epoch_cuda(void);
#ifdef __cplusplus
}
#endif
#endif
