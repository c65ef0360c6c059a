/* The hash functions' boundary with Rust. Hashes have the function's own width, and single ones are widened.
 */
#pragma once

#include <lanework/core/abi.h>

enum { LW_HASH_MIXER, LW_HASH_XXHASH32, LW_HASH_XXHASH64, LW_HASH_MURMUR3 };

/* The mixer has no functions for strings. */
typedef struct lw_hash_functions {
  /* These two run on the host, and only the CPU's table has them. */
  lw_u64 (*of_key)(lw_u64 seed, lw_u64 key, lw_u32 key_bytes);
  lw_u64 (*of_bytes)(lw_u64 seed, const lw_u8* bytes, lw_u64 size);
  lw_failure (*of_keys)(const lw_queue*, lw_u64 seed, const void* keys, lw_u32 key_bytes, lw_u64 count,
                        void* hashes);
  lw_failure (*of_strings)(const lw_queue*, lw_u64 seed, const void* strings, void* hashes);
} lw_hash_functions;

#ifdef __cplusplus
extern "C" {
#endif
const lw_hash_functions* lw_hash_cpu(lw_u32 function);
const lw_hash_functions* lw_hash_cuda(lw_u32 function);
#ifdef __cplusplus
}
#endif
