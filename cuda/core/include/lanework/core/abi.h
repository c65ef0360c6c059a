/* The C types that every component's boundary with Rust shares. It includes nothing, so NVRTC reads it. */
#pragma once

typedef unsigned char lw_u8;
typedef unsigned int lw_u32;
typedef unsigned long long lw_u64;

/* Null on success, else a static string that names the failure. */
typedef const char* lw_failure;

/* Only scratch that is not optional, and results, are blamed for a call's failure. Rust may adopt a result.
 */
enum { LW_FOR_SCRATCH, LW_FOR_OPTIONAL_SCRATCH, LW_FOR_RESULT };

/* Where a call's work goes. */
typedef struct lw_queue {
  /* A CUstream. The CPU back end ignores it and finishes each step before the next. */
  void* stream;
  /* Device memory, aligned to 128 bytes, that lasts as long as the call. Null when there is none left. */
  void* (*allocate)(void* owner, lw_u64 bytes, lw_u32 purpose);
  /* Waits for the stream, and copies device memory to the host. Returns 0 if it can't. */
  lw_u32 (*read)(void* owner, void* to, const void* from, lw_u64 bytes);
  void* owner;
} lw_queue;

enum { LW_STATUS_WORDS = 16, LW_STATUS_VALUE_BITS = 40 };

/* Where a kernel reports a structure's counts: host memory, or 0 for nowhere. Each word has the tag above its
 * count. */
typedef struct lw_status {
  lw_u64 words;
  lw_u64 tag;
} lw_status;

/* Maps a key's bits onto an unsigned integer with the same order. */
typedef struct lw_key_order {
  lw_u64 flip_always;
  lw_u64 flip_if_negative;
} lw_key_order;

/* What a write does with a key that is present. */
enum { LW_RULE_REPLACE, LW_RULE_KEEP, LW_RULE_ADD, LW_RULE_ADD_FLOATS, LW_RULE_MIN, LW_RULE_MAX };

typedef struct lw_rule {
  lw_u64 kind;
  lw_key_order order; /* of the values */
} lw_rule;

/* Row i is null if bit `first + i` is clear. If `bits` is 0, no row is. */
typedef struct lw_validity {
  lw_u64 bits;
  lw_u64 first;
} lw_validity;

/* String i is the bytes from offsets[i] to before offsets[i + 1] or, if `offsets` is 0, the ith `width`.
   Offsets have 64 bits, or 32 if `width` is 4. */
typedef struct lw_byte_strings {
  lw_u64 bytes;
  lw_u64 offsets;
  lw_u64 width;
  lw_u64 count;
} lw_byte_strings;

/* A function that `LW_EXPORT_FUNCTION` exports. `call` takes the address of each argument. */
typedef struct lw_function {
  lw_failure (*call)(const lw_queue*, const void* const* arguments);
  const lw_u64* argument_bytes;
  lw_u64 argument_count;
} lw_function;

typedef struct lw_offset_findings {
  /* How far from the end the first offset is that is below the one before, or lies past the bytes, or 0. */
  lw_u64 bad_from_end;
  /* The bytes of the longest string. */
  lw_u64 longest;
} lw_offset_findings;

typedef struct lw_core_functions {
  /* These two wait. */
  lw_failure (*check_offsets)(const lw_queue*, lw_byte_strings, lw_u64 bytes, lw_offset_findings*);
  /* Gives `count` if there is none. */
  lw_failure (*find_null)(const lw_queue*, lw_validity, lw_u64 count, lw_u64* row);
  /* Zeroes the null rows of a column. One whose elements have 0 bytes is a bitmap. */
  lw_failure (*blank_nulls)(const lw_queue*, lw_validity, lw_u64 count, lw_u8* column, lw_u64 element_bytes);
  lw_failure (*expand_bits)(const lw_queue*, const lw_u8* bits, lw_u64 count, lw_u8* bools);
  lw_failure (*pack_bools)(const lw_queue*, const lw_u8* bools, lw_u64 count, lw_u8* bits);
} lw_core_functions;

#ifndef __CUDACC_RTC__
#ifdef __cplusplus
extern "C" {
#endif
const lw_core_functions* lw_core_cpu(void);
const lw_core_functions* lw_core_cuda(void);
/* The rest are only in the GPU's library. The version is 1000 * major + 10 * minor. */
lw_u32 lw_toolkit_version(void);
lw_u32 lw_lacks_code_for_this_gpu(void);
/* For a stream that is being captured. The driver's own functions for these differ between its versions. */
lw_u64 lw_capture_id(void* stream);
/* Has `release(held)` called once the graph can no longer run. Returns 0 if the capture has failed. */
lw_u32 lw_hold_for_graph(void* stream, void* held, void (*release)(void*));
#ifdef __cplusplus
}
#endif
#endif
