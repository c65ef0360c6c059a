/* The C types that every component's boundary with Rust shares. It includes nothing, so NVRTC reads it. */
#pragma once

typedef unsigned char lw_u8;
typedef unsigned int lw_u32;
typedef unsigned long long lw_u64;

/* Null on success, else a static string that names the failure. */
typedef const char* lw_failure;

/* Where a call's work goes. */
typedef struct lw_queue {
  /* A CUstream. The CPU back end ignores it and finishes each step before the next. */
  void* stream;
  /* Device memory, aligned to 128 bytes, that lasts as long as the queue. Null when there is none left. */
  void* (*scratch)(void* owner, lw_u64 bytes);
  void* owner;
} lw_queue;

/* Maps a key's bits onto an unsigned integer with the same order. */
typedef struct lw_key_order {
  lw_u64 flip_always;
  lw_u64 flip_if_negative;
} lw_key_order;
